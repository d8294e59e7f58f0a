//! The clients that run without a screen read what `connect` wrote.

use serde_json::json;

use super::{client_files, read, sample};
use crate::cli::{assert_has, cli, command};
use crate::harness::{self, AGENT, Mews, run, third_party, token_of};

/// `connected` is how `PROGRAM mcp list` says that it has reached Mews.
async fn check(id: &str, program: &str, connected: &str) {
    let mews = Mews::start(json!({})).await;
    let file = client_files().into_iter().find(|(one, _)| *one == id).unwrap().1;
    // As this client itself takes it: with no BOM, and no bare numbers in `env`.
    let original = sample(id)[3..].replace("= 8080", "= '8080'").replace("= 1.10", "= '1.10'");
    // Claude Code starts no server in a folder that it has not been told to trust.
    let (shop, trust) = (mews.folder("shop"), r#""hasTrustDialogAccepted": true"#);
    mews.write(&file, original.replace("/srv/shop", &shop).replace(r#""allowedTools": []"#, trust));
    let client = async |args: &[&str]| {
        let mut command = harness::command(third_party("hosts/node_modules/.bin").join(program), &mews.path("home"));
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true").env("OPENCODE_PURE", "1").env("DOCS_KEY", "k");
        let finished = run(command.current_dir(&shop).args(args)).await;
        format!("{}{}", finished.success(), finished.stderr)
    };
    run(command(&mews, "import --yes").env("DOCS_KEY", "k")).await.success();
    cli(&mews, &format!("connect {id} --all-entries")).await.success();
    let listed = client(&["mcp", "list"]).await;
    assert_has(&listed, connected);
    assert!(listed.contains("mews") && !listed.contains("files"), "{listed}");

    // The client rewrites the file in its own way.
    let adds = match id {
        "opencode" => None,
        "codex" => Some(["mcp", "add", "theirs", "--", "their-server"].to_vec()),
        _ => Some(["mcp", "add", "--scope", "user", "theirs", "their-server"].to_vec()),
    };
    if let Some(args) = &adds {
        client(args).await;
    }
    cli(&mews, &format!("disconnect {id}")).await.success();
    let listed = client(&["mcp", "list"]).await;
    assert!(listed.contains("files-server") && !listed.contains("disabled"), "{listed}");
    assert_eq!(listed.contains("their-server"), adds.is_some(), "{listed}");
    assert!(!read(&mews, &file).contains("MEWS_TOKEN"));

    let snippets = mews.operator().rows("/api/v1/clients/snippets", "snippets").await;
    let over_http = snippets.iter().find(|snippet| snippet["client"] == id && snippet["way"] == "http").unwrap();
    let pasted = over_http["text"].as_str().unwrap().replace("YOUR_AGENT_TOKEN", &token_of(AGENT));
    let trusting = format!(r#"{{"projects": {{"{shop}": {{{trust}}}}},"#);
    mews.write(&file, if id == "claude-code" { pasted.replacen('{', &trusting, 1) } else { pasted });
    assert_has(&client(&["mcp", "list"]).await, connected);
}

#[tokio::test]
async fn claude_code() {
    check("claude-code", "claude", "Connected").await;
}

/// It lists its servers without starting them.
#[tokio::test]
async fn codex() {
    check("codex", "codex", "enabled").await;
}

#[tokio::test]
async fn gemini() {
    check("gemini", "gemini", "- Connected").await;
}

#[tokio::test]
async fn opencode() {
    check("opencode", "opencode", "mconnected").await;
}
