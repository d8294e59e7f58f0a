//! `mews edit`.

use std::os::unix::fs::MetadataExt;

use super::terminal::Terminal;
use super::*;
use crate::harness::{Remote, assert_like};

const FX: &str = "/api/v1/mcp/servers/fx";

/// A stored fixture, with secrets too short for Mews to remove from its results.
async fn with_stored_fixture() -> Mews {
    let mut mews = Mews::start(json!({})).await;
    let env = json!({ "API_KEY": "hunter2", "LEVEL": "1.10", "OLD": "x" });
    let server = allowed(fixture(&["--token", "hunter3"]), json!({ "name": "fx", "env": env }));
    mews.operator().post("/api/v1/mcp/servers", server).await.expect(201);
    let drafts = mews.folder("drafts");
    mews.env("TMPDIR", &drafts);
    mews
}

/// `mews edit NAME`, with a shell script as the editor. What it was shown is left in `home/shown`.
fn in_editor(mews: &Mews, name: &str, script: &str) -> Command {
    let editor = mews.write("my editor", format!("cp \"$1\" shown\n{script}"));
    let mut edit = mews.command(&["edit", name]);
    edit.env("EDITOR", format!("sh '{editor}'"));
    edit
}

fn replacing(old: &str, new: &str) -> String {
    format!("sed \"s/{old}/{new}/\" shown > \"$1\"")
}

fn drafts(mews: &Mews) -> Vec<String> {
    crate::harness::files_under(&mews.path("drafts")).into_iter().map(|(path, _)| path).collect()
}

async fn process(mews: &Mews, server: &str) -> Value {
    cli(mews, &format!("call mcp_{server}_process")).await.json()
}

#[tokio::test]
async fn flags_change_what_they_name_and_keep_the_rest() {
    let mut mews = with_stored_fixture().await;
    mews.env("MINE", "${x}");
    let words = "edit fx --rename db -e MINE --unset env.OLD --set env.a.b=[1] --set timeouts.idle=30s --cwd work \
                 --set inherit_env=[A,B] --set pin=false --json";
    let work = mews.folder("home/work");
    let server = json!({ "name": "db", "timeouts": { "idle": "30s" }, "inheritEnv": ["A", "B"], "pin": false });
    assert_like(&cli(&mews, words).await.json()["server"], server);
    let env = json!({ "API_KEY": "hunter2", "LEVEL": "1.10", "OLD": null, "MINE": "${x}", "a.b": "[1]" });
    assert_like(&process(&mews, "db").await, json!({ "env": env, "argv": ["--token", "hunter3"], "cwd": work }));

    let remote = Remote::fixture(&["--token", "hunter4"]).await;
    prints(&mews, &format!("edit db --url {}", remote.url), "Changed db, but it does not work").await;
    with_input(&mews, "edit db --api-key - -H X-Team:sales", "hunter4\n").await.success();
    cli(&mews, "edit db --api-key ***").await.success();
    run(&mut in_editor(&mews, "db", &replacing("^pin: false", "pin: true"))).await.success();
    assert_like(&cli(&mews, "call mcp_db_request").await.json(), json!({ "headers": { "x-team": "sales" } }));

    let script = fixture(&[])["args"][0].take();
    mews.cli(&["edit", "db", "--", "node", script.as_str().unwrap()]).await.success();
    assert_like(&process(&mews, "db").await, json!({ "env": { "API_KEY": "hunter2" }, "argv": [] }));
}

