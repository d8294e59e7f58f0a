//! TOML. Its library would rewrite line ends and reorder dotted keys, so it only says where things are.

use std::ops::Range;

use serde_json::Value;
use toml_edit::{Array, InlineTable, Item, Key, Table, TableLike, Value as Node};

use super::{Cut, Document, ended, fault_at, line_start, not_editable};
use crate::Result;

fn parse(text: &str) -> Result<toml_edit::Document<&str>> {
    toml_edit::Document::parse(text)
        .map_err(|error| fault_at(text, error.span().map_or(0, |span| span.start), "TOML", error.message()))
}

pub fn tree(text: &str) -> Result<Value> {
    fn table(text: &str, members: &dyn TableLike) -> Value {
        let plain = |item: &Item| match item {
            Item::None => Value::Null,
            Item::Value(node) => value(text, node),
            Item::Table(inner) => table(text, inner),
            Item::ArrayOfTables(list) => list.iter().map(|inner| table(text, inner)).collect(),
        };
        members.iter().map(|(key, item)| (key, plain(item))).collect()
    }
    fn value(text: &str, node: &Node) -> Value {
        match node {
            Node::String(string) => string.value().as_str().into(),
            Node::Boolean(flag) => (*flag.value()).into(),
            Node::Array(list) => list.iter().map(|node| value(text, node)).collect(),
            Node::InlineTable(inner) => table(text, inner),
            _ => text[node.span().unwrap_or_default()].into(),
        }
    }
    Ok(table(text, parse(text)?.as_table()))
}

fn find<'a>(top: &'a Item, path: &[String]) -> Option<&'a Item> {
    path.iter().try_fold(top, |item, key| item.get(key))
}

pub fn value_range(text: &str, path: &[String]) -> Result<Range<usize>> {
    find(parse(text)?.as_item(), path).and_then(Item::span).ok_or_else(|| not_editable(path))
}

/// Where the line that holds `at` ends, after its line feed.
fn next_line(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length + 1)
}

fn node(value: &Value) -> Node {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().unwrap_or(i64::MAX).into(),
        Value::Array(items) => items.iter().map(node).collect::<Array>().into(),
        Value::Object(members) => {
            members.iter().map(|(key, value)| (key.as_str(), node(value))).collect::<InlineTable>().into()
        }
        _ => value.as_str().unwrap_or_default().into(),
    }
}

pub fn add(document: &mut Document, path: &[String], value: &Value) -> Result<()> {
    put(document, path, &node(value).to_string())
}

fn header(path: &[String]) -> String {
    Vec::from_iter(path.iter().map(|key| Key::new(key).to_string())).join(".")
}

/// What adds `table` to the end of `text`.
fn last_table(text: &str, end: &str, header: &str, table: &InlineTable) -> String {
    let line = |(key, node): (&str, &Node)| format!("{} = {}{end}", Key::new(key), node.to_string().trim());
    let gap = if text.is_empty() { 0 } else { 1 + usize::from(!text.ends_with('\n')) };
    format!("{}[{header}]{end}{}", end.repeat(gap), String::from_iter(table.iter().map(line)))
}

pub fn push(document: &mut Document, path: &[String], item: &Value) -> Result<()> {
    let Node::InlineTable(table) = node(item) else { return Err(not_editable(path)) };
    let added = last_table(&document.text, document.line_end(), &format!("[{}]", header(path)), &table);
    document.insert(document.text.len(), &added);
    Ok(())
}

pub fn take_item(document: &mut Document, path: &[String], index: usize) -> Result<()> {
    let (text, mut ranges) = (&document.text.clone(), Vec::new());
    let parsed = parse(text)?;
    let table = find(parsed.as_item(), path).and_then(|list| list.as_array_of_tables()?.get(index));
    lines_of_table(text, table.ok_or_else(|| not_editable(path))?, &mut ranges);
    ranges.sort_by_key(|range| range.start);
    ranges.into_iter().rev().for_each(|range| document.splice(range, ""));
    Ok(())
}

/// `value` is written inline. A table gets a header of its own at the end of the file, where that is allowed.
fn put(document: &mut Document, path: &[String], value: &str) -> Result<()> {
    let (name, parents) = path.split_last().ok_or_else(|| not_editable(path))?;
    let (text, end) = (&document.text.clone(), document.line_end());
    let (parsed, pair) = (parse(text)?, format!("{} = {value}", Key::new(name)));
    let insertion = match (find(parsed.as_item(), parents), value.parse()) {
        (Some(Item::Value(Node::InlineTable(parent))), _) if !parent.is_dotted() => {
            parent.span().map(|span| (span.start + 1, format!(" {pair}{}", if parent.is_empty() { "" } else { "," })))
        }
        (None | Some(Item::Table(_)), Ok(Node::InlineTable(table))) => {
            Some((text.len(), last_table(text, end, &header(path), &table)))
        }
        (Some(Item::Table(parent)), _) if parent.is_dotted() => {
            let sibling = parent.iter().find(|(_, item)| item.is_value()).and_then(|(key, _)| parent.key(key)?.span());
            sibling
                .map(|key| (line_start(text, key.start), key.start))
                .map(|(line, key)| (line, format!("{}{pair}{end}", &text[line..key])))
        }
        (parent, _) => after_header(text, parent).map(|at| (at, format!("{}{pair}{end}", ended(&text[..at], end)))),
    };
    let (at, insertion) = insertion.ok_or_else(|| not_editable(parents))?;
    document.insert(at, &insertion);
    Ok(())
}

