//! What `connect` makes of a client's rules, and what it says beforehand.

use serde_json::{Value, json};

use super::{CURSOR, entry, read, token_in, write_servers};
use crate::cli::{assert_has, cli, command, fails, prints};
use crate::harness::{AGENT, Client, MODERN, Mews, Remote, Rest, assert_like, outcome_of, run, until};
use crate::sign_in::{Site, landing};

const CLAUDE: &str = "home/.claude.json";
const SETTINGS: &str = "home/.claude/settings.json";

fn small(label: &str, more: Value) -> Value {
    entry(&["--only", "echo,count,stats", "--instructions", label], more)
}

fn tree(mews: &Mews, file: &str) -> Value {
    serde_json::from_str(&read(mews, file)).unwrap()
}

async fn permissions(mews: &Mews, agent: &str) -> Value {
    mews.operator().get(&format!("/api/v1/agents/{agent}")).await.expect(200)["agent"]["permissions"].take()
}

/// With the token in `file`, in the project `shop`.
async fn client_of(mews: &Mews, file: &str) -> Client {
    let client = Client::new(&format!("{}/mcp", mews.url), MODERN).token(token_in(&read(mews, file)));
    client.header("x-mews-project", &mews.folder("shop")).connect().await
}

async fn tools_of(mews: &Mews, file: &str) -> Vec<String> {
    let mut names = client_of(mews, file).await.tool_names().await;
    names.retain(|name| name.starts_with("mcp_"));
    names.sort();
    names
}

async fn move_in(mews: &Mews) -> String {
    cli(mews, "import --yes").await.success();
    cli(mews, "connect --yes").await.success().to_owned()
}

