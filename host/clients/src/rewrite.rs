//! Writing Mews into a client's text, and taking it out again.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::syntax::{Cut, Document, Splice, Syntax, as_read, at};
use crate::{Client, ENTRY, Error, Result};

/// What [`connect`] did. It holds the entries that were taken out, and so their secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Undo {
    syntax: Syntax,
    /// The digest of the text that `connect` left, the only one that `inverse` fits.
    written: String,
    inverse: Vec<Splice>,
    /// For a text that has been edited since.
    changes: Vec<Change>,
    made_file: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Change {
    AddedSection(Vec<String>),
    Added(Vec<String>),
    Removed(Vec<String>, Cut),
    Appended(Vec<String>, Value),
    /// Only in the records of 0.1.0.
    SwitchedOff {
        flag: Vec<String>,
        was_written: bool,
    },
}

/// Something that a file gains. What it has already stays as it is.
#[derive(Clone, Debug, PartialEq)]
pub enum Addition {
    Member(Vec<String>, Value),
    /// The last of a list.
    Item(Vec<String>, Value),
}

impl Addition {
    pub fn is_in(&self, file: &Path, text: &str) -> bool {
        let tree = Syntax::of(file).tree(text).unwrap_or_default();
        match self {
            Self::Member(path, _) => at(&tree, path).is_some(),
            Self::Item(path, item) => {
                at(&tree, path).and_then(Value::as_array).is_some_and(|all| all.contains(&as_read(item)))
            }
        }
    }
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Sets or removes a member of a tree whose objects on the way exist or can be made.
fn set(tree: &mut Value, path: &[String], value: Option<&Value>) {
    let Some((name, parents)) = path.split_last() else { return };
    let parent = parents.iter().fold(tree, |parent, key| &mut parent[key]);
    match value {
        Some(value) => parent[name] = value.clone(),
        None => drop(parent.as_object_mut().map(|members| members.shift_remove(name))),
    }
}

/// Writes `entry` as Mews's, and takes out the entries at the keys of `off`. `old` is `None` for no file.
pub fn connect(
    client: Client,
    old: Option<&str>,
    entry: Option<&Value>,
    off: &[Vec<String>],
) -> Result<(String, Undo)> {
    let mut draft = Draft::new(client.syntax(), old)?;
    entry.map(|entry| draft.set_entry(client, entry)).transpose()?;
    off.iter().try_for_each(|path| draft.take(path))?;
    draft.finish()
}

/// A text that is being edited, with the tree that it must have in the end.
pub struct Draft<'a> {
    old: Option<&'a str>,
    syntax: Syntax,
    document: Document,
    expected: Value,
    changes: Vec<Change>,
}

impl<'a> Draft<'a> {
    fn new(syntax: Syntax, old: Option<&'a str>) -> Result<Self> {
        let document = Document::new(syntax, old.unwrap_or_default());
        Ok(Self { old, syntax, expected: document.tree()?, document, changes: Vec::new() })
    }

    /// `old` is `None` for no file.
    pub fn of(file: &Path, old: Option<&'a str>) -> Result<Self> {
        Self::new(Syntax::of(file), old)
    }

    pub fn set_entry(&mut self, client: Client, entry: &Value) -> Result<()> {
        if self.expected.get(client.section()).is_some_and(|section| !section.is_object()) {
            return Err(Error::new(format!("`{}` does not map names to servers", client.section())));
        }
        let path = [client.section().to_owned(), ENTRY.to_owned()];
        self.take(&path)?;
        self.add_member(&path, entry)
    }

    /// An entry that is only switched off would leave its keys in the file.
    pub fn take(&mut self, path: &[String]) -> Result<()> {
        if at(&self.expected, path).is_some() {
            self.changes.extend(self.document.take(path)?.map(|cut| Change::Removed(path.to_vec(), cut)));
            set(&mut self.expected, path, None);
        }
        Ok(())
    }

    pub fn add(&mut self, addition: &Addition) -> Result<()> {
        match addition {
            Addition::Member(path, _) if at(&self.expected, path).is_some() => Ok(()),
            Addition::Member(path, value) => self.add_member(path, value),
            Addition::Item(path, item) => self.add_item(path, item),
        }
    }

