//! Which files of a folder are notes. Paths have `/` between their parts, and start with the folder's own name.

const INSTRUCTION_FILES: [&str; 5] = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"];

/// The folders of coding agents, and the folders in them that hold memory. The rest is sessions, plugins and caches.
const AGENT_FOLDERS: [(&str, &[&[&str]]); 4] = [
    (".claude", &[&["rules"], &["projects", "*", "memory"], &["agent-memory"], &["agent-memory-local"]]),
    (".codex", &[&["memories"]]),
    (".gemini", &[&["tmp", "*", "memory"]]),
    (".cursor", &[&["rules"]]),
];

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn extension(path: &str) -> String {
    file_name(path).rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).unwrap_or_default()
}

pub(crate) fn is_markdown(path: &str) -> bool {
    matches!(extension(path).as_str(), "md" | "markdown" | "mdc" | "cursorrules")
}

#[derive(PartialEq)]
enum Holds {
    Notes,
    /// The top of an agent's folder.
    Instructions,
    /// It lies on the way to an agent's memory.
    Folders,
    Nothing,
}

fn classify(folder: &str) -> Holds {
    let parts: Vec<_> = folder.split('/').collect();
    let memory_of = |part: &str| AGENT_FOLDERS.iter().find(|(name, _)| *name == part).map(|(_, memory)| *memory);
    // Such as `.obsidian`, `.trash` and `.git`. The folder that was asked for may have any name.
    let is_aside = |part: &&str| (part.starts_with('.') && memory_of(part).is_none()) || *part == "node_modules";
    if parts[1..].iter().any(is_aside) {
        return Holds::Nothing;
    }
    let agent = parts.iter().enumerate().find_map(|(at, part)| Some((memory_of(part)?, &parts[at + 1..])));
    let Some((memory, inside)) = agent else { return Holds::Notes };
    let agrees = |place: &&&[&str]| place.iter().zip(inside).all(|(wanted, part)| *wanted == "*" || wanted == part);
    match memory.iter().find(agrees) {
        _ if inside.is_empty() => Holds::Instructions,
        Some(place) if inside.len() >= place.len() => Holds::Notes,
        Some(_) => Holds::Folders,
        None => Holds::Nothing,
    }
}

/// Whether a walk should enter this folder.
pub fn may_hold_notes(folder: &str) -> bool {
    classify(folder) != Holds::Nothing
}

/// Whether to read this file. One that was named by itself, with no folder, is always read.
pub fn holds_notes(path: &str) -> bool {
    let Some((folder, name)) = path.rsplit_once('/') else { return true };
    match classify(folder) {
        Holds::Notes => name == ".cursorrules" || is_markdown(name) && !name.starts_with('.'),
        Holds::Instructions => INSTRUCTION_FILES.contains(&name),
        Holds::Folders | Holds::Nothing => false,
    }
}
