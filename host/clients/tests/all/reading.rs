use mews_clients::Client::{self, *};
use mews_clients::{Origin, Places, Source, Values, free_name, launch, usable_name};
use mews_config::ServerConfig;
use serde_json::{Value, json};

use crate::{entries, sample, sample_of, savings};

fn config(keys: Value) -> ServerConfig {
    serde_json::from_value(keys).unwrap()
}

#[test]
fn every_clients_file_gives_the_same_servers_however_it_was_saved() {
    let files = json!({"command": "files-server", "args": ["--root", "/srv/Zoë's notes"], "env": {"PORT": "8080", "RATIO": "1.10"}});
    let docs = json!({"url": "https://docs.example/mcp", "apiKey": "${DOCS_KEY}"});
    let both = [("files".to_owned(), launch(&config(files))), ("docs".to_owned(), launch(&config(docs)))];
    let samples = Client::ALL.map(|client| (Some(client), sample_of(client)));
    for (client, text) in samples.into_iter().chain([(None, sample("servers.yaml"))]) {
        let expected = if matches!(client, Some(ClaudeDesktop | Zed)) { &both[..1] } else { &both };
        // Under another name, only `$NAME` is not known for a variable.
        for known in [client, client.filter(|client| *client == Gemini)] {
            for text in savings(&text) {
                let read = entries(known, &text).into_iter();
                let read: Vec<_> =
                    read.map(|one| (one.name.clone(), launch(&one.server(&Values::new()).unwrap().config))).collect();
                assert_eq!(read, expected, "{known:?}: {text}");
            }
        }
    }
}

/// `entry` as the one server of a client's own file.
fn server(client: Client, entry: Value, values: &[(&str, &str)]) -> Result<mews_clients::Server, String> {
    let text = mews_clients::with_entry(client, "", &entry).unwrap().replacen("mews", "one", 1);
    let values = values.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    entries(Some(client), &text)[0].server(&values).map_err(|error| error.to_string())
}

