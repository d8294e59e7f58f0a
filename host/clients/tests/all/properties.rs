//! Generated servers, written down in generated layouts.

use std::collections::BTreeMap;

use mews_clients::Client::{self, *};
use mews_clients::{Addition, Draft, Origin, Values};
use mews_config::{Reach, Variables};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{GATE, connect, entries, running, sample_of};

/// Each server's arguments, by its name.
type Servers = BTreeMap<String, Vec<String>>;

fn servers() -> impl Strategy<Value = Servers> {
    let arg = "x(\\$|\\{|\\}|\\$\\{A\\}|//|/\\*|#|,|\"|\\\\|é|\n| ){0,5}";
    prop::collection::btree_map("[a-c][a-c .é\"]{0,2}", prop::collection::vec(arg, 0..3), 0..5)
}

/// The choices that make a layout.
struct Style {
    choices: std::iter::Cycle<std::vec::IntoIter<u8>>,
    /// Those that no entry encloses.
    comments: Vec<String>,
}

impl Style {
    fn new(choices: Vec<u8>) -> Self {
        Self { choices: choices.into_iter().cycle(), comments: Vec::new() }
    }

    fn pick(&mut self, options: u8) -> u8 {
        self.choices.next().unwrap() % options
    }

    fn gap(&mut self, depth: usize) -> String {
        let comment = format!("note{}, }} \"", if depth < 2 { self.comments.len() } else { 999 });
        let gap = match self.pick(9) {
            0 => format!(" // {comment}\n"),
            1 => format!("/* {comment} */"),
            2 => format!("\n\t// {comment} \n\t"),
            other => return ["", "", " ", "\n", "\n  ", "\n\n\t"][usize::from(other - 3)].into(),
        };
        self.comments.extend((depth < 2).then_some(comment));
        gap
    }

    fn json(&mut self, value: &Value, depth: usize) -> String {
        let Some(members) = value.as_object() else { return value.to_string() };
        let mut text = String::from("{");
        for (index, (name, value)) in members.iter().enumerate() {
            text += &format!("{}{}: {}{}", self.gap(depth), json!(name), self.json(value, depth + 1), self.gap(depth));
            text += if index + 1 < members.len() || self.pick(2) == 0 { "," } else { "" };
        }
        text + &self.gap(depth) + "}"
    }

    fn toml(&mut self, servers: &Servers) -> String {
        let (mut keys, mut tables) = (String::new(), String::new());
        for (name, args) in servers {
            let (name, args, comment) = (json!(name), json!(args), format!("note{},", self.comments.len()));
            let on = ["", "enabled = true\n"][usize::from(self.pick(2))];
            match self.pick(3) {
                0 => keys += &format!("{name} = {{ command = 'x', args = {args} }} # {comment}\n"),
                1 => keys += &format!("  {name}.command = 'x' # {comment}\n\n{name} . args = {args}\n"),
                _ => tables += &format!("[mcp_servers.{name}] # {comment}\ncommand = 'x'\n{on}args = {args}\n\n"),
            }
            self.comments.push(comment);
        }
        format!("top = 'before'\n[mcp_servers]\n{keys}{tables}[after]\n")
    }

    fn file(&mut self, client: Client, servers: &Servers) -> String {
        let section =
            Value::from_iter(servers.iter().map(|(name, args)| (name, json!({"command": "x", "args": args}))));
        let text = match client {
            Codex => self.toml(servers),
            Zed => self.json(&json!({"top": "before", "context_servers": section}), 0),
            _ if servers.is_empty() && self.pick(2) == 0 => self.json(&json!({"top": "before"}), 0),
            _ => self.json(&json!({"top": "before", "mcpServers": section, "after": 1}), 0),
        };
        let text = if self.pick(2) == 0 { text.replace('\n', "\r\n") } else { text };
        if self.pick(3) == 0 { format!("\u{feff}{text}") } else { text }
    }
}

/// The arguments that Mews would start each server with.
fn launched(client: Client, text: &str) -> Servers {
    let launch = |found: mews_clients::Found| {
        let config = found.server(&Values::new()).unwrap().config;
        let Reach::Stdio(stdio) = config.resolve(&Variables::default()).unwrap().reach else { panic!("not stdio") };
        assert!(config.enabled, "{} is off in {text}", found.name);
        (found.name, stdio.args)
    };
    entries(Some(client), text).into_iter().map(launch).collect()
}

/// Both syntaxes, in clients that have no variables.
fn clients() -> impl Strategy<Value = Client> {
    prop::sample::select(&[ClaudeDesktop, Zed, Codex][..])
}

