use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::{Value, json};

use super::{CURSOR, client_files, entry, read, sample, token_in, write_servers};
use crate::cli::{assert_has, cli, command, fails, prints};
use crate::harness::{Client, MODERN, Mews, Rest, assert_like, run, text_of};

async fn agent_names(mews: &Mews) -> Vec<Value> {
    mews.operator().rows("/api/v1/agents", "agents").await.into_iter().map(|mut agent| agent["name"].take()).collect()
}

async fn is_admitted(mews: &Mews, token: &str) -> bool {
    Rest::new(&mews.url, Some(token)).get("/api/v1/mcp/tools/list").await.status == 200
}

#[tokio::test]
async fn twelve_servers_in_three_editors_are_behind_mews_in_two_commands() {
    let mews = Mews::start(json!({})).await;
    let files = [CURSOR, "home/.claude.json", "home/.codeium/windsurf/mcp_config.json"];
    for (editor, file) in files.iter().enumerate() {
        // Each shares one with the next.
        let names = (0..5).map(|number| format!("s{}", (editor * 4 + number) % 12));
        let servers = names.map(|name| (name.clone(), entry(&["--only", "echo", "--instructions", &name], json!({}))));
        write_servers(&mews, file, servers.collect());
    }
    cli(&mews, "import --yes").await.success();
    prints(&mews, "connect --yes", "Switched off there: s8, s9, s10, s11, s0").await;

    mews.all_connected().await;
    for (editor, file) in files.into_iter().enumerate() {
        let text = read(&mews, file);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["mcpServers"].as_object().unwrap().len(), 1);
        let client = Client::new(&format!("{}/mcp", mews.url), MODERN).token(token_in(&text));
        let client = client.header("x-mews-project", &mews.folder("shop")).connect().await;
        assert_eq!(client.tool_names().await.iter().filter(|name| name.starts_with("mcp_s")).count(), 5);
        let shared = format!("mcp_s{}_echo", editor * 4);
        assert_eq!(text_of(&client.call(&shared, json!({"text": "hello"})).await), "hello");
    }
}

#[tokio::test]
async fn connect_then_disconnect_leaves_each_file_byte_for_byte_as_it_was() {
    let mut mews = Mews::start(json!({})).await;
    for (id, file) in client_files() {
        let real = mews.write(&format!("dotfiles/{id}"), sample(id));
        std::fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
        mews.folder(file.rsplit_once('/').unwrap().0);
        std::os::unix::fs::symlink(real, mews.path(&file)).unwrap();
    }
    let is_kept = |mews: &Mews, file: &str| {
        mews.path(file).is_symlink() && mews.path(file).metadata().unwrap().mode() & 0o777 == 0o640
    };
    run(command(&mews, "import --yes").env("DOCS_KEY", "k")).await.success();
    prints(&mews, "connect --yes --all-entries", "Not working in Mews yet: files, docs.").await;

    let mut tokens = Vec::new();
    for (id, file) in client_files() {
        let text = read(&mews, &file);
        assert!(
            is_kept(&mews, &file) && text.starts_with('\u{feff}') && !text.replace("\r\n", "").contains('\n'),
            "{text}"
        );
        assert!(!mews.path(&format!("{file}.mews-backup")).exists());
        assert!(is_admitted(&mews, token_in(&text)).await);
        assert_eq!(mews.operator().get(&format!("/api/v1/agents/{id}")).await.expect(200)["agent"]["attended"], true);
        tokens.push(token_in(&text).to_owned());
    }
    for client in mews.operator().rows("/api/v1/clients", "clients").await {
        assert_like(
            &client,
            json!({"connected": true, "imported": [], "others": [], "switchedOff": {"$contains": "files"}}),
        );
    }

    mews.restart().await;
    cli(&mews, "disconnect --yes").await.success();
    for ((id, file), token) in client_files().into_iter().zip(tokens) {
        assert_eq!(read(&mews, &file), sample(id));
        assert!(is_kept(&mews, &file));
        assert!(!is_admitted(&mews, &token).await);
    }
    assert_eq!(agent_names(&mews).await, ["test"]);
}

#[tokio::test]
async fn connecting_again_renews_the_token_and_keeps_the_persons_edits() {
    let mews = Mews::start(json!({"agents": {"cursor": {}}})).await;
    let filtered = entry(&[], json!({"includeTools": ["echo", "read"], "disabledTools": ["read"]}));
    write_servers(&mews, CURSOR, json!({"fx": filtered, "memory": {"command": "mcp-server-memory"}}));
    let original = read(&mews, CURSOR);
    cli(&mews, "import --yes").await.success();

    // With nobody to ask, nothing is switched off.
    let said = cli(&mews, "connect cursor").await;
    assert_has(said.success(), "as the agent cursor-2");
    assert_has(said.success(), "Imported, but still on there: fx");
    assert_has(said.success(), "so left on there: memory");
    let first = read(&mews, CURSOR);
    let edit = |text: &str| text.replacen('{', "{ // mine", 1);
    mews.write(CURSOR, edit(&first));

    prints(&mews, "connect Cursor --yes", "Switched off there: fx").await;
    prints(&mews, "connect cursor --keep-entries", "Switched off there: fx").await;
    let last = read(&mews, CURSOR);
    assert!(!is_admitted(&mews, token_in(&first)).await);
    let client = Client::new(&format!("{}/mcp", mews.url), MODERN).token(token_in(&last)).connect().await;
    assert_eq!(
        Vec::from_iter(client.tool_names().await.iter().filter(|name| name.starts_with("mcp_"))),
        ["mcp_fx_echo"]
    );

    mews.write(CURSOR, format!("{last}// later\n"));
    prints(&mews, "disconnect cursor", "On again there: fx").await;
    assert_eq!(read(&mews, CURSOR), edit(&original) + "// later\n");
    assert_eq!(agent_names(&mews).await, ["cursor"]);
    fails(&mews, "disconnect cursor", "nothing to undo").await;
}

