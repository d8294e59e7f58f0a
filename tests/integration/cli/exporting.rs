//! `mews export`.

use super::*;
use crate::harness::{Remote, assert_like, repository, token_of, until};

/// It holds a `$` and a `${…}` that are no variable.
const TEXT: &str = "$5 ${HOME} $${x} it's";
const SECRETS: [(&str, &str); 7] = [
    ("MEWS_SHOP_API_KEY", "hunter-${1}"),
    ("MEWS_SHOP_DB_SECRET", "hunter2"),
    ("MEWS_SHOP_ARGS_SECRET", "hunter3"),
    ("MEWS_CRM_API_KEY", "hunter4"),
    ("MEWS_GUARD_SALT_SECRET", "20270104"),
    ("MEWS_APPROVALS_WEBHOOK_SECRET", "http://127.0.0.1:9/hunter6"),
    ("MEWS_AGENTS_CODER_TOKEN", "hunter7-0123456789abcdef"),
];

fn policy() -> String {
    repository("tests/components/test-policy.wasm").display().to_string()
}

/// With something of each kind in the database and in the config file.
async fn lived_in(remote: &Remote) -> Mews {
    let mut mews = Mews::default();
    mews.configure(json!({
        "mcp_servers": { "filed": allowed(fixture(&[]), json!({ "env": { "API_KEY": "${FILED}" }, "prefix": false })) },
        "agents": { "test": { "attended": true }, "turns": { "token": null }, "off": { "token": "" } },
        "plugins": { "time": { "settings": { "zone": "${ZONE}" } } },
        "approvals": { "webhook": SECRETS[5].1, "hold": "${HOLD:-1s}" },
    }));
    mews.env("FILED", "hunter8").env("ZONE", "Europe/Paris").launch().await;
    let (operator, literal) = (mews.operator(), mews_config::literal);
    let env =
        json!({ "API_KEY": literal(SECRETS[0].1), "DB": "pg://me:hunter2@db/x", "TEXT": literal(TEXT), "N": "007" });
    let shop =
        json!({ "name": "shop", "env": env, "projects": [mews.folder("home")], "clients": ["codex"], "alias": "db" });
    for server in [
        allowed(fixture(&["--token", "hunter3"]), shop),
        json!({ "name": "crm", "url": remote.url, "api_key": "hunter4", "headers": { "X-Team": "sales" }, "mask": true }),
        allowed(fixture(&[]), json!({ "name": "resting", "limits": { "concurrent": 2 } })),
    ] {
        operator.post("/api/v1/mcp/servers", server).await.expect(201);
    }
    let permissions = json!({ "mcp_crm_*": "ask", "mcp_crm_count": "ask", "mcp_crm_s*": "never" });
    let coder = json!({ "name": "coder", "token": SECRETS[6].1, "client": "codex", "attended": true,
        "tools": ["mcp_*", "memory_*", TEXT], "permissions": permissions });
    operator.post("/api/v1/agents", coder).await.expect(201);
    mews.all_connected().await;
    for words in [
        "coder mcp_crm_echo always",
        "coder mcp_crm_count always",
        "coder mcp_shop_fail never",
        "coder mcp_resting_echo never",
        "coder memory_save always",
        "test echo never",
    ] {
        cli(&mews, &format!("agent permit {words}")).await.success();
    }
    cli(&mews, "edit resting --set enabled=false").await.success();
    mews.cli(&["plugin", "add", &policy(), "--name", "guard", "--yes"]).await.success();
    let settings = json!({ "salt": SECRETS[4].1, "key": "12", "rules": [{ "when": TEXT, "then": "deny" }] });
    operator.put("/api/v1/plugins/guard", json!({ "settings": settings })).await.expect(200);
    operator.put("/api/v1/plugins/tool-screen", json!({ "mode": "monitor" })).await.expect(200);
    mews
}