#[tokio::test]
async fn what_cannot_be_changed_says_why() {
    let mews = with_stored_fixture().await;
    let before = mews.operator().get(FX).await.json["server"]["etag"].take();
    for (words, text) in [
        ("edit fx", "no terminal and no $EDITOR"),
        ("edit nothing --permission ask", "mews list"),
        ("edit fx --set comand=x", "did you mean `command`"),
        ("edit fx --set hunter2", "--set takes KEY=VALUE"),
        ("edit fx --set args=[~]", "Put quotes around ~"),
        ("edit fx -e A=1 --unset env", "env is changed twice"),
        ("edit fx -- npx -y @modelcontextprotocol/server-memory", "A policy refuses this server"),
    ] {
        let refused = cli(&mews, words).await;
        assert_failed(&refused, text);
        assert!(!refused.stderr.contains("hunter"), "{refused:?}");
    }
    assert_eq!(mews.operator().get(FX).await.json["server"]["etag"], before);
    assert_eq!(drafts(&mews), [""; 0]);
    fails(&with_fixture(json!({})).await, "edit fx", "declared in the config file").await;
}

#[tokio::test]
async fn the_editor_is_shown_no_secret_and_none_is_lost() {
    let mews = with_stored_fixture().await;
    for script in ["", ": > \"$1\""] {
        assert_has(run(&mut in_editor(&mews, "fx", script)).await.success(), "Nothing was changed");
    }
    let shown = std::fs::read_to_string(mews.path("home/shown")).unwrap();
    assert!(shown.contains("API_KEY: '***'") && !shown.contains("hunter") && !shown.contains("status"), "{shown}");

    // With the line ends and the mark that some editors save.
    let script = r#"{ printf '\357\273\277'; sed "s/OLD: .*/NEW: 007/; s/$/$(printf '\r')/" shown; } > "$1""#;
    assert_has(run(&mut in_editor(&mews, "fx", script)).await.success(), "Changed fx.");
    let env = json!({ "API_KEY": "hunter2", "LEVEL": "1.10", "OLD": null, "NEW": "007" });
    assert_like(&process(&mews, "fx").await, json!({ "env": env, "argv": ["--token", "hunter3"] }));
    assert_eq!(drafts(&mews), [""; 0]);

    let renamed = run(&mut in_editor(&mews, "fx", &replacing("API_KEY:", "OTHER_KEY:"))).await;
    assert_failed(&renamed, "write the secret again");
}

#[tokio::test]
async fn a_refused_edit_is_kept_and_undoes_no_other() {
    let mews = with_stored_fixture().await;
    let meanwhile = format!("'{}' edit fx -e THEIRS=1\n", env!("CARGO_BIN_EXE_mews"));
    let refused = run(&mut in_editor(&mews, "fx", &(meanwhile + &replacing("OLD: .*", "MINE: typed")))).await;
    let [draft] = &drafts(&mews)[..] else { panic!("{refused:?}") };
    assert_failed(&refused, &format!("`mews edit fx --from {draft}`"));
    assert_eq!(std::fs::metadata(draft).unwrap().mode() & 0o777, 0o600);
    let again = format!("edit fx --from {draft}");
    fails(&mews, &again, "delete its line `etag`").await;
    assert_like(&process(&mews, "fx").await, json!({ "env": { "THEIRS": "1", "MINE": null } }));

    let text = std::fs::read_to_string(draft).unwrap();
    std::fs::write(draft, text.replace("\netag:", "\n# etag:")).unwrap();
    prints(&mews, &again, "Changed fx.").await;
    assert_like(
        &process(&mews, "fx").await,
        json!({ "env": { "THEIRS": null, "MINE": "typed", "API_KEY": "hunter2" } }),
    );
}

#[tokio::test]
async fn a_mistake_is_opened_again_as_it_was_typed() {
    let mews = with_stored_fixture().await;
    let script = format!(
        "if grep -q lazzy shown; then {}; else {}; fi",
        replacing("lazzy", "lazy"),
        replacing("eager", "lazzy")
    );
    let mut terminal = Terminal::open(in_editor(&mews, "fx", &script));
    assert_has(&terminal.shows("Edit it again? [Y/n]").await, "start");
    terminal.types("\n");
    assert_eq!(terminal.exit_code().await, Some(0));
    assert_eq!(mews.operator().get(FX).await.json["server"]["start"], "lazy");
    assert_eq!(drafts(&mews), [""; 0]);
}