#[tokio::test]
async fn an_entry_stays_on_until_its_server_works_in_mews() {
    let mews = Mews::start(json!({})).await;
    let (late, down) = (json!({"command": mews.path("late")}), json!({"url": "http://127.0.0.1:1/mcp"}));
    write_servers(&mews, CURSOR, json!({"fx": entry(&[], json!({})), "late": late, "down": down}));
    cli(&mews, "import --yes").await.success();
    let entries = || serde_json::from_str::<Value>(&read(&mews, CURSOR)).unwrap()["mcpServers"].take();

    let said = cli(&mews, "connect cursor --yes").await;
    assert_has(said.success(), "Switched off there: fx\n");
    assert_has(said.success(), "Not working in Mews yet, so left on there: late, down. `mews list` says why.");
    assert_like(&entries(), json!({"fx": null, "late": late, "down": down}));

    mews.operator().put("/api/v1/mcp/servers/late", entry(&[], json!({}))).await.expect(200);
    mews.server_is("late", "connected").await;
    prints(&mews, "connect cursor --yes", "Switched off there: fx, late\n").await;
    assert_like(&entries(), json!({"late": null, "down": down}));
}

#[tokio::test]
async fn an_entry_that_the_person_switches_on_again_counts_as_on() {
    let mews = Mews::start(json!({})).await;
    let file = "home/.config/opencode/opencode.json";
    mews.write(file, json!({"mcp": {"fx": {"command": ["missing"]}}}).to_string());
    cli(&mews, "import --yes").await.success();
    cli(&mews, "connect opencode --all-entries").await.success();
    mews.write(file, read(&mews, file).replace(r#""mews":"#, r#""fx": {"command": ["missing"]}, "mews":"#));
    prints(&mews, "connect opencode", "so left on there: fx").await;
}

#[tokio::test]
async fn a_file_that_cannot_be_read_or_written_is_left_alone() {
    let mews = Mews::start(json!({})).await;
    mews.write(CURSOR, "{\"mcpServers\": {");
    fails(&mews, "connect cursor", "not valid JSON at line 1").await;
    std::fs::set_permissions(mews.write("home/.claude.json", "{}"), Permissions::from_mode(0o444)).unwrap();
    fails(&mews, "connect claude-code", "read-only").await;
    assert_eq!([read(&mews, CURSOR), read(&mews, "home/.claude.json")], ["{\"mcpServers\": {", "{}"]);
    assert_eq!(agent_names(&mews).await, ["test"]);
    fails(&mews, "disconnect", "no client is connected").await;

    mews.write(CURSOR, "{}");
    cli(&mews, "connect cursor").await.success();
    let connected = read(&mews, CURSOR);
    mews.write(CURSOR, format!("{connected}}}"));
    fails(&mews, "disconnect cursor", "was not changed").await;
    mews.write(CURSOR, connected);
    cli(&mews, "disconnect cursor").await.success();
    assert_eq!(read(&mews, CURSOR), "{}");
    assert_eq!(
        mews.operator().post("/api/v1/clients/emacs/connect", json!({})).await.expect(404)["code"],
        "client_not_found"
    );
}

#[tokio::test]
async fn a_file_that_connect_made_goes_again_with_its_folders() {
    let mews = Mews::start(json!({})).await;
    fails(&mews, "connect --yes", "no client was found").await;
    let elsewhere = async |words| run(command(&mews, words).env("CODEX_HOME", mews.path("other/codex"))).await.json();
    assert_like(&elsewhere("connect codex --json").await["results"], json!([{"exposed": false}]));
    assert_has(&read(&mews, "other/codex/config.toml"), "[mcp_servers.mews]");
    elsewhere("disconnect codex --json").await;
    assert!(!mews.path("other").exists());
}

#[tokio::test]
async fn each_client_has_snippets_to_paste() {
    let mews = Mews::start(json!({})).await;
    let answer = mews.operator().get("/api/v1/clients/snippets?url=https://mews.example/").await.expect(200);
    let snippets = answer["snippets"].as_array().unwrap();
    assert_eq!((snippets.len(), snippets.iter().filter(|one| one["preferred"] == true).count()), (19, 10));
    for snippet in snippets {
        assert_like(
            &snippet["text"],
            json!({"$all": [{"$contains": answer["placeholder"]}, {"$contains": "https://mews.example"}]}),
        );
    }
    let printed = cli(&mews, "connect cursor --print").await.json();
    assert_like(&printed["mcpServers"]["mews"], json!({"url": format!("{}/mcp", mews.url)}));
}

#[tokio::test]
async fn a_connected_client_gets_round_no_later_restriction() {
    let mews = Mews::start(json!({})).await;
    write_servers(&mews, CURSOR, json!({"fx": entry(&[], json!({"includeTools": ["echo"]}))}));
    cli(&mews, "import --yes --level client").await.success();
    mews.all_connected().await;
    prints(&mews, "connect cursor --yes", "Switched off there: fx").await;
    let change = async |keys| mews.operator().put("/api/v1/mcp/servers/fx", keys).await.expect(200);

    change(json!({"permission": "never"})).await;
    let token = token_in(&read(&mews, CURSOR)).to_owned();
    let client = Client::new(&format!("{}/mcp", mews.url), MODERN).token(&token).connect().await;
    assert!(!client.tool_names().await.iter().any(|name| name.starts_with("mcp_")));

    change(json!({"enabled": false})).await;
    prints(&mews, "connect cursor --yes", "Switched off there: fx").await;
    assert!(!read(&mews, CURSOR).contains("includeTools"));
}