/// What a Mews does, wherever that is declared.
async fn behaviour(mews: &Mews, project: &std::path::Path) -> Value {
    let operator = mews.operator();
    let only = |rows: Vec<Value>, keys: &str| {
        Vec::from_iter(rows.iter().map(|row| Vec::from_iter(keys.split(' ').map(|key| row[key].clone()))))
    };
    let mut tools = Vec::new();
    for agent in ["test", "coder"] {
        let rows = operator.rows(&format!("/api/v1/agents/{agent}/tools"), "tools").await;
        tools.push(only(rows, "id permission inScope listed"));
    }
    let mut process = run(command(mews, "call mcp_shop_process --agent coder").current_dir(project)).await.json();
    json!({
        "servers": only(mews.servers().await, "name status permission enabled mask prefix limits projects clients alias"),
        "agents": only(operator.rows("/api/v1/agents", "agents").await, "name attended enabled client tools"),
        "plugins": only(operator.rows("/api/v1/plugins", "plugins").await, "name mode settings error"),
        "tools": tools,
        "argv": process["argv"].take(),
        "env": Vec::from_iter(["API_KEY", "DB", "TEXT", "N"].map(|name| process["env"][name].take())),
    })
}

#[tokio::test]
async fn an_export_gives_an_empty_mews_the_same_servers_agents_and_rules() {
    let remote = Remote::fixture(&["--token", "hunter4"]).await;
    let old = lived_in(&remote).await;
    let exported = cli(&old, "export").await;
    let (file, as_json) = (exported.success(), cli(&old, "export --json").await);
    for secret in ["hunter", SECRETS[4].1, &token_of("test")] {
        assert!(!format!("{exported:?}{as_json:?}").contains(secret), "{file}");
    }
    assert_has(&exported.stderr, "the plugin guard: `mews plugin add`");

    let mut new = Mews::default();
    new.configure_text(file);
    let test_token = token_of("test");
    let variables: Vec<_> = SECRETS.into_iter().chain([("MEWS_AGENTS_TEST_TOKEN", &*test_token)]).collect();
    assert_eq!(as_json.json()["variables"].as_array().unwrap().len(), variables.len(), "{file}");
    for (name, value) in variables {
        assert_has(&exported.stderr, &format!("  {name}: "));
        new.env(name, value);
    }
    new.env("FILED", "hunter8").env("ZONE", "Europe/Paris");
    assert_has(&cli(&new, "check").await.stdout, "error: plugins.guard");
    assert_has(new.cli(&["check", "--plugin", &format!("guard={}", policy())]).await.success(), "0 errors");
    new.write("data/policies/guard.wasm", std::fs::read(policy()).unwrap());
    new.launch().await;
    for name in ["filed", "shop", "crm"] {
        new.server_is(name, "connected").await;
    }

    let project = old.path("home");
    let before = behaviour(&old, &project).await;
    assert_eq!(before["env"], json!([SECRETS[0].1, "[REDACTED_BY_MEWS]", TEXT, "007"]));
    assert_eq!(behaviour(&new, &project).await, before);
    let coder = crate::harness::Rest::new(&new.url, Some(SECRETS[6].1));
    assert_eq!(crate::harness::text_of(&coder.call("mcp_crm_echo", json!({ "text": "hi" })).await), "hi");

    // A permission for a server that was switched off is there when that comes back.
    new.configure_text(&file.replace("enabled: false", "enabled: true"));
    until("the tool to be refused", async || {
        let tools = new.operator().get("/api/v1/agents/coder/tools?server=resting&permission=never").await;
        tools.text.contains("mcp_resting_echo")
    })
    .await;

    cli(&old, "edit crm --permission never").await.success();
    assert_has(&cli(&old, "export").await.stderr, "`mews agent permit coder mcp_crm_echo always`");
}

#[tokio::test]
async fn an_export_passes_the_check_before_its_variables_are_set() {
    let mut mews = Mews::default();
    mews.configure_text("{}");
    mews.launch().await;
    cli(&mews, "add fx -e API_KEY=hunter2 -- nothing").await.success();
    let component = repository("tests/components/test-server.wasm").display().to_string();
    mews.cli(&["add", "own", &component]).await.success();
    let exported = cli(&mews, "export").await;
    assert_has(&exported.stderr, &format!("the file {component}: copy it"));
    let file = mews.write("export.yaml", exported.success());
    let warnings = json!({ "$all": [{ "$contains": { "$contains": "MEWS_FX_API_KEY" } },
        { "$contains": { "$contains": "MEWS_AGENTS_DEFAULT_TOKEN" } }] });
    assert_like(&mews.cli(&["check", &file, "--json"]).await.json(), json!({ "ok": true, "warnings": warnings }));
}
