use std::{fs, path::Path, time::Duration};

use mews_config::{Config, Permission, PluginMode, Transport, json_schema};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{parse, server, variables};

const FILE: &str = "\
mcp_servers:
  files:
    command: npx # the launcher
    args: [-y, server]
    inherit_env: [LEVEL]
    permission: always
security:
  foreign_memory_paths: [~/notes]
";

#[test]
fn every_way_of_writing_a_file_reads_the_same() {
    let json = json!({
        "$schema": "mews.schema.json",
        "mcpServers": {"files": {"command": "npx", "args": ["-y", "server"], "inheritEnv": ["LEVEL"], "permission": "always"}},
        "security": {"foreignMemoryPaths": ["~/notes"]}
    });
    let anchored =
        "x-npx: &npx { command: npx, permission: never }\n".to_owned() + &FILE.replace("command: npx", "<<: *npx");
    for text in [
        format!("\u{feff}{FILE}"),
        FILE.replace('\n', "\r\n"),
        format!("---\n{FILE}---\n"),
        FILE.trim_end().to_owned(),
        FILE.replace("always", "Always").replace("inherit_env", "inherit-env"),
        format!("{FILE}agents:\nlimits: ~\napprovals:\n  hold: null\n"),
        json.to_string(),
        format!("{json:#}").replace("  ", "\t"),
        anchored,
    ] {
        assert_eq!(parse(&text), parse(FILE), "{text}");
    }
    assert_eq!(parse(FILE).mcp_servers["files"].permission, Permission::Always);
    assert_eq!(parse(FILE).security.foreign_memory_paths, [Path::new("/home/me/notes")]);
}

#[test]
fn a_file_that_says_nothing_gives_the_defaults() {
    for text in ["", "\n", "\u{feff}", "# nothing\n", "---\n", "null", "{}", "mcp_servers:\n"] {
        assert_eq!(parse(text), Config::default(), "{text:?}");
    }
}

#[test]
fn unquoted_values_keep_their_text() {
    let words = ["1.10", "007", "0x1F", "no", "True", "1e3", "null", "~", ".inf", "12345678901234567890123"];
    assert_eq!(server(&format!("args: [{}]", words.join(", "))).args, words);
    let env = &parse("mcp_servers:\n s:\n  env:\n   A: 1.10\n   B:\n   1: off\n").mcp_servers["s"].env;
    assert_eq!(json!(env), json!({"A": "1.10", "B": "", "1": "off"}));
}

#[test]
fn settings_are_read_with_their_variables() {
    let config = parse(
        r#"
approvals: { hold: "${HOLD}", max_pending: "${UNSET:-5}", webhook: "${UNSET:-}" }
limits: { request_bytes: 1.5 MiB, server_message_bytes: 4096, sessions: 10_000 }
audit: { retention: 2w 1d, max_size: 2gb }
security:
  transports: [sse]
  allowed_paths: [./code]
  bridge_networks: [10.0.0.0/8, "::1"]
  allowed_hosts: [Mews.Example:8443]
  allowed_origins: ["HTTPS://App.Example:443/", "vscode-webview://abc"]
plugins:
  gate:
    mode: off
    settings:
      limit: ${UNSET:-5}
      text: "${UNSET:-5}"
      myKey: [no, 007, true, 0.5, ~, "$${LEVEL}"]
"#,
    );
    assert_eq!((config.approvals.hold.as_secs(), config.approvals.max_pending), (120, 5));
    assert_eq!(config.approvals.webhook, None);
    let limits = config.limits;
    assert_eq!((limits.request_bytes, limits.server_message_bytes, limits.sessions), (3 << 19, 4096, 10_000));
    assert_eq!((config.audit.retention, config.audit.max_size), (Duration::from_secs(15 * 86_400), 2_000_000_000));
    let security = config.security;
    assert!(security.allows(Transport::Http) && !security.allows(Transport::Stdio));
    assert_eq!(security.allowed_paths, [Path::new("/etc/mews/code")]);
    assert_eq!(json!(security.bridge_networks), json!(["10.0.0.0/8", "::1/128"]));
    assert_eq!(security.allowed_hosts, ["mews.example:8443"]);
    assert_eq!(security.allowed_origins, ["https://app.example", "vscode-webview://abc"]);
    assert_eq!(config.plugins["gate"].mode, PluginMode::Off);
    let settings = json!({"limit": 5, "text": "5", "myKey": ["no", "007", true, 0.5, null, "${LEVEL}"]});
    assert_eq!(json!(config.plugins["gate"].settings), settings);
}

