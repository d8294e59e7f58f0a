//! JSON and JSON Lines: records of any shape, Qdrant's points, and the Memory server's graph.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::{Entries, Entry, Position, Skipped, graph::Graph};

/// Values stay as they were written, so a vector costs nothing and a number keeps its digits.
type Record<'a> = IndexMap<String, &'a RawValue>;

/// In order of preference.
const TEXT_KEYS: [&str; 9] =
    ["content", "text", "document", "page_content", "pagecontent", "body", "memory", "data", "note"];
const TITLE_KEYS: [&str; 3] = ["title", "name", "subject"];
const ID_KEYS: [&str; 3] = ["id", "_id", "uuid"];
/// Under these, an object holds the records instead of being one.
const LIST_KEYS: [&str; 11] = [
    "result",
    "points",
    "results",
    "records",
    "notes",
    "memories",
    "documents",
    "items",
    "data",
    "entities",
    "relations",
];
/// Under these, a record holds more of its own fields.
const NESTED_KEYS: [&str; 2] = ["payload", "metadata"];
const VECTOR_KEYS: [&str; 4] = ["vector", "vectors", "embedding", "embeddings"];
const MAX_NESTING: usize = 4;

#[derive(Default)]
struct Reader {
    entries: Entries,
    graph: Graph,
}

pub(crate) fn read(text: &str) -> Entries {
    let mut reader = Reader::default();
    let mut lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).peekable();
    let mut skipped_lines = 0;
    while let Some((index, _)) =
        lines.next_if(|(_, line)| ["#", "//"].iter().any(|mark| line.trim_start().starts_with(mark)))
    {
        reader.entries.push(Err(Skipped::bad_line(index + 1, 1)));
        skipped_lines = index + 1;
    }
    let Some(&(_, first)) = lines.peek() else { return vec![Err(Skipped::empty())] };
    if parse(first).is_ok() {
        for (index, line) in lines {
            let place = Position { line: Some(index + 1), ..Position::default() };
            match parse(line) {
                Ok(value) => reader.add(value, &place, 0),
                Err(error) => reader.entries.push(Err(Skipped::bad_line(index + 1, error.column()))),
            }
        }
    } else {
        // With empty lines for the comments, so that an error names the right one.
        let text = "\n".repeat(skipped_lines) + text.splitn(skipped_lines + 1, '\n').last().unwrap_or_default();
        for value in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
            match value {
                Ok(value) => reader.add(value, &Position::default(), 0),
                Err(error) => reader.entries.push(Err(Skipped::bad_rest(&error))),
            }
        }
    }
    reader.entries.extend(reader.graph.entries().map(Ok));
    reader.entries
}

fn parse(text: &str) -> serde_json::Result<&RawValue> {
    serde_json::from_str(text)
}

fn string(value: &RawValue) -> Option<String> {
    serde_json::from_str::<String>(value.get()).ok().filter(|text| !text.trim().is_empty())
}

fn plain(value: &RawValue) -> String {
    string(value).unwrap_or_else(|| value.get().into())
}

fn is_among(key: &str, keys: &[&str]) -> bool {
    keys.iter().any(|known| key.eq_ignore_ascii_case(known))
}

/// Removes the first of the keys that `read` accepts.
fn take(fields: &mut Vec<(String, &RawValue)>, keys: &[&str], read: fn(&RawValue) -> Option<String>) -> Option<String> {
    let (at, text) = keys.iter().find_map(|wanted| {
        let mut named = fields.iter().enumerate().filter(|(_, (key, _))| key.eq_ignore_ascii_case(wanted));
        named.find_map(|(at, (_, value))| Some((at, read(value)?)))
    })?;
    fields.remove(at);
    Some(text)
}

fn flatten<'a>(record: Record<'a>, fields: &mut Vec<(String, &'a RawValue)>, depth: usize) {
    for (key, value) in record {
        let nested =
            (is_among(&key, &NESTED_KEYS) && depth < MAX_NESTING).then(|| serde_json::from_str(value.get()).ok());
        match nested.flatten() {
            Some(record) => flatten(record, fields, depth + 1),
            None if is_among(&key, &VECTOR_KEYS) || matches!(value.get(), "null" | "\"\"" | "[]" | "{}") => {}
            None => fields.push((key, value)),
        }
    }
}

impl Reader {
    fn add(&mut self, value: &RawValue, place: &Position, depth: usize) {
        let may_nest = depth < MAX_NESTING;
        if let Some(items) = serde_json::from_str::<Vec<&RawValue>>(value.get()).ok().filter(|_| may_nest) {
            for (index, item) in items.into_iter().enumerate() {
                self.add(item, &place.of_record(index + 1), depth + 1);
            }
            return;
        }
        let no_text = || Skipped::no_text(place);
        let Ok(record) = serde_json::from_str::<Record>(value.get()) else {
            return self
                .entries
                .push(string(value).map(|text| Entry::new(None, String::new(), text)).ok_or_else(no_text));
        };
        if (record.contains_key("entityType") || record.contains_key("relationType"))
            && let Ok(item) = serde_json::from_str(value.get())
        {
            return self.graph.add(item);
        }
        let has_text = record.iter().any(|(key, value)| is_among(key, &TEXT_KEYS) && value.get().starts_with('"'));
        let is_list = |(key, value): &(&String, &&RawValue)| {
            is_among(key, &LIST_KEYS)
                && (value.get().starts_with('[') || *key == "result" && value.get().starts_with('{'))
        };
        if may_nest && !has_text && record.iter().any(|field| is_list(&field)) {
            return record.iter().filter(is_list).for_each(|(_, list)| self.add(list, place, depth + 1));
        }

        let mut fields = Vec::new();
        flatten(record, &mut fields, 0);
        let key = take(&mut fields, &ID_KEYS, |id| Some(plain(id)));
        let (text, title) = (take(&mut fields, &TEXT_KEYS, string), take(&mut fields, &TITLE_KEYS, string));
        let others: String = fields.iter().map(|(key, value)| format!("\n{key}: {}", plain(value))).collect();
        let content = text.or_else(|| if others.is_empty() { title.clone() } else { Some(String::new()) });
        let entry = content.map(|text| Entry::new(key, title.unwrap_or_default(), format!("{text}\n{others}")));
        self.entries.push(entry.ok_or_else(no_text));
    }
}
