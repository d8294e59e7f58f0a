//! Finds commands, queries and paths in a call's arguments by their keys, at any depth and in one pass.

use mews_sdk::json::{Json, Kind, Token, Tokens};

use crate::text::{Lower, listed, name_words};
use crate::{path, shell};

pub enum Argument<'a> {
    /// Shell source. A separate program, argument list and input are put together first.
    Script(&'a str),
    Sql(&'a str),
    /// SQL or a search.
    Query(&'a str),
    Path(&'a str, PathUse),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathUse {
    Any,
    /// Other paths of the call may be relative to it.
    Base,
    /// Something is put there; what it holds already is not touched.
    Destination,
}

/// What a key says of its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Other,
    /// A command line, or an argument vector.
    Command,
    /// Shell source, or a list of command lines.
    Script,
    Args,
    Input,
    /// Source in the language that a neighbouring key names.
    Code,
    Language,
    Sql,
    Query,
    Path(PathUse),
    /// A path only if it starts like one.
    Place(PathUse),
}

impl Role {
    /// The last word of a key decides, so `script_path` is a path and `file_content` is nothing.
    pub fn of(key: &str) -> Self {
        let mut role = Self::Other;
        for word in name_words(key) {
            role = match Lower::new(word).bytes() {
                b"exclude" | b"excluded" | b"ignore" | b"ignored" | b"json" if role == Self::Other => return role,
                b"command" | b"cmd" | b"cmdline" | b"commandline" | b"exec" | b"executable" | b"program"
                | b"binary" | b"entrypoint" | b"shell" | b"bash" => Self::Command,
                b"commands" | b"cmds" | b"script" | b"scripts" => Self::Script,
                b"args" | b"argv" | b"arguments" | b"flags" => Self::Args,
                b"stdin" => Self::Input,
                b"language" | b"lang" => Self::Language,
                b"sql" | b"ddl" | b"stmt" => Self::Sql,
                b"query" | b"queries" | b"statement" | b"statements" if role == Self::Sql => role,
                b"query" | b"queries" if key.starts_with("search") => Self::Other,
                b"query" | b"queries" | b"statement" | b"statements" => Self::Query,
                b"path" if matches!(role, Self::Path(_)) => role,
                b"path" | b"paths" | b"pathname" | b"file" | b"files" | b"filepath" | b"filepaths" | b"filename"
                | b"filenames" | b"outfile" | b"infile" | b"dirs" | b"directories" | b"folders" | b"glob"
                | b"source" | b"sources" | b"src" | b"attachment" | b"attachments" => match role {
                    Self::Place(usage) => Self::Path(usage),
                    _ => Self::Path(PathUse::Any),
                },
                b"cwd" | b"workdir" | b"dir" | b"directory" | b"folder" => match role {
                    Self::Path(PathUse::Destination) | Self::Place(PathUse::Destination) => {
                        Self::Path(PathUse::Destination)
                    }
                    _ => Self::Path(PathUse::Base),
                },
                b"destination" | b"dest" | b"dst" => Self::Path(PathUse::Destination),
                b"repo" | b"repository" | b"root" | b"workspace" | b"project" | b"vault" => Self::Place(PathUse::Base),
                // These add nothing to what came before: `file_name`, `command_to_run`, `files_to_delete`.
                b"name" | b"names" | b"list" | b"to" | b"run" | b"execute" | b"read" | b"delete" | b"remove"
                    if role != Self::Other =>
                {
                    role
                }
                b"line" | b"lines" | b"text" | b"string" | b"str" | b"content" | b"body" | b"code"
                    if matches!(role, Self::Command | Self::Script | Self::Sql | Self::Query) =>
                {
                    role
                }
                b"code" => Self::Code,
                b"to" | b"output" | b"out" => Self::Place(PathUse::Destination),
                b"from" | b"target" | b"targets" | b"url" | b"urls" | b"uri" | b"uris" | b"location" | b"database"
                | b"db" | b"image" => Self::Place(PathUse::Any),
                _ => Self::Other,
            };
        }
        role
    }
}

/// Reports every argument of interest. Arguments with none cost one scan and no allocation.
pub fn find(arguments: Json, visit: &mut dyn FnMut(Argument)) {
    let mut tokens = arguments.tokens();
    if tokens.next() == Some(Token::Open(Kind::Object)) {
        Finder { tokens, visit }.object(Role::Other);
    }
}

struct Finder<'a, 'v> {
    tokens: Tokens<'a>,
    visit: &'v mut dyn FnMut(Argument),
}

/// The members of one object that only mean something together.
#[derive(Default)]
struct Invocation<'a> {
    /// A line of shell, or nothing.
    command: String,
    /// Shell words, each after a space.
    args: String,
    input: Option<Json<'a>>,
    code: Option<Json<'a>>,
    language: Option<Json<'a>>,
}

impl<'a> Finder<'a, '_> {
    fn object(&mut self, outer: Role) {
        let mut invocation = Invocation::default();
        while let Some(Token::Key(key)) = self.tokens.next() {
            let key = key.as_str().unwrap_or_default();
            let role = match outer {
                Role::Other => Role::of(&key),
                // `file: {name: …}`
                Role::Path(_) | Role::Command if matches!(&*key, "name" | "value") => outer,
                // `files: {"src/main.rs": …}`
                Role::Path(usage) if key.contains(['.', '/']) => {
                    (self.visit)(Argument::Path(&key, usage));
                    Role::Other
                }
                _ => Role::of(&key),
            };
            match self.tokens.next() {
                Some(Token::Open(Kind::Object)) => self.object(role),
                Some(Token::Open(_)) => self.array(role, &mut invocation),
                Some(Token::Scalar(value)) => self.scalar(role, value, &mut invocation),
                _ => break,
            }
        }
        self.finish(invocation);
    }

    fn array(&mut self, role: Role, invocation: &mut Invocation<'a>) {
        let (mut first, mut after_option) = (true, false);
        loop {
            match self.tokens.next() {
                Some(Token::Open(Kind::Object)) => self.object(role),
                Some(Token::Open(_)) => {
                    let mut own = Invocation::default();
                    self.array(if role == Role::Script { Role::Command } else { role }, &mut own);
                    self.finish(own);
                }
                Some(Token::Scalar(value)) if matches!(role, Role::Command | Role::Args) => {
                    let word = value.as_str().unwrap_or(value.text().into());
                    let line = if role == Role::Args { &mut invocation.args } else { &mut invocation.command };
                    if first && role == Role::Command {
                        line.push('\n');
                    }
                    // Many tools join the words and hand them to a shell, where these are operators.
                    if matches!(&*word, "|" | "&&" | "||") || (first && role == Role::Command) {
                        line.extend([" ", &word]);
                    } else {
                        shell::append_quoted(line, &word);
                    }
                    // The list may also be of whole lines.
                    if !first && role == Role::Command && word.contains(' ') && !after_option {
                        (self.visit)(Argument::Script(&word));
                    }
                    (first, after_option) = (false, word.starts_with('-'));
                }
                Some(Token::Scalar(value)) => self.scalar(role, value, invocation),
                _ => return,
            }
        }
    }

    fn scalar(&mut self, role: Role, value: Json<'a>, invocation: &mut Invocation<'a>) {
        match role {
            Role::Other => return,
            Role::Input => return invocation.input = Some(value),
            Role::Code => return invocation.code = Some(value),
            Role::Language => return invocation.language = Some(value),
            _ => {}
        }
        let Some(text) = value.as_str() else { return };
        match role {
            Role::Command | Role::Script => {
                if !invocation.command.is_empty() {
                    (self.visit)(Argument::Script(&invocation.command));
                }
                invocation.command = text.into_owned();
            }
            Role::Args => invocation.args.extend([" ", &text]),
            Role::Sql => (self.visit)(Argument::Sql(&text)),
            Role::Query => (self.visit)(Argument::Query(&text)),
            Role::Place(_) if !text.starts_with(['/', '~', '.', '$']) && !path::is_file_url(&text) => {}
            // Several lines under `source` are source code.
            Role::Path(usage) | Role::Place(usage) if !text.trim_ascii().contains('\n') => {
                if let Some(path) = path::local(&text) {
                    (self.visit)(Argument::Path(&path, usage));
                }
            }
            _ => {}
        }
    }

    fn finish(&mut self, invocation: Invocation) {
        let Invocation { command: mut script, args, input, code, language } = invocation;
        if let (Some(code), Some(language)) = (code, language.and_then(Json::as_str)) {
            if listed("sh bash zsh shell powershell", &language) {
                (self.visit)(Argument::Script(&code.as_str().unwrap_or_default()));
            } else if listed("sql", &language) {
                (self.visit)(Argument::Sql(&code.as_str().unwrap_or_default()));
            }
        }
        if script.is_empty() && args.is_empty() {
            return;
        }
        // With no program named, `-c` can only be meant for a shell.
        if script.is_empty() && (args.starts_with(" '-c'") || args.starts_with(" '-lc'")) {
            script.push_str("sh");
        }
        script.push_str(&args);
        if let Some(input) = input.and_then(Json::as_str) {
            script.push_str(" <<<");
            shell::append_quoted(&mut script, &input);
        }
        (self.visit)(Argument::Script(&script));
    }
}

/// The words of a command that may name files: operands, option values and redirections.
///
/// Text that the program prints or searches for is left out, and so is what it is told to exclude.
pub fn file_words<'a>(command: &shell::Command<'a>) -> impl Iterator<Item = &'a str> {
    let prints = command.wraps || matches!(command.program, "echo" | "printf");
    let mut pattern_follows = listed("grep egrep fgrep rg ag sed awk jq yq", command.program);
    let mut previous = "";
    let args = if prints { shell::Words::default() } else { command.args.clone() };
    let operands = args.filter_map(move |word| {
        let before = std::mem::replace(&mut previous, word);
        let (option, value) = match word.split_once('=') {
            Some((option, value)) if !option.contains('/') => (option, value),
            _ if word.starts_with('-') => return None,
            _ => (before, word),
        };
        let is_text = option.starts_with('-') && listed("--exclude --exclude-dir --ignore --message -m", option);
        let is_pattern = !is_text && !word.starts_with('-') && std::mem::take(&mut pattern_follows);
        // curl writes a file to upload as `@path`.
        (!is_text && !is_pattern).then(|| value.strip_prefix('@').unwrap_or(value))
    });
    operands.chain(command.files.clone()).filter(|word| !word.contains('\n'))
}
