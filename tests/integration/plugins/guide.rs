//! Runs the commands of docs/writing-plugins.md as they are written, in a folder outside the repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::harness::{Finished, Mews, assert_like, repository, run_within, third_party};

/// A first build compiles the SDK's dependencies, and a debug Mews takes minutes to compile an interpreter.
const BUILD_PATIENCE: Duration = Duration::from_secs(1800);
const KEPT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/authored");

/// The first block of this language under a heading.
fn block(heading: &str, language: &str) -> String {
    let guide = fs::read_to_string(repository("docs/writing-plugins.md")).unwrap();
    let section = guide.split_once(&format!("\n## {heading}\n")).unwrap().1;
    section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

/// Every command must succeed but the last, whose outcome is given.
async fn follow(heading: &str, language: &str) -> (Mews, Finished) {
    let mut mews = Mews::default();
    // Other tests would push the interpreters out of the shared cache.
    mews.env("MEWS_CACHE", &format!("{KEPT}/compiled"));
    mews.configure(json!({"mcp_servers": {"time": {"component": "time", "permission": "always"}}}));
    mews.launch().await;
    mews.all_connected().await;

    let script = block(heading, "sh").replace("\\\n", "").replace("--lang rust", &format!("--lang {language}"));
    let (mut folder, mut last) = (mews.path("home"), None::<Finished>);
    for line in script.lines() {
        last.take().inspect(|finished| _ = finished.success());
        match line.strip_prefix("cd ") {
            Some(name) => folder.push(name),
            None if line == "make" => make(&mews, &folder, heading, language).await,
            None => last = Some(shell(&mews, &folder, line).await),
        }
    }
    (mews, last.unwrap())
}

async fn shell(mews: &Mews, folder: &Path, line: &str) -> Finished {
    let like_mews = mews.command(&[]);
    let variables: Vec<_> = like_mews.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))).collect();
    let path = variables.iter().find(|(name, _)| *name == "PATH").unwrap().1;
    let first = [Path::new(env!("CARGO_BIN_EXE_mews")).with_file_name(""), third_party("rust-wasm/bin")];
    let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(path))).unwrap();

    let mut command = Command::new("sh");
    command.args(["-c", line]).current_dir(folder).kill_on_drop(true).env_clear().envs(variables).env("PATH", path);
    command.envs(["CARGO_HOME", "RUSTUP_HOME", "CARGO_NET_OFFLINE"].map(|name| (name, std::env::var(name).unwrap())));
    run_within(BUILD_PATIENCE, command.env("CARGO_BUILD_BUILD_DIR", format!("{KEPT}/rust"))).await
}

/// There is no network, so a link to the tools of `make test` stands for the download that a first `make` does.
async fn make(mews: &Mews, project: &Path, heading: &str, language: &str) {
    let read = |path: PathBuf| fs::read_to_string(path).unwrap();
    let (pins, ours, link, tools) = match language {
        "js" => ("package.json", "tests/package.json", "node_modules", "npm/node_modules"),
        "python" => ("requirements.txt", "tests/requirements.txt", ".venv", "python"),
        _ => {
            assert!(read(project.join("src/lib.rs")).contains(&block(heading, "rust")), "the guide quotes other code");
            shell(mews, project, "make").await.success();
            return;
        }
    };
    let pins = read(project.join(pins));
    let pin = pins.lines().find(|line| line.contains("jco") || line.contains("componentize-py")).unwrap();
    assert!(read(repository(ours)).contains(pin.trim()), "{ours} lacks {pin}");

    // No two builds of an interpreter's snapshot are alike, so each would be compiled anew. One is kept for each source.
    let mut source = Sha256::new();
    digest_folder(project, &mut source);
    let kept = format!("{KEPT}/{:x}.wasm", u128::from_be_bytes(source.finalize()[..16].try_into().unwrap()));
    let built = project.join(project.file_name().unwrap()).with_extension("wasm");
    std::os::unix::fs::symlink(third_party(tools), project.join(link)).unwrap();
    shell(mews, project, "make").await.success();
    if fs::exists(&kept).unwrap() {
        fs::remove_file(&built).unwrap();
        fs::copy(kept, built).unwrap();
    } else {
        let copy = tempfile::NamedTempFile::new_in(KEPT).unwrap();
        fs::copy(built, &copy).unwrap();
        copy.persist(kept).unwrap();
    }
}

fn digest_folder(folder: &Path, digest: &mut Sha256) {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() { digest_folder(&path, digest) } else { digest.update(fs::read(path).unwrap()) }
    }
}

async fn a_new_policy_denies_a_call(language: &str) {
    let (mews, call) = follow("A policy", language).await;
    assert!(!call.status.success() && call.stderr.contains("main is protected. Use another branch."), "{call:?}");
    mews.cli(&["call", "mcp_time_get_current_time"]).await.success();
    let plugin = mews.operator().get("/api/v1/plugins/no-main").await.expect(200);
    assert_like(&plugin, json!({"plugin": {"stats": {"allowed": 1, "denied": 1, "faults": 0}}}));
}

#[tokio::test]
async fn a_policy_in_rust() {
    a_new_policy_denies_a_call("rust").await;
}

#[tokio::test]
async fn a_policy_in_javascript() {
    a_new_policy_denies_a_call("js").await;
}

#[tokio::test]
async fn a_policy_in_python() {
    a_new_policy_denies_a_call("python").await;
}

#[tokio::test]
async fn a_catalog_entry_becomes_an_installed_server() {
    let (mews, listed) = follow("A catalog", "rust").await;
    assert!(listed.success().contains("clock"));
    mews.server_is("clock", "connected").await;
    let entry = mews.operator().get("/api/v1/mcp/registry/clock").await.expect(200);
    assert_like(&entry, json!({"server": {"installed": true, "catalog": "team"}}));
}

#[tokio::test]
async fn a_mask_and_a_server() {
    let (mews, added) = follow("A mask", "rust").await;
    added.success();
    let tried = mews.operator().post("/api/v1/mask", json!({"text": "Ask EMP-42."})).await.expect(200);
    assert_like(&tried, json!({"text": "Ask [EMPLOYEE_ID]."}));

    let (_, call) = follow("A server", "rust").await;
    assert!(call.success().replace(' ', "").contains(r#""words":3"#), "{call:?}");
}
