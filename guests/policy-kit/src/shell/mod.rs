//! Finds the commands that a shell script or an argument vector would run.
//!
//! Nothing is expanded or executed. Quoting is removed, and commands are found inside substitutions, groups,
//! here-documents and wrappers such as `env`, `xargs` and `sh -c`.

mod parser;
#[cfg(test)]
mod tests;
mod words;
mod wrappers;

pub use words::{WordList, Words};
pub use wrappers::is_shell;

/// How deep substitutions and wrappers may nest. It also bounds how often one byte is read.
pub const MAX_DEPTH: usize = 24;

/// Stands in a word for the output of a substitution.
pub const SUBSTITUTION: &str = "$(…)";

/// The script nests deeper than [`MAX_DEPTH`], so part of it was not read.
#[derive(Debug, PartialEq)]
pub struct TooDeep;

/// One simple command. A wrapper is reported first, then what it runs.
#[derive(Clone, Default)]
pub struct Command<'a> {
    /// The program as written.
    pub path: &'a str,
    /// Its file name, in lower case and without a Windows extension.
    pub program: &'a str,
    pub args: Words<'a>,
    /// The `NAME=value` words before the program.
    pub assignments: Words<'a>,
    /// The targets of redirections.
    pub files: Words<'a>,
    /// Standard input where the script spells it out: a here-document, or a pipe from `echo`.
    pub input: &'a str,
    /// Whether it only starts other commands, which are reported next.
    pub wraps: bool,
    /// Commands are numbered in the order in which they are reported.
    pub number: usize,
    /// The commands from this number on ran in this one's substitutions.
    pub substitutions_from: usize,
    /// The commands from this number on are in this one's pipeline.
    pub pipeline_from: usize,
}

/// Reports each command of a script.
pub fn script(text: &str, visit: &mut dyn FnMut(&Command)) -> Result<(), TooDeep> {
    Walk { visit, reported: 0 }.script(text, 0)
}

/// Reports the command in an argument vector, and those that it starts.
pub fn argv(words: Words, visit: &mut dyn FnMut(&Command)) -> Result<(), TooDeep> {
    Walk { visit, reported: 0 }.command(words, &Command::default(), 0)
}

/// Adds `word` to a script so that it stays one word.
pub fn append_quoted(script: &mut String, word: &str) {
    script.extend([" '", &word.replace('\'', r"'\''"), "'"]);
}

struct Walk<'v> {
    visit: &'v mut dyn FnMut(&Command),
    reported: usize,
}

fn deeper(depth: usize) -> Result<usize, TooDeep> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(TooDeep) }
}