#[test]
fn an_unset_token_disables_its_agent_alone() {
    let config = parse("agents:\n a:\n  token: x-${UNSET}\n b:\n  token: ${CRM_KEY}\n c:\n d:\n  token: ${MEWS_TOKEN}");
    let tokens: Vec<_> = config.agents.values().map(|agent| agent.token()).collect();
    assert_eq!(tokens, [None, Some("crm-0123456789"), None, Some("agent-0123456789")]);
    assert_eq!(config.warnings, ["the agent a is disabled: its token needs UNSET, which is not set"]);

    let config = parse("agents:\n a:\n  token: $CRM_KEY");
    assert_eq!(config.agents["a"].token(), None);
    assert_eq!(config.warnings, ["the agent a is disabled: write its token as ${CRM_KEY}, with braces"]);
}

#[test]
fn a_fault_is_named_with_its_place_and_without_a_value() {
    let laughs = (1..9).fold("x-0: &a0 [ha]\n".to_owned(), |text, level| {
        text + &format!("x-{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(20))
    });
    for (text, expected) in [
        ("mcp_server:", "1:1 unknown key `mcp_server`; did you mean `mcp_servers`?"),
        ("mcp_servers:\n  s:\n    comand: x", "3:5 mcp_servers.s: unknown key `comand`; did you mean `command`?"),
        ("mcp_servers:\n  s:\n    apiKy: sk-98765", "3:5 mcp_servers.s: unknown key `apiKy`; did you mean `api_key`?"),
        ("mcp_servers:\n  s: {api_key:sk-98765}", "2:7 mcp_servers.s: unknown key `…`"),
        ("audit: {zzz: 1}", "1:9 audit: unknown key `zzz`; the nearest is"),
        ("mcp_servers:\n  s:\n  s:", "3:3 `s` is given twice"),
        ("mcp_servers:\n  s: {api_key: a, apiKey: b}", "2:19 mcp_servers.s: `api_key` is given twice"),
        ("mcp_servers:\n  s: {args: sk-98765}", "2:13 mcp_servers.s.args: expected a list"),
        ("mcp_servers:\n  s: {env: [A=sk-98765]}", "2:12 mcp_servers.s.env: expected keys with values"),
        (
            "mcp_servers:\n  s: {permission: sk-98765}",
            "2:19 mcp_servers.s.permission: expected one of always, ask, never",
        ),
        ("mcp_servers:\n  s: {pin: sk-98765}", "2:12 mcp_servers.s.pin: expected true or false"),
        ("mcp_servers:\n  s:\n    api_key: !sk-98765", "needs quotes"),
        ("mcp_servers:\n  s:\n    api_key: *sk-98765", "3:14 not valid YAML"),
        ("mcp_servers:\n  s:\n    api_key: \"sk-98765", "not valid YAML"),
        ("mcp_servers:\n  s:\n    args: [${A}]", "a ${VARIABLE} needs quotes"),
        ("mcp_servers:\n  s:\n    command:\u{a0}x\n    args: []", "no-break space"),
        ("mcp_servers:\n  my server:", "2:3 mcp_servers: a name is 1 to 64"),
        ("approvals:\n  hold: 45", "2:9 approvals.hold: expected a length of time with its unit"),
        ("approvals:\n  hold: -5s", "expected a length of time"),
        ("approvals:\n  hold: ${UNSET}", "2:9 approvals.hold: the variable UNSET is not set"),
        ("approvals:\n  webhook: sk-98765", "2:12 approvals.webhook: must start with http"),
        ("limits: {depth: 0}", "1:17 limits.depth: must be more than zero"),
        ("limits: {request_bytes: 3 bananas}", "expected a size"),
        ("security: {allowed_hosts: ['https://a.example']}", "item 1 is not a host name"),
        ("security: {allowed_origins: ['*']}", "item 1 is not an origin"),
        ("plugins: {p: {settings: {a: '${MEWS_ADMIN_TOKEN}'}}}", "MEWS_ADMIN_TOKEN is a secret of Mews itself"),
        ("sk-98765", "1:1 expected keys with values"),
        ("audit:\n---\nlimits:", "3:1 a second document"),
        (&laughs, "aliases expand to more than 64 MiB"),
        (&"- ".repeat(100), "nests more than 64 deep"),
    ] {
        let error = Config::parse(text, &variables()).unwrap_err();
        let message = format!("{} {error}", error.position.unwrap());
        assert!(message.contains(expected) && !message.contains("98765"), "{text}\ngave: {message}");
    }
}

#[test]
fn loading_names_the_file_and_starts_paths_from_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mews.yaml");
    assert!(Config::load(&file).unwrap_err().to_string().starts_with(&format!("cannot read {}", file.display())));
    assert_eq!(mews_config::ConfigFile::load(&file, true).unwrap().config, Config::default());

    fs::write(&file, "\n  agnets:").unwrap();
    let expected = format!("{}:2:3: unknown key `agnets`; did you mean `agents`?", file.display());
    assert_eq!(Config::load(&file).unwrap_err().to_string(), expected);

    fs::write(&file, "security: {allowed_paths: [code]}").unwrap();
    assert_eq!(Config::load(&file).unwrap().security.allowed_paths, [folder.path().join("code")]);
}