    fn add_member(&mut self, path: &[String], value: &Value) -> Result<()> {
        self.note_sections(path, path.len() - 1)?;
        self.document.add(path, value)?;
        set(&mut self.expected, path, Some(&as_read(value)));
        self.changes.push(Change::Added(path.to_vec()));
        Ok(())
    }

    fn add_item(&mut self, path: &[String], item: &Value) -> Result<()> {
        let items = at(&self.expected, path).map_or(Some(Vec::new()), |items| items.as_array().cloned());
        let (mut items, read) = (items.ok_or_else(not_editable)?, as_read(item));
        if !items.contains(&read) {
            self.note_sections(path, path.len())?;
            self.document.push(path, item)?;
            items.push(read.clone());
            set(&mut self.expected, path, Some(&items.into()));
            self.changes.push(Change::Appended(path.to_vec(), read));
        }
        Ok(())
    }

    /// Notes which of the first `depth` keys of `path` are about to be made.
    fn note_sections(&mut self, path: &[String], depth: usize) -> Result<()> {
        for end in 1..=depth {
            match at(&self.expected, &path[..end]) {
                None => self.changes.push(Change::AddedSection(path[..end].to_vec())),
                Some(section) if end < path.len() && !section.is_object() => return Err(not_editable()),
                Some(_) => {}
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(String, Undo)> {
        if self.old.is_none() && self.changes.is_empty() && self.syntax == Syntax::Json {
            self.document.splice(0..0, "{}\n");
        }
        if self.document.tree().map(without_empty_tables).ok() != Some(without_empty_tables(self.expected)) {
            return Err(not_editable());
        }
        let new = self.document.finish(self.old.unwrap_or_default());
        let (written, inverse) = (digest(&new), self.document.inverse);
        Ok((new, Undo { syntax: self.syntax, written, inverse, changes: self.changes, made_file: self.old.is_none() }))
    }
}

/// In TOML, a table without a header goes with its last member.
fn without_empty_tables(mut tree: Value) -> Value {
    tree.as_object_mut().into_iter().for_each(|members| members.retain(|_, member| *member != json!({})));
    tree
}

fn not_editable() -> Error {
    Error::new("it is not written in a form that Mews can edit")
}

/// The text with `entry` as Mews's, and all else as it was.
pub fn with_entry(client: Client, text: &str, entry: &Value) -> Result<String> {
    let is_there = client.syntax().tree(text)?.get(client.section()).and_then(|all| all.get(ENTRY)) == Some(entry);
    if is_there { Ok(text.to_owned()) } else { Ok(connect(client, Some(text), Some(entry), &[])?.0) }
}

impl Undo {
    pub fn is_empty(&self) -> bool {
        self.inverse.is_empty() && !self.made_file
    }

    /// The text without what `connect` did, and with every edit made since. `None` where the file should go.
    pub fn apply(&self, text: &str) -> Result<Option<String>> {
        let mut document = Document::new(self.syntax, text);
        if digest(text) == self.written {
            self.inverse.iter().rev().for_each(|splice| document.splice(splice.range.clone(), &splice.text));
        } else {
            self.changes.iter().rev().try_for_each(|change| change.revert(&mut document))?;
            document.tree()?;
        }
        let restored = document.finish(text);
        let is_bare = matches!(restored.split_whitespace().collect::<String>().as_str(), "" | "{}");
        Ok(Some(restored).filter(|_| !(self.made_file && is_bare)))
    }
}

impl Change {
    /// Where the person has changed the same thing since, theirs stands.
    fn revert(&self, document: &mut Document) -> Result<()> {
        let tree = document.tree()?;
        match self {
            Self::AddedSection(path)
                if at(&tree, path).is_some_and(|left| *left == json!({}) || *left == json!([])) =>
            {
                document.take(path).map(drop)
            }
            Self::Added(path) => document.take(path).and_then(|_| document.tidy(&path[..path.len() - 1])),
            Self::Appended(path, item) => {
                let items = at(&tree, path).and_then(Value::as_array);
                let index = items.and_then(|items| items.iter().rposition(|one| one == item));
                index.map_or(Ok(()), |index| document.take_item(path, index))
            }
            Self::Removed(path, cut) if at(&tree, path).is_none() => document.put_back(path, cut),
            Self::SwitchedOff { flag, was_written } if at(&tree, flag) == Some(&json!(false)) => match was_written {
                true => document.set_flag(flag, true),
                false => document.take(flag).map(drop),
            },
            _ => Ok(()),
        }
    }
}
