//! JSON with comments and trailing commas.

use std::ops::Range;

use jsonc_parser::ast::{Object, ObjectProp, Value as Node};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, ParseResult, parse_to_ast};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use super::{Cut, Document, ended, fault_at, line_start, not_editable};
use crate::Result;

fn parse(text: &str, tokens: bool) -> Result<ParseResult<'_>> {
    // No client reads these, so they are mistakes to point out.
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens };
    parse_to_ast(text, &collect, &options)
        .map_err(|error| fault_at(text, error.range().start, "JSON", error.kind().to_string().to_lowercase()))
}

pub fn tree(text: &str) -> Result<Value> {
    fn plain(node: Node) -> Value {
        match node {
            Node::StringLit(text) => text.value.into(),
            Node::NumberLit(number) => number.value.into(),
            Node::BooleanLit(flag) => flag.value.into(),
            Node::NullKeyword(_) => Value::Null,
            Node::Array(array) => array.elements.into_iter().map(plain).collect(),
            Node::Object(object) => {
                object.properties.into_iter().map(|member| (member.name.into_string(), plain(member.value))).collect()
            }
        }
    }
    Ok(parse(text, false)?.value.map_or(json!({}), plain))
}

fn position(object: &Object, name: &str) -> Option<usize> {
    object.properties.iter().rposition(|member| member.name.as_str() == name)
}

fn find<'a, 'b>(parsed: &'a ParseResult<'b>, path: &[String]) -> Option<&'a Node<'b>> {
    path.iter().try_fold(parsed.value.as_ref()?, |node, key| {
        let object = node.as_object()?;
        Some(&object.properties[position(object, key)?].value)
    })
}

pub fn value_range(text: &str, path: &[String]) -> Result<Range<usize>> {
    find(&parse(text, false)?, path).map(|node| node.start()..node.end()).ok_or_else(|| not_editable(path))
}

/// An object, with the tokens of the whole text.
struct Site<'a> {
    text: &'a str,
    object: &'a Object<'a>,
    tokens: &'a [TokenAndRange<'a>],
}

impl<'a> Site<'a> {
    fn of(text: &'a str, parsed: &'a ParseResult<'a>, path: &[String]) -> Option<Self> {
        Some(Self { text, object: find(parsed, path)?.as_object()?, tokens: parsed.tokens.as_deref()? })
    }

    /// The last token that starts before `at`, which lies inside the object.
    fn token_before(&self, at: usize) -> &TokenAndRange<'a> {
        &self.tokens[self.tokens.partition_point(|token| token.range.start < at) - 1]
    }

    fn is_after_line_comment(&self, at: usize) -> bool {
        let token = self.token_before(at);
        matches!(token.token, Token::CommentLine(_)) && !self.text[token.range.start..at].contains('\n')
    }

    fn space_before(&self, at: usize) -> &'a str {
        &self.text[self.token_before(at).range.end..at]
    }

    fn comma_after(&self, member: &ObjectProp) -> Option<usize> {
        let later = &self.tokens[self.tokens.partition_point(|token| token.range.start < member.end())..];
        let next = later.iter().find(|next| !matches!(next.token, Token::CommentLine(_) | Token::CommentBlock(_)))?;
        (next.token == Token::Comma).then_some(next.range.start)
    }

    /// Where the member with this index starts, or else where the object closes.
    fn start_of(&self, index: usize) -> usize {
        self.object.properties.get(index).map_or(self.object.range.end - 1, |member| member.start())
    }

    /// The insertions that place `cut`, the last in the text first.
    fn placing(&self, cut: &Cut) -> Vec<(usize, String)> {
        let members = &self.object.properties;
        let index = cut.next.as_ref().and_then(|next| position(self.object, next)).unwrap_or(members.len());
        let anchor = self.start_of(index);
        let old_place = self.text[..anchor].strip_suffix(&cut.following).map(str::len);
        let old_place = old_place.filter(|at| *at > self.object.range.start && self.token_before(*at).range.end <= *at);
        let mut at = old_place.unwrap_or(anchor - self.space_before(anchor).len());
        if self.is_after_line_comment(at) && !cut.lead.contains('\n') {
            at = anchor;
        }
        let (needs_comma, bare_previous) = match members.last().filter(|_| index == members.len()) {
            Some(last) if self.comma_after(last).is_none() => (false, Some(last.end())),
            Some(_) => (true, None),
            None => (index < members.len() || cut.had_trailing_comma, None),
        };
        let member = format!("{}{}{}", cut.lead, cut.text, if needs_comma { "," } else { "" });
        [(at, member)].into_iter().chain(bare_previous.map(|end| (end, ",".into()))).collect()
    }
}

fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn ensure_object(document: &mut Document, path: &[String]) -> Result<()> {
    let is_object = find(&parse(&document.text, false)?, path).map(|node| node.as_object().is_some());
    match is_object {
        Some(true) => Ok(()),
        Some(false) => Err(not_editable(path)),
        None if path.is_empty() => {
            let (text, end) = (&document.text, document.line_end());
            document.insert(text.len(), &format!("{}{{}}{end}", ended(text, end)));
            Ok(())
        }
        None => add(document, path, &json!({})),
    }
}