#[test]
fn the_public_url_is_an_origin_with_a_plain_path() {
    for (written, origin) in [
        ("HTTPS://Mews.Example:443/", Some("https://mews.example")),
        ("${UNSET:-http://mews.example:8080}", Some("http://mews.example:8080")),
        ("https://example.com/tools/mews/", Some("https://example.com/tools/mews")),
        ("${UNSET:-}", None),
    ] {
        assert_eq!(parse(&format!("publicUrl: '{written}'")).public_url.as_deref(), origin);
    }
    for written in
        ["mews.example", "https://mews.example//other.example", "https://me@mews.example", "https://mews.example?a"]
    {
        let error = Config::parse(&format!("public_url: {written}"), &variables()).unwrap_err();
        assert!(error.to_string().contains("public_url"), "{error}");
    }
}

fn docs(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name)
}

#[test]
fn the_published_schema_is_current() {
    let current = format!("{:#}\n", json_schema());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(docs("mews.schema.json"), &current).unwrap();
    }
    let published = fs::read_to_string(docs("mews.schema.json")).unwrap();
    assert!(published == current, "run: UPDATE_SCHEMA=1 cargo test -p mews-config schema");
}

#[test]
fn the_manual_names_every_key_and_its_examples_load() {
    let manual = fs::read_to_string(docs("configuration.md")).unwrap();
    for example in manual.split("```yaml").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        for server in parse(example).mcp_servers.values() {
            server.resolve(&variables()).unwrap();
        }
    }
    let schema = json_schema();
    let sections = schema["definitions"].as_object().unwrap().values();
    let keys = sections
        .filter_map(|section| section.get("properties").and_then(Value::as_object))
        .flat_map(|keys| keys.keys());
    for key in keys.filter(|key| **key == key.to_lowercase()) {
        assert!(
            [format!("`{key}`"), format!(".{key}`"), format!("`{key}.")].iter().any(|form| manual.contains(form)),
            "{key}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_in_json_arrives_unchanged(text in "[ -~\\t\\né€😀]{0,24}") {
        let config = parse(&json!({"mcp_servers": {"s": {"args": [text]}}}).to_string());
        prop_assert_eq!(&config.mcp_servers["s"].args, &[text]);
    }

    #[test]
    fn a_damaged_file_loads_or_names_a_place(at in 0..FILE.len(), cut in 0..4usize, junk in "[ -~\\né]{0,3}") {
        let text = [&FILE[..at], &junk, &FILE[(at + cut).min(FILE.len())..]].concat();
        if let Err(error) = Config::parse(&text, &variables()) {
            prop_assert!(error.position.is_some(), "{error}");
        }
    }
}