fn is_header(lines: &str) -> bool {
    lines.trim_start().starts_with('[')
}

/// Where the header of an explicit table ends, with its line.
fn after_header(text: &str, table: Option<&Item>) -> Option<usize> {
    let table = table?.as_table().filter(|table| !table.is_implicit() && !table.is_dotted())?;
    Some(next_line(text, table.span()?.start))
}

/// With its comments and its layout, and a table where it stood.
pub fn put_back(document: &mut Document, path: &[String], cut: &Cut) -> Result<()> {
    let (text, end) = (&document.text.clone(), document.line_end());
    let parsed = parse(text)?;
    let place = if is_header(&cut.lines) {
        let before = |next: &String| {
            text.rmatch_indices(next.as_str()).map(|(at, _)| at).find(|at| line_start(text, *at) == *at)
        };
        cut.next.as_ref().and_then(before).or(Some(text.len()))
    } else {
        after_header(text, find(parsed.as_item(), &path[..path.len() - 1])).filter(|_| !cut.lines.is_empty())
    };
    let insertion = place.map(|at| (at, format!("{}{}{}", ended(&text[..at], end), cut.lines, ended(&cut.lines, end))));
    // The person may have written the tables around it in another form since.
    let fits = |(at, lines): &(usize, String)| {
        parse(&[&text[..*at], lines, &text[*at..]].concat()).is_ok_and(|new| find(new.as_item(), path).is_some())
    };
    match insertion.filter(fits) {
        Some((at, lines)) => document.insert(at, &lines),
        None => put(document, path, &cut.text)?,
    }
    Ok(())
}

/// The whole lines that define `table`, with the empty one above its header.
fn lines_of_table(text: &str, table: &Table, lines: &mut Vec<Range<usize>>) {
    if let Some(header) = table.span().filter(|_| !table.is_implicit() && !table.is_dotted()) {
        let start = line_start(text, header.start);
        let above = line_start(text, start.saturating_sub(1));
        lines.push(if text[above..start].trim().is_empty() { above } else { start }..next_line(text, header.start));
    }
    let members = table.iter().filter_map(|(name, _)| table.get_key_value(name));
    members.for_each(|(key, item)| lines_of(text, key, item, lines));
}

fn lines_of(text: &str, key: &Key, item: &Item, lines: &mut Vec<Range<usize>>) {
    match item {
        Item::Table(table) => lines_of_table(text, table, lines),
        Item::ArrayOfTables(tables) => tables.iter().for_each(|table| lines_of_table(text, table, lines)),
        _ => lines.extend(
            key.span().zip(item.span()).map(|(key, value)| line_start(text, key.start)..next_line(text, value.end)),
        ),
    }
}

/// A member of an inline table, with one of the commas beside it.
fn with_comma(text: &str, member: Range<usize>) -> Range<usize> {
    let before = text[..member.start].trim_end_matches([' ', '\t']);
    match text[member.end..].trim_start().strip_prefix(',') {
        Some(rest) => before.len()..text.len() - rest.len(),
        None => before.strip_suffix(',').unwrap_or(before).len()..member.end,
    }
}

pub fn take(document: &mut Document, path: &[String]) -> Result<Option<Cut>> {
    let (name, parents) = path.split_last().ok_or_else(|| not_editable(path))?;
    let text = &document.text.clone();
    let parsed = parse(text)?;
    let Some(parent) = find(parsed.as_item(), parents) else { return Ok(None) };
    let Some((key, item)) = parent.as_table_like().and_then(|table| table.get_key_value(name)) else { return Ok(None) };
    let mut ranges = Vec::new();
    if !parent.is_inline_table() {
        lines_of(text, key, item, &mut ranges);
    } else if ![parent, item].iter().any(|one| one.as_inline_table().is_some_and(InlineTable::is_dotted)) {
        ranges.extend(key.span().zip(item.span()).map(|(key, value)| with_comma(text, key.start..value.end)));
    }
    let is_under_header = after_header(text, Some(parent)).is_some();
    let value = find(parsed.into_mut().as_item(), path).and_then(|item| item.clone().into_value().ok());
    let value = value.filter(|_| !ranges.is_empty()).ok_or_else(|| not_editable(path))?;
    ranges.sort_by_key(|range| range.start);
    let pieces: Vec<_> = ranges.iter().map(|range| &text[range.clone()]).collect();
    let stands_alone = is_header(pieces[0]) || (is_under_header && !pieces.iter().any(|piece| is_header(piece)));
    let lines = if stands_alone { pieces.concat() } else { String::new() };
    let rest = &text[ranges[ranges.len() - 1].end..];
    let next = is_header(rest).then(|| rest[..next_line(rest, rest.len() - rest.trim_start().len())].to_owned());
    ranges.into_iter().rev().for_each(|range| document.splice(range, ""));
    Ok(Some(Cut { text: value.decorated("", "").to_string(), lines, next, ..Cut::default() }))
}