/// As the last member, laid out like its neighbours.
pub fn add(document: &mut Document, path: &[String], value: &Value) -> Result<()> {
    let (name, parents) = path.split_last().ok_or_else(|| not_editable(path))?;
    ensure_object(document, parents)?;
    let (text, end) = (&document.text.clone(), document.line_end());
    let parsed = parse(text, true)?;
    let site = Site::of(text, &parsed, parents).ok_or_else(|| not_editable(parents))?;
    let first_at_top = parsed.value.as_ref().and_then(|top| top.as_object()?.properties.first());
    let step = first_at_top.map(|first| indent_at(text, first.start())).filter(|step| !step.is_empty());
    let (step, outer) = (step.unwrap_or("  "), indent_at(text, site.object.range.start));

    let last = site.object.properties.last().map(|last| last.start());
    let (lead, value) = if last.is_some_and(|last| !site.space_before(last).contains('\n')) {
        (" ".to_owned(), value.to_string())
    } else {
        let lead = last.map_or(format!("{end}{outer}{step}"), |last| format!("{end}{}", indent_at(text, last)));
        let mut pretty = Vec::new();
        let mut writer = Serializer::with_formatter(&mut pretty, PrettyFormatter::with_indent(step.as_bytes()));
        value.serialize(&mut writer).expect("a value can be written to memory");
        let value = String::from_utf8_lossy(&pretty).replace('\n', &lead);
        (lead, value)
    };
    let close = site.object.range.end - 1;
    let following = site.space_before(close).to_owned();
    if last.is_none() && !following.contains('\n') {
        document.insert(close, &format!("{end}{outer}"));
    }
    let cut = Cut { text: format!("{}: {value}", json!(name)), lead, following, ..Cut::default() };
    site.placing(&cut).iter().for_each(|(at, text)| document.insert(*at, text));
    Ok(())
}

pub fn push(document: &mut Document, path: &[String], item: &Value) -> Result<()> {
    let (text, end) = (&document.text.clone(), document.line_end());
    let parsed = parse(text, false)?;
    let Some(list) = find(&parsed, path) else { return add(document, path, &json!([item])) };
    let list = list.as_array().ok_or_else(|| not_editable(path))?;
    match list.elements.last() {
        None => document.insert(list.start() + 1, &item.to_string()),
        Some(last) if text[list.start()..last.start()].contains('\n') => {
            document.insert(last.end(), &format!(",{end}{}{item}", indent_at(text, last.start())));
        }
        Some(last) => document.insert(last.end(), &format!(", {item}")),
    }
    Ok(())
}

/// With the comma before it, or for the first item the one after it. The comments stay.
pub fn take_item(document: &mut Document, path: &[String], index: usize) -> Result<()> {
    let text = &document.text.clone();
    let parsed = parse(text, true)?;
    let list = find(&parsed, path).and_then(Node::as_array).ok_or_else(|| not_editable(path))?;
    let (start, end) = (list.elements[index].start(), list.elements[index].end());
    let tokens = parsed.tokens.iter().flatten();
    let mut commas = tokens.filter(|token| token.token == Token::Comma).map(|token| token.range.start);
    if index == 0 {
        let after = commas.find(|at| (end..list.end()).contains(at));
        after.into_iter().for_each(|at| document.splice(at..at + 1, ""));
        document.splice(start..end, "");
    } else if let Some(before) = commas.rfind(|at| *at < start) {
        let is_plain = text[before + 1..start].trim().is_empty();
        document.splice(if is_plain { before + 1 } else { start }..end, "");
        document.splice(before..before + 1, "");
    }
    Ok(())
}

pub fn put_back(document: &mut Document, path: &[String], cut: &Cut) -> Result<()> {
    let parents = &path[..path.len() - 1];
    ensure_object(document, parents)?;
    let parsed = parse(&document.text, true)?;
    let insertions = Site::of(&document.text, &parsed, parents).ok_or_else(|| not_editable(parents))?.placing(cut);
    insertions.iter().for_each(|(at, text)| document.insert(*at, text));
    Ok(())
}

/// The comments around the member stay.
pub fn take(document: &mut Document, path: &[String]) -> Result<Option<Cut>> {
    let (name, parents) = path.split_last().ok_or_else(|| not_editable(path))?;
    let text = &document.text.clone();
    let parsed = parse(text, true)?;
    let Some(site) = Site::of(text, &parsed, parents) else { return Ok(None) };
    let Some(index) = position(site.object, name) else { return Ok(None) };
    let members = &site.object.properties;
    let (start, end, comma) = (members[index].start(), members[index].end(), site.comma_after(&members[index]));

    let mut following = text[end..site.start_of(index + 1)].to_owned();
    if let Some(comma) = comma {
        following.remove(comma - end);
        document.splice(comma..comma + 1, "");
    }
    let mut lead = site.space_before(start);
    // What follows must not slide into a comment.
    if site.is_after_line_comment(start - lead.len()) && !following.starts_with(['\r', '\n']) {
        lead = "";
    }
    document.splice(start - lead.len()..end, "");
    if let Some(before) = members[..index].last().filter(|_| comma.is_none()).and_then(|last| site.comma_after(last)) {
        document.splice(before..before + 1, "");
    }
    let had_trailing_comma = comma.is_some() && index + 1 == members.len();
    let next = members.get(index + 1).map(|next| next.name.as_str().to_owned());
    Ok(Some(Cut {
        text: text[start..end].into(),
        lead: lead.into(),
        following,
        next,
        had_trailing_comma,
        ..Cut::default()
    }))
}

pub fn tidy(document: &mut Document, path: &[String]) -> Result<()> {
    let object = find(&parse(&document.text, false)?, path).and_then(Node::as_object).map(|object| object.range);
    let inside = object.map(|range| range.start + 1..range.end - 1);
    if let Some(inside) = inside.filter(|inside| document.text[inside.clone()].trim().is_empty()) {
        document.splice(inside, "");
    }
    Ok(())
}
