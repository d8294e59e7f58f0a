use super::terminal::Terminal;
use super::*;
use crate::harness::assert_like;

#[tokio::test]
async fn arguments_and_results_keep_their_bytes() {
    const EXACT: &str = r#"{"z": 12345678901234567890123.10, "\u0061":"\/"}"#;
    let mews = with_fixture(json!({})).await;
    let by_input = with_input(&mews, "call mcp_fx_request -", &format!("\u{feff}{EXACT}\r\n")).await;
    for called in [mews.cli(&["call", "mcp_fx_request", EXACT]).await, by_input] {
        assert_has(called.json()["body"].as_str().unwrap(), EXACT);
    }
    let result = format!(r#"{{"content":[],"structuredContent":{EXACT}}}"#);
    let called = mews.cli(&["call", "mcp_fx_raw", &format!("result={result}"), "--json"]).await;
    assert_eq!(called.success(), format!("{result}\n"));
    let called = mews.cli(&["call", "mcp_fx_raw", &format!("result={result}")]).await;
    assert_has(called.success(), "\n  \"z\": 12345678901234567890123.10,\n");

    let words = "call mcp_fx_echo text=a\u{1b}[2J\tb";
    assert_eq!(cli(&mews, words).await.success(), "a\u{1b}[2J\tb\n");
    Terminal::open(command(&mews, words)).shows("a\\u{1b}[2J\tb").await;
}

#[tokio::test]
async fn pairs_take_their_types_from_the_tools_schema() {
    let mut mews = Mews::default();
    let properties = json!({ "n": { "type": "integer" }, "s": { "type": "string" } });
    let tool = json!({ "name": "typed", "inputSchema": { "type": "object", "properties": properties } });
    let tools = mews.write("tools.jsonl", tool.to_string());
    mews.configure(json!({ "mcp_servers": { "fx": fixture(&["--tools", &tools]) } }));
    mews.launch().await;
    mews.all_connected().await;
    let request = cli(&mews, "call mcp_fx_typed n=1 s=1 list:=[1]").await.json();
    assert_has(request["body"].as_str().unwrap(), r#"{"n":1,"s":"1","list":[1]}"#);
}

#[tokio::test]
async fn a_call_that_does_not_succeed_exits_with_1() {
    let mews = with_fixture(json!({})).await;
    let failing = r#"call mcp_fx_raw result={"content":[{"type":"text","text":"broke"}],"isError":true}"#;
    for (words, text) in [
        (failing, "error: broke"),
        ("call mcp_fx_fail message=declined", "declined"),
        ("call echo text=a", "mews list --tools"),
        ("call mcp_fx_echo {", "not a JSON object"),
        ("call mcp_fx_echo [1]", "not a JSON object"),
        (r#"call mcp_fx_echo {"text":"a","text":"b"}"#, "text"),
        ("call mcp_fx_read path=~/.claude/notes", "Denied"),
        ("call mcp_fx_echo --agent nobody", "mews agent list"),
    ] {
        fails(&mews, words, text).await;
    }
    let as_json = cli(&mews, &format!("{failing} --json")).await;
    assert_eq!(as_json.status.code(), Some(1));
    assert_has(&as_json.stdout, r#""isError":true"#);

    cli(&mews, "agent add other").await.success();
    fails(&mews, "call mcp_fx_echo", "choose an agent with --agent").await;
    cli(&mews, "agent add default --attended").await.success();
    prints(&mews, "call mcp_fx_echo text=hello", "hello").await;
    prints(&mews, "activity -n 1", "  default  ").await;
}

#[tokio::test]
async fn a_built_in_tool_takes_pairs_too() {
    let mews = Mews::start(json!({})).await;
    prints(&mews, "call memory_search query=x", "No note matches").await;
    prints(&mews, "call memory_search query=1 limit=2", "No note matches").await;
    fails(&mews, "call memory_serch query=x", "mews list --tools").await;
}

#[tokio::test]
async fn a_call_comes_from_the_folder_where_it_is_typed() {
    let mut mews = Mews::default();
    mews.configure(json!({ "mcp_servers": { "fx": allowed(fixture(&[]), json!({ "cwd": "${project}" })) } }));
    mews.launch().await;
    let folder = mews.folder("home/my 100% répo");
    assert_like(
        &run(command(&mews, "call mcp_fx_process").current_dir(&folder)).await.json(),
        json!({ "cwd": folder }),
    );
}

#[tokio::test]
async fn the_first_call_of_the_manual_works_beside_a_config_file() {
    let mut mews = Mews::default();
    mews.configure_text(&json!({ "mcp_servers": { "fx": fixture(&[]) } }).to_string());
    mews.launch().await;
    prints(&mews, "call mcp_time_get_current_time timezone=Europe/Paris", "Europe/Paris").await;

    // Nothing is added to what the agents of a config file may call.
    let mews = Mews::start(json!({})).await;
    fails(&mews, "call mcp_time_get_current_time", "`mews install time --permission always` adds it").await;
    cli(&mews, "install time --permission always").await.success();
    prints(&mews, "call mcp_time_get_current_time timezone=Europe/Paris", "Europe/Paris").await;
}
