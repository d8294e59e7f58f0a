//! Builds a document from YAML, with its aliases and merge keys resolved.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::{Entry, Kind, Node};
use crate::{InputError, Position, error::shown_key};

const MAX_DEPTH: usize = 64;

/// Bounds what aliases of aliases can expand to, in bytes.
const MAX_COPIED: usize = 64 << 20;

impl Node {
    pub fn from_yaml(text: &str) -> Result<Self, InputError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut builder = Builder { text, parser: Parser::new_from_str(text), anchors: HashMap::new(), copied: 0 };
        let mut root = Node { position: None, kind: Kind::Map(Vec::new()) };
        let mut found = false;
        while let Some(node) = builder.node(0)? {
            if node.is_null() {
                continue;
            }
            if std::mem::replace(&mut found, true) {
                return Err(InputError::new("a second document starts here: remove the `---`").at(node.position));
            }
            root = node;
        }
        Ok(root)
    }

    fn bytes(&self) -> usize {
        size_of::<Entry>()
            + match &self.kind {
                Kind::Scalar { text, .. } => text.len(),
                Kind::List(items) => items.iter().map(Self::bytes).sum(),
                Kind::Map(entries) => entries.iter().map(|entry| entry.key.len() + entry.value.bytes()).sum(),
            }
    }

    fn depth(&self) -> usize {
        1 + match &self.kind {
            Kind::Scalar { .. } => 0,
            Kind::List(items) => items.iter().map(Self::depth).max().unwrap_or(0),
            Kind::Map(entries) => entries.iter().map(|entry| entry.value.depth()).max().unwrap_or(0),
        }
    }
}

struct Builder<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl Builder<'_> {
    /// The next node, or `None` at the end of the collection or of the file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, InputError> {
        loop {
            let (event, span) = match self.parser.next_event() {
                Some(Ok(next)) => next,
                Some(Err(error)) => return Err(self.syntax_error(error.info(), position(error.marker()))),
                None => return Ok(None),
            };
            let position = Some(position(&span.start));
            let refuse = |message: &str| InputError::new(message).at(position);
            let too_deep = || refuse(&format!("this nests more than {MAX_DEPTH} deep"));
            if depth > MAX_DEPTH {
                return Err(too_deep());
            }
            if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                return Err(refuse("a value that starts with `!` needs quotes"));
            }
            let kind = match &event {
                Event::Scalar { value, style, tag, .. } => {
                    let is_text = tag.as_deref().and_then(Tag::core_suffix) == Some("str");
                    // The parser may spell a missing value `~`, which here is the home folder.
                    let is_missing = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                    let text = if is_missing { String::new() } else { value.to_string() };
                    Kind::Scalar { text, quoted: is_text || !matches!(style, ScalarStyle::Plain { .. }) }
                }
                Event::SequenceStart { .. } => {
                    Kind::List(std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_, _>>()?)
                }
                Event::MappingStart { .. } => Kind::Map(self.entries(depth + 1)?),
                Event::Alias { anchor_id, .. } => {
                    let node = self.anchors.get(anchor_id).ok_or_else(|| refuse("this alias refers to itself"))?;
                    if depth + node.depth() > MAX_DEPTH {
                        return Err(too_deep());
                    }
                    return copy(node, &mut self.copied).map(Some).map_err(|error| error.at(position));
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. } => return Ok(None),
                _ => continue,
            };
            let node = Node { position, kind };
            if let Some(anchor) = event.anchor_id() {
                self.anchors.insert(anchor, copy(&node, &mut self.copied).map_err(|error| error.at(position))?);
            }
            return Ok(Some(node));
        }
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, InputError> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut keys = HashSet::new();
        while let Some(Node { position, kind }) = self.node(depth)? {
            let refuse = |message: &str| InputError::new(message).at(position);
            let Kind::Scalar { text: key, quoted } = kind else { return Err(refuse("a key must be text")) };
            let value = self.node(depth)?.ok_or_else(|| refuse("this key has no value"))?;
            if !keys.insert(key.clone()) {
                return Err(refuse(&format!("`{}` is given twice", shown_key(&key))));
            }
            if quoted || key != "<<" {
                entries.push(Entry { key, position, value });
                continue;
            }
            for source in if let Kind::List(sources) = value.kind { sources } else { vec![value] } {
                let Kind::Map(inherited) = source.kind else { return Err(refuse("`<<` merges only maps")) };
                merged.extend(inherited);
            }
        }
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        Ok(entries)
    }

    fn syntax_error(&self, mut message: String, position: Position) -> InputError {
        let line = self.text.lines().nth(position.line.saturating_sub(1)).unwrap_or_default();
        if line.split_once("${").is_some_and(|(before, _)| before.contains(['[', '{'])) {
            message.push_str("; inside [ ] or { }, a ${VARIABLE} needs quotes");
        }
        if self.text.lines().take(position.line).any(|line| line.contains('\u{a0}')) {
            message
                .push_str("; this line or an earlier one holds a no-break space, as text copied from a web page may");
        }
        InputError::new(format!("not valid YAML: {message}")).at(Some(position))
    }
}

fn copy(node: &Node, copied: &mut usize) -> Result<Node, InputError> {
    *copied += node.bytes();
    if *copied > MAX_COPIED {
        return Err(InputError::new(format!("aliases expand to more than {} MiB", MAX_COPIED >> 20)));
    }
    Ok(node.clone())
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}