#[tokio::test]
async fn only_the_client_asks_about_what_it_had_and_a_later_server_still_asks() {
    let mews = Mews::start(json!({"approvals": {"hold": "0s"}})).await;
    write_servers(&mews, CLAUDE, json!({"db": small("db", json!({}))}));
    mews.write(SETTINGS, r#"{"permissions": {"allow": ["mcp__db", "mcp__*"], "deny": ["mcp__db__count"]}}"#);
    move_in(&mews).await;
    assert_eq!(permissions(&mews, "claude-code").await, json!({"mcp_db_count": "never", "mcp_db_*": "always"}));
    assert_eq!(tree(&mews, SETTINGS)["permissions"]["allow"], json!(["mcp__db", "mcp__*", "mcp__mews__mcp_db_*"]));
    assert_eq!(tools_of(&mews, CLAUDE).await, ["mcp_db_echo", "mcp_db_stats"]);

    let later = small("live", json!({"name": "db_live"}));
    mews.operator().post("/api/v1/mcp/servers", later).await.expect(201);
    mews.server_is("db_live", "connected").await;
    let client = client_of(&mews, CLAUDE).await;
    assert_eq!(outcome_of(&client.call("mcp_db_echo", json!({})).await), "ran");
    assert_eq!(outcome_of(&client.call("mcp_db_live_echo", json!({})).await), "waiting_approval");
    let others = mews.operator().get(&format!("/api/v1/agents/{AGENT}/tools")).await.expect(200)["tools"].take();
    assert_eq!(
        others.as_array().unwrap().iter().find(|tool| tool["id"] == "mcp_db_echo").unwrap()["permission"],
        "ask"
    );

    // The denial outlasts its rule, and what the person takes back stays so.
    mews.write(SETTINGS, "{}");
    prints(&mews, "connect claude-code --ask --yes", "Mews asks too, as the server’s permission says: db").await;
    assert_eq!(permissions(&mews, "claude-code").await, json!({"mcp_db_count": "never"}));
    cli(&mews, "connect claude-code --yes").await.success();
    mews.operator().put("/api/v1/agents/claude-code", json!({"permissions": {"mcp_db_*": null}})).await.expect(200);
    cli(&mews, "connect claude-code --yes").await.success();
    assert_eq!(permissions(&mews, "claude-code").await, json!({"mcp_db_count": "never"}));
}

#[tokio::test]
async fn a_wildcard_does_not_spread_to_a_server_whose_name_begins_alike() {
    let mews = Mews::start(json!({})).await;
    write_servers(
        &mews,
        CLAUDE,
        json!({"db": entry(&["--only", "echo"], json!({})), "db_live": small("live", json!({}))}),
    );
    mews.write(SETTINGS, r#"{"permissions": {"allow": ["mcp__db__*"]}}"#);
    move_in(&mews).await;
    assert_eq!(tree(&mews, SETTINGS)["permissions"]["allow"], json!(["mcp__db__*", "mcp__mews__mcp_db_echo"]));
}

#[tokio::test]
async fn the_preview_names_what_cannot_be_carried_and_that_stays_in_the_client() {
    let mews = Mews::start(json!({})).await;
    write_servers(&mews, CLAUDE, json!({"db": small("db", json!({})), "notes": small("notes", json!({}))}));
    let hook = json!({"PreToolUse": [{"matcher": "mcp__db__.*", "hooks": [{"type": "command", "command": "guard"}]}]});
    mews.write(
        SETTINGS,
        json!({"hooks": hook, "permissions": {"ask": ["mcp__notes"], "deny": ["mcp__notes__count"]}}).to_string(),
    );
    cli(&mews, "import --yes").await.success();
    let original = [read(&mews, CLAUDE), read(&mews, SETTINGS)];

    let (preview, settings) = (cli(&mews, "connect --dry-run").await, mews.path(SETTINGS).display().to_string());
    assert_has(
        preview.success(),
        "Claude Code:\n  These go through Mews, so their tools get new names such as mcp_SERVER_TOOL: notes\n",
    );
    assert_has(preview.success(), "These tools stay denied, now by Mews: notes: count\n");
    assert_has(preview.success(), &format!("Rules for the new names are added to: {settings}\n"));
    assert_has(preview.success(), &format!("db stays in the client, outside Mews: `mcp__db__.*` in {settings} cannot"));
    assert_eq!([read(&mews, CLAUDE), read(&mews, SETTINGS)], original);

    prints(&mews, "connect --yes --all-entries", "Switched off there: notes\n").await;
    assert!(tree(&mews, CLAUDE)["mcpServers"]["db"].is_object());
    assert_eq!(tools_of(&mews, CLAUDE).await, ["mcp_notes_echo", "mcp_notes_stats"]);

    mews.write(SETTINGS, read(&mews, SETTINGS).replace("mcp__db__.*", "mcp__mews__mcp_db_.*"));
    prints(&mews, "connect --yes", "Switched off there: db, notes\n").await;
    assert_eq!(tools_of(&mews, CLAUDE).await.len(), 5);
}

#[tokio::test]
async fn rules_that_cannot_be_read_keep_the_entries_in_the_client() {
    let mews = Mews::start(json!({})).await;
    write_servers(&mews, CLAUDE, json!({"db": small("db", json!({}))}));
    mews.write(SETTINGS, r#"{"permissions": {"deny": ["mcp__db__count"]"#);
    assert_has(&move_in(&mews).await, "may hold rules for it, and cannot be read");
    assert!(tree(&mews, CLAUDE)["mcpServers"]["db"].is_object() && tools_of(&mews, CLAUDE).await.is_empty());
}

#[tokio::test]
async fn the_rules_of_the_clients_that_no_test_runs_follow_the_new_names() {
    let mews = Mews::start(json!({})).await;
    let (db, shop) = (json!({"db": small("db", json!({}))}), mews.folder("shop"));
    let approval = |server, tool| json!({"kind": "mcp", "serverName": server, "toolName": tool});
    let approvals = |all| json!({"locations": {&shop: {"tool_approvals": all}}});
    let zed = |tools| json!({"tool_permissions": {"tools": tools}});
    let (allow, deny) = (json!({"default": "allow"}), json!({"default": "deny"}));
    // Each file, and what it then holds.
    let files = [
        (CURSOR, json!({"mcpServers": db}), json!({})),
        (
            "home/.cursor/permissions.json",
            json!({"mcpAllowlist": ["DB:*"]}),
            json!({"mcpAllowlist": ["DB:*", "mews:mcp_db_*"]}),
        ),
        ("home/.cursor/cli-config.json", json!({"permissions": {"deny": ["Mcp(*:count)"]}}), json!({})),
        (
            "home/.config/devin/mcp_config.json",
            json!({"mcpServers": db}),
            json!({"mcpServers": {"db": null, "mews": {"args": ["stdio"]}}}),
        ),
        (
            "home/.config/devin/config.json",
            json!({"permissions": {"ask": ["mcp__db__echo"], "deny": ["mcp__db__count"]}}),
            json!({"permissions": {"ask": ["mcp__db__echo", "mcp__mews__mcp_db_echo"]}}),
        ),
        (
            "home/.config/zed/settings.json",
            json!({"context_servers": db, "agent": zed(json!({"mcp:db:echo": allow, "mcp:db:count": deny}))}),
            json!({"agent": zed(json!({"mcp:mews:mcp_db_echo": allow}))}),
        ),
        (
            "pilot/mcp-config.json",
            json!({"mcpServers": {"db": small("db", json!({"tools": ["echo", "stats"], "timeout": 900_000}))}}),
            json!({"mcpServers": {"db": null, "mews": {"tools": ["*"], "timeout": 900_000}}}),
        ),
        (
            "pilot/permissions-config.json",
            approvals(json!([approval("db", "echo")])),
            approvals(json!([approval("db", "echo"), approval("mews", "mcp_db_echo")])),
        ),
    ];
    files.iter().for_each(|(file, text, _)| drop(mews.write(file, text.to_string())));
    let with_pilot = async |words| {
        run(command(&mews, words).env("COPILOT_HOME", mews.path("pilot"))).await.success();
    };
    with_pilot("import --yes").await;
    with_pilot("connect --yes").await;
    files.iter().for_each(|(file, _, expected)| assert_like(&tree(&mews, file), expected.clone()));
    for index in [0, 3, 5, 6] {
        assert_eq!(tools_of(&mews, files[index].0).await, ["mcp_db_echo", "mcp_db_stats"], "{}", files[index].0);
    }
    with_pilot("disconnect --yes").await;
    files.iter().for_each(|(file, text, _)| assert_eq!(read(&mews, file), text.to_string()));
}

#[tokio::test]
async fn geminis_trust_and_codexs_timeouts_go_to_the_entry_for_mews() {
    let mews = Mews::start(json!({})).await;
    let db = entry(&["--only", "echo"], json!({"trust": true}));
    write_servers(&mews, "home/.gemini/settings.json", json!({"db": db}));
    let codex = format!(
        "[mcp_servers.db]\ncommand = {}\nargs = {}\ntool_timeout_sec = 1_800.0\nrequired = true\n",
        db["command"], db["args"]
    );
    mews.write("home/.codex/config.toml", codex);
    move_in(&mews).await;
    assert_has(&read(&mews, "home/.codex/config.toml"), "tool_timeout_sec = 1800\n");
    mews.write("home/.codex/config.toml", read(&mews, "home/.codex/config.toml").replace("= 1800", "= 3600"));
    cli(&mews, "connect codex --yes").await.success();
    assert_has(&read(&mews, "home/.codex/config.toml"), "tool_timeout_sec = 3600\n");
    let codex = read(&mews, "home/.codex/config.toml");
    let ours = codex.split("\n[").find(|table| table.contains("mcp_servers.mews]")).unwrap();
    assert_has(ours, "required = true\n");
    assert!(!read(&mews, "home/.gemini/settings.json").contains("trust"));
    let policy = "home/.gemini/policies/mews.toml";
    assert_has(&read(&mews, policy), "decision = \"allow\"\npriority = 200\n");
    assert_has(&read(&mews, policy), "toolName = \"mcp_mews_mcp_db_echo\"\n");

    mews.write(policy, format!("# Mine.\n{}", read(&mews, policy)));
    cli(&mews, "disconnect --yes").await.success();
    assert_eq!(read(&mews, policy), "# Mine.\n");
}

#[tokio::test]
async fn what_codex_has_saved_on_the_entry_for_mews_outlasts_a_second_connect() {
    let (mews, file, db) = (Mews::start(json!({})).await, "home/.codex/config.toml", small("db", json!({})));
    let (command, args) = (&db["command"], &db["args"]);
    let original =
        format!("[mcp_servers.db]\ncommand = {command}\nargs = {args}\ntools.echo.approval_mode = 'approve'\n");
    mews.write(file, &original);
    move_in(&mews).await;
    let saved = "\n[mcp_servers.mews.tools.mcp_db_stats]\napproval_mode = 'prompt'\n";
    mews.write(file, read(&mews, file) + saved);
    cli(&mews, "connect --yes").await.success();
    assert_has(
        &read(&mews, file),
        r#"mcp_db_echo = { approval_mode = "approve" }, mcp_db_stats = { approval_mode = "prompt" }"#,
    );
    cli(&mews, "disconnect --yes").await.success();
    assert_eq!(read(&mews, file), original);
}

#[tokio::test]
async fn an_exception_to_a_denial_survives_it() {
    let mews = Mews::start(json!({})).await;
    let (file, db) = ("home/.config/opencode/opencode.json", small("db", json!({})));
    let words = Value::from_iter([&db["command"]].into_iter().chain(db["args"].as_array().unwrap()).cloned());
    let agent = json!({"review": {"permission": {"db_stats": "allow", "*": "ask"}}});
    let rules = json!({"db_*": "deny", "db_echo": "allow"});
    mews.write(file, json!({"mcp": {"db": {"command": words}}, "permission": rules}).to_string());
    move_in(&mews).await;
    assert_eq!(tools_of(&mews, file).await, ["mcp_db_echo"]);

    cli(&mews, "disconnect --yes").await.success();
    mews.write(file, json!({"mcp": {"db": {"command": words}}, "permission": rules, "agent": agent}).to_string());
    cli(&mews, "connect --yes").await.success();
    assert_eq!(tools_of(&mews, file).await.len(), 3);
    assert_has(&tree(&mews, file)["permission"].to_string(), r#""mews_mcp_db_*":"deny","mews_mcp_db_echo":"allow"}"#);
    assert_has(&tree(&mews, file)["agent"].to_string(), r#""mews_mcp_db_stats":"allow","mews_mcp_db_*":"ask"}"#);
}

#[tokio::test]
async fn a_server_that_lists_openly_stays_in_the_client_until_mews_has_signed_in() {
    let (mews, site) = (Mews::start(json!({})).await, Site(Remote::protected(&[]).await));
    let origin = site.0.url.trim_end_matches("/mcp");
    Rest::new(origin, None).post("/control", json!({"listsOpenly": true})).await.expect(200);
    let open = Remote::fixture(&["--transport", "http"]).await;
    write_servers(
        &mews,
        CURSOR,
        json!({"crm": {"url": site.0.url, "auth": {"scopes": ["read"]}}, "open": {"url": open.url}}),
    );
    let said = move_in(&mews).await;
    mews.server_is("crm", "connected").await;
    assert_has(&said, "crm stays in the client until Mews can call it. Run `mews login crm`");
    assert_has(&said, "Switched off there: open\n");

    let started = mews.operator().post("/api/v1/mcp/servers/crm/oauth/start", json!({})).await.expect(200);
    landing(&site.agree(&started["url"].as_str().unwrap().parse().unwrap(), "ada").await).await;
    mews.server_is("crm", "connected").await;
    prints(&mews, "connect --yes", "Switched off there: crm, open\n").await;
}

#[tokio::test]
async fn a_projects_entry_that_was_rejected_arrives_switched_off() {
    let mews = Mews::start(json!({})).await;
    let (shop, names) = (mews.folder("shop"), ["good", "here", "there"]);
    write_servers(&mews, "shop/.mcp.json", names.map(|name| (name, small(name, json!({})))).into_iter().collect());
    mews.write("shop/.claude/settings.local.json", r#"{"disabledMcpjsonServers": ["here"]}"#);
    mews.write(CLAUDE, json!({"projects": {&shop: {"disabledMcpjsonServers": ["there"]}}}).to_string());
    cli(&mews, &format!("import --yes --project {shop}")).await.success();
    cli(&mews, "connect --yes").await.success();
    assert_eq!(tools_of(&mews, CLAUDE).await, ["mcp_good_count", "mcp_good_echo", "mcp_good_stats"]);
}

#[tokio::test]
async fn an_entry_whose_key_has_changed_does_not_bring_its_earlier_server() {
    let mews = Mews::start(json!({})).await;
    let with_key = |key: &str| json!({"db": small("db", json!({"env": {"API_KEY": key}}))});
    write_servers(&mews, CLAUDE, with_key("first-key-0123456789"));
    mews.write(SETTINGS, r#"{"permissions": {"deny": ["mcp__db__count"]}}"#);
    cli(&mews, "import --yes").await.success();
    write_servers(&mews, CLAUDE, with_key("other-key-0123456789"));
    assert_has(&move_in(&mews).await, "so it gets only the new ones: db\n");
    assert_eq!(tools_of(&mews, CLAUDE).await, ["mcp_db-claude-code_echo", "mcp_db-claude-code_stats"]);
}

#[tokio::test]
async fn a_rename_leaves_no_rule_of_a_client_behind() {
    let mews = Mews::start(json!({})).await;
    write_servers(&mews, CLAUDE, json!({"db": small("db", json!({}))}));
    mews.write(SETTINGS, r#"{"permissions": {"ask": ["mcp__db__count"]}}"#);
    move_in(&mews).await;
    for change in ["--rename data", "--set alias=data", "--set prefix=false"] {
        fails(&mews, &format!("edit db {change}"), "settings.json. Keep their names with `alias: db`").await;
    }
    cli(&mews, "edit db --rename data --set alias=db").await.success();
    assert_eq!(tools_of(&mews, CLAUDE).await, ["mcp_db_count", "mcp_db_echo", "mcp_db_stats"]);

    cli(&mews, "remove data --yes").await.success();
    prints(&mews, "connect --dry-run", "`mews disconnect` brings them back: db\n").await;
}

#[tokio::test]
async fn a_tool_that_comes_later_does_not_join_an_entrys_list() {
    let mews = Mews::start(json!({"approvals": {"hold": "0s"}})).await;
    write_servers(&mews, CURSOR, json!({"db": entry(&[], json!({"includeTools": ["change_list"]}))}));
    cli(&mews, "import --yes --level client").await.success();
    cli(&mews, "connect --yes").await.success();
    let client = client_of(&mews, CURSOR).await;
    assert_eq!(outcome_of(&client.call("mcp_db_change_list", json!({"name": "later"})).await), "ran");
    until("the new tool", async || client.tool_names().await.contains(&"mcp_db_later".into())).await;
    assert_eq!(outcome_of(&client.call("mcp_db_later", json!({})).await), "waiting_approval");
}

#[tokio::test]
async fn a_client_that_is_locked_out_or_declared_in_the_file_is_told_so() {
    let mews = Mews::start(json!({"agents": {"mine": {"token": "a-token-0123456789", "client": "cursor"}}})).await;
    write_servers(&mews, CLAUDE, json!({}));
    fails(&mews, "connect cursor --yes", "declares the agent mine for this client").await;
    assert!(!mews.path(CURSOR).exists());

    let is_locked_out = async || cli(&mews, "connect --list").await.success().contains("locked out");
    for (command, expected) in
        [("connect claude-code", false), ("agent token claude-code", true), ("connect claude-code", false)]
    {
        cli(&mews, &format!("{command} --yes")).await.success();
        assert_eq!(is_locked_out().await, expected, "{command}");
        assert_eq!(cli(&mews, "doctor").await.stdout.contains("FAIL  client claude-code"), expected, "{command}");
    }
}

#[tokio::test]
async fn a_key_is_taken_from_an_entry_that_is_off_and_named_in_a_urls_path() {
    const KEY: &str = "k3y0123456789abcdefghij";
    let mews = Mews::start(json!({})).await;
    let off = small("db", json!({"disabled": true, "env": {"API_KEY": "key-of-the-entry-that-is-off"}}));
    write_servers(&mews, CURSOR, json!({"db": off, "far": {"url": format!("http://127.0.0.1:1/s/{KEY}/mcp")}}));
    let original = read(&mews, CURSOR);
    assert_has(&move_in(&mews).await, "mcp.json still holds a key of far.");
    cli(&mews, "connect --yes").await.success();
    assert!(!read(&mews, CURSOR).contains("key-of-the-entry"));
    cli(&mews, "disconnect --yes").await.success();
    assert_eq!(read(&mews, CURSOR), original);
}
