//! Reads other programs' memory as notes, and writes notes as Markdown. It opens no file.

mod export;
mod graph;
mod markdown;
mod places;
mod records;
mod skipped;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashSet;

pub use export::{EXPORTED, to_markdown};
pub use places::{holds_notes, may_hold_notes};
use serde::{Deserialize, Serialize};
pub use skipped::{Position, Skipped};
use utoipa::ToSchema;

pub const MAX_CONTENT_BYTES: usize = 256 << 10;
pub const MAX_TITLE_CHARS: usize = 300;
pub const MAX_SOURCE_CHARS: usize = 1000;
const FIRST_LINE_CHARS: usize = 80;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct NewNote {
    /// The start of the content, unless given.
    pub title: String,
    #[schema(required)]
    pub content: String,
    /// Where it came from, as agents are told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// For an import: any text that names its place. A later import from there replaces the note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_id: Option<String>,
    /// Counts only without a `projectId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_type: Option<String>,
}

/// What files hold.
#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub notes: Vec<NewNote>,
    pub skipped: Vec<Skipped>,
}

/// A note within its file.
struct Entry {
    /// Tells it from the file's other notes, if anything lasting does. Empty for the only one.
    key: Option<String>,
    note: NewNote,
}

impl Entry {
    fn new(key: Option<String>, title: String, content: String) -> Self {
        Self { key, note: NewNote { title, content, ..NewNote::default() } }
    }
}

/// What is skipped does not know its file yet.
type Entries = Vec<Result<Entry, Skipped>>;

impl Reading {
    pub fn skip(&mut self, place: &str, reason: impl ToString) {
        self.skipped.push(Skipped::new("unreadable", reason).within(place));
    }

    /// Adds a file's notes. `path` becomes their source, and `location` tells the file from all others. With an
    /// empty one, its notes replace none.
    pub fn add_file(&mut self, path: &str, location: &str, bytes: &[u8]) {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed || text.contains('\0') {
            let skipped = Skipped::new("not_text", "not text in UTF-8, or in UTF-16 with a byte order mark");
            return self.skipped.push(skipped.within(path));
        }
        let text = if text.contains("\r\n") { Cow::from(text.replace("\r\n", "\n")) } else { text };
        let is_json = match places::extension(path).as_str() {
            "json" | "jsonl" | "ndjson" => true,
            _ if places::is_markdown(path) => false,
            _ => text.trim_start().starts_with(['{', '[']),
        };
        let entries = match is_json {
            true => records::read(&text),
            false => export::read(&text).unwrap_or_else(|| vec![markdown::read(path, &text)]),
        };
        // A bare name, as a browser gives for a single file, does not tell one project's CLAUDE.md from another's.
        let mut used_keys = HashSet::<String>::from_iter((!location.contains('/')).then(String::new));
        for entry in entries {
            match entry {
                Ok(Entry { key, note }) => {
                    let key = key.filter(|key| !location.is_empty() && used_keys.insert(key.clone()));
                    self.add_entry(path, location, Entry { key, note });
                }
                Err(skipped) => self.skipped.push(skipped.within(path)),
            }
        }
    }

    fn add_entry(&mut self, path: &str, location: &str, Entry { key, note }: Entry) {
        let [title, content] = [&note.title, &note.content].map(|text| text.replace('\0', "\u{fffd}"));
        let title = one_line(&title_or_start(&title, &content), MAX_TITLE_CHARS);
        let source = one_line(note.source.as_deref().unwrap_or(path), MAX_SOURCE_CHARS);
        let parts = parts(&content);
        for (index, part) in parts.iter().enumerate() {
            self.notes.push(NewNote {
                title: match index {
                    0 => title.clone(),
                    _ => format!("{} (part {})", one_line(&title, MAX_TITLE_CHARS - 20), index + 1),
                },
                content: (*part).into(),
                source: Some(source.clone()),
                origin: key
                    .as_ref()
                    .map(|key| format!("{location}\n{key}\n{index}"))
                    .or(note.origin.clone().filter(|_| index == 0)),
                project_id: note.project_id.clone(),
                project_type: note.project_type.clone(),
            });
        }
    }
}

/// The title, or else the first line of the content.
pub fn title_or_start(title: &str, content: &str) -> String {
    match title.trim() {
        "" => {
            one_line(content.trim_start_matches(['#', ' ', '\n']).lines().next().unwrap_or_default(), FIRST_LINE_CHARS)
        }
        title => title.into(),
    }
}

fn one_line(text: &str, max_chars: usize) -> String {
    let line = text
        .split(|c: char| c.is_whitespace() || c == '\0')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    match line.char_indices().nth(max_chars - 1).filter(|_| line.chars().count() > max_chars) {
        // Not within a word or a spaced number: masks would not know part of an address or a card.
        Some((end, _)) => {
            let words = line[..end].rsplit_once(' ').map_or(&line[..end], |(words, _)| words);
            format!("{}…", words.trim_end_matches(|c: char| c == ' ' || c.is_ascii_digit()))
        }
        None => line,
    }
}

/// Divides what is too long for one note, between paragraphs or lines where it can.
fn parts(mut content: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    content = content.trim();
    while content.len() > MAX_CONTENT_BYTES {
        let most = &content[..content.floor_char_boundary(MAX_CONTENT_BYTES)];
        let end = ["\n\n", "\n", " "].iter().find_map(|gap| most.rfind(gap).filter(|end| *end > most.len() / 2));
        let (part, rest) = content.split_at(end.unwrap_or(most.len()));
        parts.push(part.trim_end());
        content = rest.trim_start();
    }
    parts.push(content);
    parts
}
