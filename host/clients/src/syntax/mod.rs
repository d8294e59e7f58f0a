//! A JSON or TOML text that is edited by splices, and read as a tree in which a number is the text that spells it.

mod json;
mod toml;

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

pub const BOM: char = '\u{feff}';

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Syntax {
    Json,
    Toml,
}

/// What takes one edit back, in the text that the edit left.
#[derive(Clone, Serialize, Deserialize)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

/// A member that was taken out, with what it takes to put it back where it stood.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cut {
    text: String,
    /// The white space before it.
    lead: String,
    /// The white space and comments after it.
    following: String,
    /// The name of the next member, or in TOML the header that came next.
    next: Option<String>,
    had_trailing_comma: bool,
    /// In TOML, its lines as they were written, if they can be put back so.
    #[serde(default)]
    lines: String,
}

pub struct Document {
    syntax: Syntax,
    /// Without its BOM.
    text: String,
    pub inverse: Vec<Splice>,
}

impl Syntax {
    pub fn of(file: &Path) -> Self {
        if file.extension().is_some_and(|extension| extension == "toml") { Self::Toml } else { Self::Json }
    }

    pub fn tree(self, text: &str) -> Result<Value> {
        let text = text.trim_start_matches(BOM);
        let tree = if self == Self::Json { json::tree(text) } else { toml::tree(text) }?;
        if tree.is_object() { Ok(tree) } else { Err(Error::new("it holds no object at its top")) }
    }
}

impl Document {
    pub fn new(syntax: Syntax, text: &str) -> Self {
        Self { syntax, text: text.trim_start_matches(BOM).to_owned(), inverse: Vec::new() }
    }

    /// The text, with the BOM of `original`.
    pub fn finish(&self, original: &str) -> String {
        format!("{}{}", &original[..original.len() - original.trim_start_matches(BOM).len()], self.text)
    }

    pub fn tree(&self) -> Result<Value> {
        self.syntax.tree(&self.text)
    }

    pub fn splice(&mut self, range: Range<usize>, text: &str) {
        let inverse = Splice { range: range.start..range.start + text.len(), text: self.text[range.clone()].into() };
        self.inverse.push(inverse);
        self.text.replace_range(range, text);
    }

    fn insert(&mut self, at: usize, text: &str) {
        self.splice(at..at, text);
    }

    fn line_end(&self) -> &'static str {
        if self.text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
    }

    /// Adds a member that is not there, and the tables on the way to it.
    pub fn add(&mut self, path: &[String], value: &Value) -> Result<()> {
        if self.syntax == Syntax::Json { json::add(self, path, value) } else { toml::add(self, path, value) }
    }

    /// Adds an item to a list, which is made if it is not there. In TOML the items are tables.
    pub fn push(&mut self, path: &[String], item: &Value) -> Result<()> {
        if self.syntax == Syntax::Json { json::push(self, path, item) } else { toml::push(self, path, item) }
    }

    pub fn take_item(&mut self, path: &[String], index: usize) -> Result<()> {
        let take = if self.syntax == Syntax::Json { json::take_item } else { toml::take_item };
        take(self, path, index)
    }

    /// Replaces the value of a member that is there.
    pub fn set_flag(&mut self, path: &[String], flag: bool) -> Result<()> {
        let locate = if self.syntax == Syntax::Json { json::value_range } else { toml::value_range };
        self.splice(locate(&self.text, path)?, &flag.to_string());
        Ok(())
    }

    /// Takes a member out, if it is there.
    pub fn take(&mut self, path: &[String]) -> Result<Option<Cut>> {
        let take = if self.syntax == Syntax::Json { json::take } else { toml::take };
        let cut = take(self, path)?;
        // Of a key that JSON repeats, clients read the last. An earlier one must not take its place.
        while cut.is_some() && take(self, path)?.is_some() {}
        Ok(cut)
    }

    pub fn put_back(&mut self, path: &[String], cut: &Cut) -> Result<()> {
        if self.syntax == Syntax::Json { json::put_back(self, path, cut) } else { toml::put_back(self, path, cut) }
    }

    /// Closes up an object that holds nothing but white space.
    pub fn tidy(&mut self, path: &[String]) -> Result<()> {
        if self.syntax == Syntax::Json { json::tidy(self, path) } else { Ok(()) }
    }
}

pub fn at<'a>(tree: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(tree, |value, key| value.get(key))
}

/// `value` as it is in a tree once it has been written.
pub fn as_read(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.iter().map(as_read).collect(),
        Value::Object(members) => members.iter().map(|(name, member)| (name, as_read(member))).collect(),
        _ => value.clone(),
    }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// What `text` lacks to end with a whole line.
fn ended(text: &str, end: &'static str) -> &'static str {
    if text.is_empty() || text.ends_with('\n') { "" } else { end }
}

fn fault_at(text: &str, at: usize, syntax: &str, cause: impl std::fmt::Display) -> Error {
    let at = text.floor_char_boundary(at);
    let (line, column) = (text[..at].matches('\n').count() + 1, text[line_start(text, at)..at].chars().count() + 1);
    Error::new(format!("it is not valid {syntax} at line {line}, column {column}: {cause}"))
}

fn not_editable(path: &[String]) -> Error {
    Error::new(format!("`{}` is not written in a form that Mews can edit", path.join(".")))
}