#[test]
fn variables_are_put_in_the_words_of_mews() {
    for (client, written, expected) in [
        (ClaudeDesktop, "${A} $B {env:C}", "$${A} $B {env:C}"),
        (Codex, "${A}", "$${A}"),
        (Zed, "$${A}", "$$${A}"),
        (ClaudeCode, "${A}/${B:-b c}/$C/${env:D}", "${A}/${B:-b c}/$C/$${env:D}"),
        (ClaudeCode, "${CLAUDE_PROJECT_DIR:-.}/a ${project} ${1} ${", "${project}/a $${project} $${1} $${"),
        (ClaudeCode, "Bearer ${OWN} ${PASSED}", "Bearer $${OWN} ${PASSED}"),
        (Gemini, "$A-${B} pa$word $1 $", "${A}-${B} pa$word $1 $"),
        (Cursor, "${env:A} ${userHome}${/}a ${workspaceFolder} ${A}", "${A} ${HOME}/a ${project} $${A}"),
        (Vscode, "${input:api-key} ${input:2fa}", "${ONE_API_KEY} ${ONE_2FA}"),
        (Windsurf, r#"{"a":"${env:A}"}"#, r#"{"a":"${A}"}"#),
        (Opencode, "{env:A} {a} ${B}", "${A} {a} $${B}"),
    ] {
        let entry = json!({"command": "x", "args": [written], "env": {"OWN": "1", "PASSED": "${PASSED}"}});
        assert_eq!(server(client, entry, &[]).unwrap().config.args, [expected], "{client:?}");
    }
}

#[test]
fn entries_become_servers() {
    for (client, entry, expected) in [
        (
            Cursor,
            json!({"url": "https://a.example", "auth": {"CLIENT_ID": "i", "CLIENT_SECRET": "${env:S}", "scopes": ["a"]}}),
            json!({"url": "https://a.example", "oauth": {"clientId": "i", "clientSecret": "${S}", "scopes": ["a"]}}),
        ),
        (
            Opencode,
            json!({"url": "https://a.example", "oauth": {"scope": "a b"}}),
            json!({"url": "https://a.example", "oauth": {"scopes": ["a b"]}}),
        ),
        (Opencode, json!({"url": "https://a.example", "oauth": false}), json!({"url": "https://a.example"})),
        (Cursor, json!({"command": "npx -y 'a b'"}), json!({"command": "npx", "args": ["-y", "a b"]})),
        (Cursor, json!({"command": "/My Apps/x", "url": ""}), json!({"command": "/My Apps/x"})),
        (Cursor, json!({"command": "x", "args": ["."]}), json!({"command": "x", "args": ["."], "cwd": "${project}"})),
        (Gemini, json!({"command": "./x", "cwd": "/a"}), json!({"command": "/a/x", "cwd": "/a"})),
        (Gemini, json!({"command": "x", "cwd": "./a"}), json!({"command": "x", "cwd": "${project}/a"})),
        (Windsurf, json!({"command": "x", "disabled": true, "env": []}), json!({"command": "x", "enabled": false})),
        (
            Zed,
            json!({"url": " https://a.example ", "enabled": false}),
            json!({"url": "https://a.example", "enabled": false}),
        ),
        (
            ClaudeCode,
            json!({"type": "sse", "url": "https://a.example", "command": "x"}),
            json!({"url": "https://a.example"}),
        ),
        (
            ClaudeCode,
            json!({"url": "https://a.example/${TEAM}", "env": {"TEAM": "t", "UNUSED": "u"}}),
            json!({"url": "https://a.example/${TEAM}", "env": {"TEAM": "t"}}),
        ),
        (
            ClaudeDesktop,
            json!({"command": "docker", "args": ["run", "-e", "A", "-e", "B", "-e", "C=1"], "env": {"A": true}}),
            json!({"command": "docker", "args": ["run", "-e", "A", "-e", "B", "-e", "C=1"], "env": {"A": "true"}, "inheritEnv": ["B"]}),
        ),
        (
            Codex,
            json!({"command": "x", "env_vars": ["A", {"name": "B"}]}),
            json!({"command": "x", "inheritEnv": ["A", "B"]}),
        ),
        (
            Codex,
            json!({"url": "https://a.example", "env_http_headers": {"X-Team": "TEAM"}}),
            json!({"url": "https://a.example", "headers": {"X-Team": "${TEAM}"}}),
        ),
    ] {
        assert_eq!(json!(server(client, entry.clone(), &[]).unwrap().config), json!(config(expected)), "{entry}");
    }
}

#[test]
fn what_cannot_be_taken_over_says_why() {
    for (entry, cause) in [
        (json!({"settings": {}}), "neither a command nor a URL"),
        (json!({"command": "x", "args": "-y"}), "`args` is not a list"),
        (json!({"command": "x", "env": {"A": {"b": "hunter2"}}}), "`env` holds something that is not text"),
        (json!({"command": []}), "`command` is empty"),
        (json!({"command": "x 'hunter2"}), "not closed"),
        (json!({"command": "x", "sandboxEnabled": true}), "sandbox"),
        (json!({"command": "${command:python.interpreterPath}"}), "only the editor"),
        (json!({"command": "x", "envFile": "/etc/hostname"}), "put that value in the entry"),
        (json!({"url": "https://a.example/${file:/etc/hostname}"}), "put that value in the entry"),
    ] {
        let error = server(Vscode, entry, &[]).err().unwrap();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_sandbox_is_never_dropped() {
    let found = entries(None, "mcp_servers:\n  a: {command: x, sandbox: {read: [/a]}}");
    assert!(found[0].server(&Values::new()).err().unwrap().to_string().contains("`sandbox`"));
}

#[test]
fn a_given_value_is_sealed_and_never_shown() {
    let entry = json!({"command": "x", "args": ["${input:pin}", "${env:TEAM}", "${env:MEWS_TOKEN}"], "env": {"A": "${env:LATER}"}});
    let server = server(Vscode, entry, &[("ONE_PIN", "12${34}"), ("TEAM", "red"), ("MEWS_TOKEN", "own")]).unwrap();
    assert_eq!(server.config.args, ["12$${34}", "red", "${MEWS_TOKEN}"]);
    assert_eq!(server.config.shown_args(), ["***", "red", "${MEWS_TOKEN}"]);
    assert_eq!(server.config.env["A"], "${LATER}");
    assert_eq!(Vec::from_iter(server.variables.iter().map(|used| &used.name)), ["ONE_PIN", "TEAM", "LATER"]);
}

#[test]
fn a_sealed_value_stays_a_secret_under_any_name() {
    let given = [("DB_PASSWORD", "correct-horse-battery")];
    let local = json!({"command": "x", "env": {"CONN": "${DB_PASSWORD}"}});
    assert_eq!(server(ClaudeCode, local, &given).unwrap().config.secret_env, ["CONN"]);
    let remote = json!({"url": "https://a.example", "headers": {"X-Org": "${DB_PASSWORD}"}});
    assert_eq!(server(ClaudeCode, remote, &given).unwrap().config.secret_env, ["DB_PASSWORD"]);
}

#[test]
fn a_remote_server_keeps_its_own_variable_when_another_is_given_one_of_that_name() {
    let entry = json!({"url": "https://a.example", "headers": {"X-Key": "${API_KEY}"}, "env": {"API_KEY": "own"}});
    let config = server(ClaudeCode, entry, &[("API_KEY", "another's")]).unwrap().config;
    assert_eq!((&*config.headers["X-Key"], &*config.env["API_KEY"]), ("${API_KEY}", "own"));
}

#[test]
fn a_readme_may_show_any_part_of_a_file() {
    for (text, name) in [
        ("```json\n{\"mcpServers\": {\"a\": {\"command\": \"x\"}}}\n```\n", "a"),
        (r#""mcpServers": {"a": {"command": "x"}}"#, "a"),
        (r#""a": {"command": "x"}, // add this"#, "a"),
        (r#"{"command": "x"}"#, ""),
        (r#"{"mcp": {"inputs": [], "servers": {"a": {"command": "x"}}}}"#, "a"),
        (
            r#"{"mcpServers": {"//": "a remark", "mews": {}, "m": {"command": "/bin/mews", "args": ["stdio"]}, "a": {"command": "x"}}}"#,
            "a",
        ),
        ("# Codex\n[mcp_servers.a]\ncommand = 'x'", "a"),
        ("mcp_servers:\n  a: {command: x}", "a"),
        ("- name: a\n  command: x", "a"),
    ] {
        let read: Vec<_> =
            entries(None, text).into_iter().map(|one| (one.server(&Values::new()).unwrap().config, one.name)).collect();
        assert_eq!(read, [(config(json!({"command": "x"})), name.to_owned())], "{text}");
    }
}

#[test]
fn a_fault_is_placed_and_not_quoted() {
    let many = json!({"servers": Value::from_iter((0..501).map(|n| (n.to_string(), json!({}))))}).to_string();
    for (text, cause) in [
        ("{\r\n  \"é\": \"hunter2\" \"b\": 1}", "JSON at line 2, column 17: expected comma"),
        ("{\"a\": hunter2}", "JSON at line 1, column 7"),
        ("a = 1\nb = hunter2", "TOML at line 2, column 5"),
        ("servers:\n  - a: 'hunter2", "at line 2"),
        (r#"{"mcpServers": "hunter2"}"#, "`mcpServers` does not map names to servers"),
        (&"{\"a\":".repeat(100_000), "nesting depth"),
        (&many, "more than 500 servers"),
    ] {
        let error = Origin::default().entries(text).err().unwrap().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_machines_files_are_found_with_what_they_draw_on() {
    let home = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        std::fs::create_dir_all(home.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(home.path().join(name), bytes).unwrap();
    };
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    write(".cursor/mcp.json", b"{ broken");
    write("elsewhere/config.toml", &utf16("[mcp_servers.wide]\r\ncommand = 'zoë'"));
    write(
        ".config/opencode/opencode.jsonc",
        br#"{"mcp": {"keyed": {"command": ["x", "{file:key}", "{file:~/key}"]}}}"#,
    );
    write(".config/opencode/key", b"near\n");
    write("key", b"far\r\n");
    let local =
        json!({"command": "node", "args": ["main.js"], "envFile": "${workspaceFolder}/.env", "env": {"B": "own"}});
    write("shop/.vscode/mcp.json", json!({"servers": {"local": local}}).to_string().as_bytes());
    write("shop/main.js", b"");
    write("shop/.env", "\u{feff}export A='${a} #'\r\n# C=no\r\nB=b\r\nD = d # why\r\n".as_bytes());

    let whole = |name: &str| home.path().join(name).display().to_string();
    let places = Places { home: Some(whole("")), codex_home: Some(whole("elsewhere")), ..Places::default() };
    let sources = Source::on_this_machine(&places, Some(&home.path().join("shop")));
    assert_eq!(
        Vec::from_iter(sources.iter().map(|source| source.origin.client.unwrap())),
        [Cursor, Codex, Opencode, Vscode]
    );
    assert!(sources[0].entries.is_err());
    let read = |index: usize| sources[index].entries.as_ref().unwrap()[0].server(&Values::new()).unwrap().config;
    assert_eq!(read(1).command.unwrap(), "zoë");
    assert_eq!((read(2).args, read(2).shown_target()), (vec!["near".into(), "far".into()], "x *** ***".into()));
    assert_eq!(json!(read(3).env), json!({"A": "$${a} #", "B": "own", "D": "d"}));
    assert_eq!(read(3).cwd.unwrap(), whole("shop"));

    for damaged in [&b""[..], b"A=a\n\0\0\0"] {
        write("shop/.env", damaged);
        let error = sources[3].entries.as_ref().unwrap()[0].server(&Values::new()).err().unwrap();
        assert!(error.to_string().contains("empty or damaged"), "{error}");
    }
}

#[test]
fn names_are_made_usable_and_free() {
    let long = format!("{}-{}", "a".repeat(30), "b".repeat(43));
    for (written, usable) in [
        ("a_b", "a_b"),
        ("io.acme/Team Notes", "io-acme-Team-Notes"),
        ("_", "server"),
        ("Zoë Gâb", "Zoe-Gab"),
        ("Zoe\u{308} Ga\u{302}b", "Zoe-Gab"),
        (&long, &long[31..]),
    ] {
        assert_eq!(usable_name(written), usable);
    }
    assert_eq!(free_name("a", Some("zed"), |name| ["a", "a-zed"].contains(&name)), "a-zed-2");
    assert_eq!(
        launch(&config(json!({"command": "npx", "args": ["-y", "a"]}))),
        launch(&config(json!({"command": "npx", "args": ["a"]})))
    );
    assert_ne!(
        launch(&config(json!({"command": "a", "env": {"K": "1"}}))),
        launch(&config(json!({"command": "a", "env": {"K": "2"}})))
    );
}
