//! The file tools as a model sees them.

use mews_wire::Object;
use serde_json::{Value, json};

use super::process::can_confine;
use super::{command, glob, grep, read};
use crate::tool::{definition, read_only};

/// The tools that work on this machine. Without `processes`, those that start one are left out.
pub fn definitions(processes: bool) -> Vec<Object> {
    let mut tools = vec![read_file(), write_file(), edit_file(), grep(), glob()];
    if processes {
        tools.extend([git_status(), git_diff()]);
        tools.extend(can_confine().then(run_command));
    }
    tools
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn flag(description: &str) -> Value {
    json!({"type": "boolean", "default": false, "description": description})
}

fn count(description: &str, default: usize) -> Value {
    json!({"type": "integer", "minimum": 1, "default": default, "description": description})
}

fn path(what: &str) -> Value {
    text(&format!("{what}: relative to the first working folder, or an absolute path in any of them."))
}

fn changes(idempotent: bool) -> Value {
    json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": idempotent, "openWorldHint": false})
}

fn read_file() -> Object {
    let description = "Read a text file. Each line comes back after its number and a tab, which are not part of the \
        file. A long file comes in parts, and the result says where to go on. Binary files are refused.";
    let properties = json!({
        "path": path("The file"),
        "offset": count("The number of the first line to read.", 1),
        "limit": count("The most lines to read.", read::DEFAULT_LINES),
    });
    definition("read_file", description, properties, &["path"], read_only())
}

fn write_file() -> Object {
    let description = "Create a file, or replace all of its content, in one atomic step. Missing folders are created. \
        To change a part of a file, use edit_file.";
    let properties = json!({"path": path("The file"), "content": text("The whole content, written exactly as given.")});
    definition("write_file", description, properties, &["path", "content"], changes(true))
}

fn edit_file() -> Object {
    let description = "Replace exact text in a file. Fails, changing nothing, if oldString is not found or is found \
        more than once. The file keeps its line endings, byte order mark and permissions.";
    let properties = json!({
        "path": path("The file"),
        "oldString": text("The text to replace, with its indentation and without line numbers. Add nearby lines to make it unique."),
        "newString": text("The text to put in its place."),
        "replaceAll": flag("Replace every occurrence."),
    });
    definition("edit_file", description, properties, &["path", "oldString", "newString"], changes(false))
}

fn grep() -> Object {
    let description = "Search the contents of files with a regular expression in ripgrep's syntax. Returns \
        path:line:text for each matching line. Skips binary files; skips hidden and ignored (.gitignore) files and \
        folders unless path names them.";
    let properties = json!({
        "pattern": text("A regular expression, matched within one line."),
        "path": path("The folder or file to search, by default the first working folder"),
        "glob": text("Search only files that match, such as *.rs or src/**/*.{ts,tsx}."),
        "ignoreCase": flag("Ignore letter case."),
        "literal": flag("Take the pattern as plain text."),
        "filesOnly": flag("List the files that match, not their lines."),
        "context": {"type": "integer", "minimum": 0, "maximum": grep::MAX_CONTEXT, "description": "Lines to show before and after each match."},
        "limit": count("The most matches to return.", grep::DEFAULT_MATCHES),
    });
    definition("grep", description, properties, &["pattern"], read_only())
}

fn glob() -> Object {
    let description = "Find or list files by name. Skips .git and what ignore files (.gitignore) exclude.";
    let properties = json!({
        "pattern": text("Such as *.md or src/**/*.{ts,tsx}. Without a slash it matches names at any depth; ./* is the top level."),
        "path": path("The folder to search, by default the first working folder"),
        "limit": count("The most files to return.", glob::DEFAULT_FILES),
    });
    definition("glob", description, properties, &["pattern"], read_only())
}

fn repository_path() -> Value {
    path("A repository, or one folder or file in it, by default the first working folder")
}

fn git_status() -> Object {
    let description = "Show the branch and the staged, modified and untracked files of a git repository, in git's \
        short format. Submodules are left out.";
    definition("git_status", description, json!({"path": repository_path()}), &[], read_only())
}

fn git_diff() -> Object {
    let description = "Show the changes in a git repository as a unified diff: by default, those that are not staged. \
        Untracked files and submodules are left out.";
    let properties = json!({
        "base": text("A commit, branch or tag to compare with, such as HEAD, or a range such as main...HEAD."),
        "staged": flag("Show what is staged for the next commit."),
        "path": repository_path(),
    });
    definition("git_diff", description, properties, &[], read_only())
}

fn run_command() -> Object {
    let description = "Run a program, and return its exit code and output. There is no shell: pipes, wildcards and \
        variables are not expanded. The program reaches only the working folders, the system's programs and a \
        temporary home folder, and has no network. What it leaves running is ended.";
    let properties = json!({
        "command": text("The program alone: a name in PATH, or a path such as ./build.sh."),
        "args": {"type": "array", "items": {"type": "string"}, "description": "Its arguments, each passed as it is."},
        "workingDir": path("The folder to run in, by default the first working folder"),
        "stdin": text("Text for its standard input."),
        "timeoutMs": {"type": "integer", "minimum": 1, "maximum": command::MAX_TIMEOUT_MS, "default": command::DEFAULT_TIMEOUT_MS, "description": "Milliseconds after which it is killed."},
    });
    definition("run_command", description, properties, &["command"], changes(false))
}