fn choices() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(any::<u8>(), 1..60)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_server_starts_with_the_arguments_that_were_written(client in clients(), servers in servers(), choices in choices()) {
        prop_assert_eq!(launched(client, &Style::new(choices).file(client, &servers)), servers);
    }

    #[test]
    fn connecting_changes_nothing_else_and_is_undone_exactly(client in clients(), servers in servers(), choices in choices()) {
        let mut style = Style::new(choices);
        let text = style.file(client, &servers);
        let (connected, undo) = connect(client, &text, |name| !name.starts_with('a'));
        prop_assert!(connected.contains(GATE.token));
        prop_assert_eq!(running(client, &connected), running(client, &text).into_iter().filter(|name| name.starts_with('a')).collect::<Vec<_>>());
        // In TOML each comment is on a line of an entry, and goes with that.
        let kept = if client == Codex { servers.keys().filter(|name| name.starts_with('a')).count() } else { style.comments.len() };
        prop_assert!(style.comments[..kept].iter().all(|comment| connected.contains(comment)), "{connected}");
        prop_assert_eq!(undo.apply(&connected).unwrap(), Some(text));
    }

    #[test]
    fn edits_made_in_between_survive(
        client in clients(),
        mut servers in servers(),
        choices in choices(),
        remarks in prop::collection::vec(any::<prop::sample::Index>(), 0..4),
        place in 0..3,
    ) {
        let mut style = Style::new(choices);
        let text = style.file(client, &servers);
        let (connected, undo) = connect(client, &text, |name| !name.starts_with('a'));

        let mut edited = connected.replace("before", "edited");
        let theirs = match (client, place) {
            (_, 0) => None,
            (Codex, 1) => Some(edited.replace("[mcp_servers.mews]", "[mcp_servers.theirs]\ncommand = 'x'\n[mcp_servers.mews]")),
            (Codex, _) => Some(format!("{edited}[mcp_servers.theirs]\ncommand = 'x'")),
            (_, 1) => Some(edited.replace("\"mews\":", "\"theirs\": {\"command\": \"x\"}, \"mews\":")),
            _ => Some(edited.replace("\"mews\":", "\"mews\": {}, \"theirs\": {\"command\": \"x\"}, // theirs\n\"mews\":")),
        };
        if let Some(theirs) = theirs {
            servers.insert("theirs".into(), Vec::new());
            edited = theirs;
        }
        // Above the entry of Mews, with which a remark inside it would go.
        for (number, place) in remarks.iter().enumerate() {
            let above = &edited[..edited.find(if client == Codex { "[mcp_servers.mews]" } else { "\"mews\":" }).unwrap()];
            let lines: Vec<_> = above.match_indices('\n').map(|(at, _)| at + 1).collect();
            if !lines.is_empty() && (servers.len() > usize::from(servers.contains_key("theirs")) || client == Codex) {
                let remark = format!("remark{number}");
                edited.insert_str(*place.get(&lines), &format!("{} {remark}\n", if client == Codex { "#" } else { "//" }));
                style.comments.push(remark);
            }
        }

        let restored = undo.apply(&edited).unwrap().unwrap();
        prop_assert_eq!(launched(client, &restored), servers, "{}", restored);
        prop_assert!(restored.contains("edited") && !restored.contains("mews"), "{restored}");
        prop_assert!(style.comments.iter().all(|comment| restored.contains(comment)), "{restored}");
        prop_assert_eq!(restored.starts_with('\u{feff}'), text.starts_with('\u{feff}'));
    }

    #[test]
    fn added_rules_go_again_and_nothing_else_does(
        list in prop::sample::select(&["", "[]", "[ ]", r#"["x"]"#, "[\n  \"x\", // why, \n  \"y\",\n]", r#"["a" /* , */]"#][..]),
        added in prop::collection::vec("[a-c]", 0..4),
        is_edited: bool,
    ) {
        let text = if list.is_empty() { r#"{"top": "before"}"#.into() } else { format!(r#"{{"top": "before", "p": {{"q": {list}}}}}"#) };
        let (file, path) = (std::path::Path::new("settings.json"), vec!["p".to_owned(), "q".to_owned()]);
        let additions: Vec<_> = added.iter().map(|item| Addition::Item(path.clone(), json!(item))).collect();
        let mut draft = Draft::of(file, Some(&text)).unwrap();
        additions.iter().for_each(|addition| draft.add(addition).unwrap());
        let (new, undo) = draft.finish().unwrap();
        prop_assert!(additions.iter().all(|addition| addition.is_in(file, &new)), "{new}");
        let edit = |text: &str| if is_edited { text.replace("before", "edited") } else { text.to_owned() };
        prop_assert_eq!(undo.apply(&edit(&new)).unwrap(), Some(edit(&text)));
    }

    #[test]
    fn strict_json_stays_strict_when_its_client_rewrites_it(
        servers in servers(),
        is_pretty in any::<[bool; 2]>(),
        loss in 0..3,
    ) {
        let write = |tree: &Value, is_pretty| if is_pretty { format!("{tree:#}") } else { tree.to_string() };
        let section = Value::from_iter(servers.iter().map(|(name, args)| (name, json!({"command": "x", "args": args}))));
        let mut expected = json!({"mcpServers": section});
        let (connected, undo) = connect(ClaudeDesktop, &write(&expected, is_pretty[0]), |_| true);

        let mut tree: Value = serde_json::from_str(&connected).unwrap();
        match loss {
            0 => tree = json!({}),
            1 => tree["mcpServers"] = json!({}),
            _ => {}
        }
        (tree["starts"], expected["starts"]) = (json!(2), json!(2));
        let mut restored: Value = serde_json::from_str(&undo.apply(&write(&tree, is_pretty[1])).unwrap().unwrap()).unwrap();
        restored.as_object_mut().unwrap().entry("mcpServers").or_insert(json!({}));
        prop_assert_eq!(restored, expected);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_and_never_spoiled(
        client in prop::sample::select(&Client::ALL[..]),
        damage in prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, "[\\]\\[{}\",:=.$/*#é\n]{0,2}|null"), 1..3),
    ) {
        let mut text = sample_of(client);
        for (place, length, filler) in damage {
            let start = text.floor_char_boundary(place.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), &filler);
        }
        let found = [None, Some(client)].map(|client| Origin { client, ..Origin::default() }.entries(&text).unwrap_or_default());
        found.iter().flatten().for_each(|found| drop(found.server(&Values::new())));
        let off: Vec<_> = found[1].iter().map(|found| found.keys.clone()).collect();
        if let Ok((connected, undo)) = mews_clients::connect(client, Some(&text), Some(&json!({"url": "u"})), &off) {
            prop_assert!(undo.apply(&format!("{connected}\n")).is_ok(), "{connected}");
            prop_assert_eq!(undo.apply(&connected).unwrap(), Some(text));
        }
    }
}
