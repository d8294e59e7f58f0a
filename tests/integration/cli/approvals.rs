use super::terminal::Terminal;
use super::*;
use crate::harness::{Process, assert_like};

/// Calls wait for approval, and are not held.
async fn asking() -> Mews {
    let server = allowed(fixture(&[]), json!({ "permission": "ask" }));
    Mews::start(json!({ "mcp_servers": { "fx": server }, "approvals": { "hold": "0s" } })).await
}

/// Makes a call that waits, and gives its approval's id.
async fn ask(mews: &Mews, call: &str) -> String {
    let waiting = cli(mews, &format!("call {call}")).await;
    assert_failed(&waiting, "then repeat the call");
    waiting.stderr.split("approvals approve ").nth(1).unwrap().split('`').next().unwrap().to_owned()
}

#[tokio::test]
async fn a_held_call_says_how_to_approve_it_and_then_goes_through() {
    let server = allowed(fixture(&[]), json!({ "permission": "ask" }));
    let mews = Mews::start(json!({ "mcp_servers": { "fx": server }, "approvals": { "hold": "5m" } })).await;
    let mut call = Process::spawn(&mut command(&mews, "call mcp_fx_echo text=through"));
    let approve = call.printed("approvals approve ").await;
    prints(&mews, "approvals", r#"mcp_fx_echo  {"text":"through"}"#).await;
    prints(&mews, &approve, "Approved mcp_fx_echo for test, once.").await;
    call.printed("through").await;
    fails(&mews, &approve, "no longer pending").await;
    prints(&mews, "approvals", "Nothing waits").await;
    prints(&mews, "approvals --status all", "used").await;
}

#[tokio::test]
async fn approvals_are_shown_rejected_and_widened() {
    let mews = asking().await;
    let id = ask(&mews, "mcp_fx_echo text=a\u{202e}b").await;
    prints(&mews, &format!("approvals show {id}"), r#""text": "a\u{202e}b""#).await;
    prints(&mews, &format!("approvals reject {id}"), "Rejected").await;
    fails(&mews, "call mcp_fx_echo text=a\u{202e}b", "rejected").await;

    let id = ask(&mews, "mcp_fx_echo text=b").await;
    assert_like(&cli(&mews, "approvals --json").await.json(), json!({ "approvals": [{ "id": id }] }));
    prints(&mews, &format!("approvals approve {id} --scope always"), "from now on").await;
    prints(&mews, "call mcp_fx_echo text=another", "another").await;

    let id = ask(&mews, "mcp_fx_echo path=.env").await;
    fails(&mews, &format!("approvals approve {id} --scope always"), "Leave out --scope").await;
    fails(&mews, "approvals --watch", "needs a terminal").await;
}

#[tokio::test]
async fn watch_asks_about_pending_and_new_approvals() {
    let mut mews = asking().await;
    ask(&mews, "mcp_fx_echo text=first").await;
    let mut terminal = Terminal::open(command(&mews, "approvals --watch"));
    assert_has(&terminal.shows("[q]uit:").await, r#""text": "first""#);
    terminal.types("y\n");
    terminal.shows("Approved mcp_fx_echo for test, once.").await;
    prints(&mews, "call mcp_fx_echo text=first", "first").await;

    // A key that was meant for a withdrawn question does not answer the next.
    let second = ask(&mews, "mcp_fx_echo text=second").await;
    terminal.shows("[q]uit:").await;
    ask(&mews, "mcp_fx_echo path=.env").await;
    terminal.types("y");
    terminal.shows("y").await;
    cli(&mews, &format!("approvals reject {second}")).await.success();
    terminal.shows("it is rejected").await;
    assert_has(&terminal.shows("[q]uit:").await, "[y]es once, [n]o");
    for no_answer in ["\n", "a\n"] {
        terminal.types(no_answer);
        terminal.shows("[q]uit:").await;
    }
    terminal.types("s\n");

    ask(&mews, "mcp_fx_echo text=fourth").await;
    assert_has(&terminal.shows("[q]uit:").await, "fourth");
    terminal.types("n\n");
    terminal.shows("Rejected").await;
    let pending = cli(&mews, "approvals --json").await.json();
    assert_like(&pending, json!({ "approvals": [{ "arguments": { "path": ".env" } }] }));

    mews.stop().await;
    terminal.shows("has stopped").await;
    assert_eq!(terminal.exit_code().await, Some(1));
}
