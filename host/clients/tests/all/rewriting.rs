use mews_clients::Client::{self, *};
use serde_json::json;

use crate::{GATE, connect, running, sample_of, savings};

#[test]
fn disconnecting_leaves_each_file_byte_for_byte_as_it_was() {
    for client in Client::ALL {
        for text in savings(&sample_of(client)) {
            let (connected, undo) = connect(client, &text, |_| true);
            assert!(connected.contains(GATE.token) && running(client, &connected).is_empty(), "{connected}");
            assert_eq!(connected.starts_with('\u{feff}'), text.starts_with('\u{feff}'));
            let line_ends = |text: &str| (text.contains('\r'), text.replace("\r\n", "").contains('\n'));
            assert_eq!(line_ends(&connected), line_ends(&text), "{connected:?}");
            assert_eq!(undo.apply(&connected).unwrap().as_ref(), Some(&text));
        }
    }
}

#[test]
fn an_edit_in_between_is_all_that_remains() {
    for client in Client::ALL {
        // TOML that lacks its last line end is given one.
        for text in &savings(&sample_of(client))[..5] {
            let edit = |text: &str| match client {
                Codex => text.replace("large", "small"),
                _ => text.replacen('{', "{\"theirs\": [1],", 1),
            };
            let (connected, undo) = connect(client, text, |_| true);
            assert_eq!(undo.apply(&edit(&connected)).unwrap(), Some(edit(text)), "{connected}");
        }
    }
}

/// With a short entry, and the server `a` switched off.
fn rewritten(client: Client, text: &str) -> Result<(String, mews_clients::Undo), String> {
    let section = match client {
        Codex => "mcp_servers",
        Zed => "context_servers",
        _ => "mcpServers",
    };
    let off = [vec![section.to_owned(), "a".to_owned()]];
    mews_clients::connect(client, Some(text), Some(&json!({"url": "u"})), &off).map_err(|error| error.to_string())
}

#[test]
fn the_entry_is_laid_out_like_its_neighbours() {
    for (client, text, expected) in [
        (Cursor, "", "{\n  \"mcpServers\": {\n    \"mews\": {\n      \"url\": \"u\"\n    }\n  }\n}\n"),
        (
            Cursor,
            "// none\r\n{\r\n\t\"b\": 1 // why\r\n}",
            "// none\r\n{\r\n\t\"b\": 1, // why\r\n\t\"mcpServers\": {\r\n\t\t\"mews\": {\r\n\t\t\t\"url\": \"u\"\r\n\t\t}\r\n\t}\r\n}",
        ),
        (
            Cursor,
            r#"{"mcpServers": {"b": {}, "a": {}, "a": {"c": 1}}}"#,
            r#"{"mcpServers": {"b": {}, "mews": {"url":"u"}}}"#,
        ),
        (
            Cursor,
            r#"{"mcpServers": {"mews": {"old": 1}, "b": {},}}"#,
            r#"{"mcpServers": { "b": {}, "mews": {"url":"u"},}}"#,
        ),
        (Zed, r#"{"context_servers": {"a": {"url": "v"}}}"#, r#"{"context_servers": { "mews": {"url":"u"}}}"#),
        (Codex, "", "[mcp_servers.mews]\nurl = \"u\"\n"),
        (Codex, "[mcp_servers.a]\r\nenabled = true # on", "\r\n[mcp_servers.mews]\r\nurl = \"u\"\r\n"),
        (Codex, "[mcp_servers]\n a.url = 'v'\n", "[mcp_servers]\n\n[mcp_servers.mews]\nurl = \"u\"\n"),
        (Codex, "mcp_servers = { a = { url = 'v' } }\n", "mcp_servers = { mews = { url = \"u\" } }\n"),
        (
            Codex,
            "[mcp_servers.mews]\nold = 1\n\n[b]\n\n[mcp_servers.mews.env]\nC = 'd'\n",
            "\n[b]\n\n[mcp_servers.mews]\nurl = \"u\"\n",
        ),
    ] {
        let (connected, undo) = rewritten(client, text).unwrap();
        assert_eq!(connected, expected);
        assert_eq!(undo.apply(&connected).unwrap().unwrap(), text);
    }
}

#[test]
fn what_the_person_did_to_the_same_entries_stands() {
    let json = r#"{"mcpServers": {"a": {"url": "v"}}}"#;
    for (client, text, edited, expected) in [
        (
            Cursor,
            json,
            r#"{"mcpServers": {"mews": {}, "a": {"url": "new"}}}"#,
            r#"{"mcpServers": { "a": {"url": "new"}}}"#,
        ),
        (Cursor, json, r#"{"mcpServers": {"mews": {}, "b": {}}}"#, r#"{"mcpServers": {"a": {"url": "v"}, "b": {}}}"#),
        (Cursor, json, r#"{"b": 1}"#, r#"{"b": 1, "mcpServers": {"a": {"url": "v"}}}"#),
        (Cursor, "{}", r#"{"mcpServers": {"mews": {}, "b": {}}}"#, r#"{"mcpServers": { "b": {}}}"#),
        (
            Zed,
            r#"{"context_servers": {"a": {}}}"#,
            r#"{"context_servers": {"mews": {}}}"#,
            r#"{"context_servers": {"a": {}}}"#,
        ),
        (Codex, "[mcp_servers.a]\n", "[mcp_servers.a]\nenabled = true\n", "[mcp_servers.a]\nenabled = true\n"),
        (
            Codex,
            "[mcp_servers.mews]\nurl = 'old'\n[mcp_servers.mews.env]\nA = 'b'\n",
            "b = 1\n\n[mcp_servers.mews]\nurl = 'u'\n\n[mcp_servers.mews.tools.x]\napproval_mode = 'approve'\n",
            "b = 1\n[mcp_servers.mews]\nurl = 'old'\n[mcp_servers.mews.env]\nA = 'b'\n",
        ),
    ] {
        assert_eq!(rewritten(client, text).unwrap().1.apply(edited).unwrap().unwrap(), expected);
    }
}

#[test]
fn nothing_is_made_of_a_text_that_cannot_be_read() {
    for (client, text, cause) in [
        (Cursor, r#"{"mcpServers": {"a": {}"#, "not valid JSON"),
        (Cursor, r#"{"a": 1 "b": 2}"#, "expected comma"),
        (Cursor, "[]", "no object"),
        (Cursor, r#"{"mcpServers": []}"#, "does not map names"),
        (Codex, "[mcp_servers.a]\n[mcp_servers.a]", "not valid TOML"),
        (Codex, "mcp_servers = { a.url = 'v' }", "form that Mews can edit"),
    ] {
        let error = rewritten(client, text).err().unwrap();
        assert!(error.contains(cause), "{error}");
        assert!(!error.contains("valid") || rewritten(client, "").unwrap().1.apply(text).is_err());
    }
}

#[test]
fn a_file_that_was_made_goes_unless_it_has_gained_something() {
    let (connected, undo) = mews_clients::connect(Cursor, None, Some(&json!({})), &[]).unwrap();
    assert_eq!(undo.apply(&connected).unwrap(), None);
    assert_eq!(undo.apply(&connected.replace(' ', "")).unwrap(), None);
    assert_eq!(undo.apply(&format!("// mine\n{connected}")).unwrap().unwrap(), "// mine\n{\n}\n");
}
