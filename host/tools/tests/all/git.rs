use std::process::Command;

use serde_json::json;

use crate::world::World;

const CHANGE: &str = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two\n";

/// In `work`, `a.txt` is committed and then changed. `outside` is a repository too, with a secret in its history.
/// `$SPY` is a program that leaves a trace. Then `script` runs.
fn repository(script: &str) -> World {
    let world = World::new();
    world.put("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
    world.put("../second/spy", format!("#!/bin/sh\necho ran > {}\necho swordfish\n", world.path("../ran").display()));
    let start = "chmod +x $SPY; save() { git add -A; git commit -qm save; }
        cd ../outside; git init -q; save; cd ../work; git init -q; echo one > a.txt; save; echo two > a.txt";
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{start}\n{script}")]).current_dir(world.path("")).env_clear();
    shell.env("PATH", env!("PATH")).env("HOME", world.path("../")).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = shell.env("SPY", world.path("../second/spy")).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    world
}

#[tokio::test]
async fn status_and_diff_show_what_git_shows() {
    let world = repository(
        "git branch old; git branch -u old; mkdir d; echo b > d/b; git add d; git commit -qm b
        echo s > ./--staged; git add -- --staged; mkdir new; touch new/x",
    );
    let index = std::fs::read(world.path(".git/index")).unwrap();
    world.gives("git_status", json!({}), "## main...old [ahead 1]\nA  --staged\n M a.txt\n?? new/\n").await;
    world.gives("git_status", json!({"path": "d"}), "## main...old [ahead 1]\nNo changes.\n").await;
    for (arguments, expected) in [
        (json!({}), &["a.txt"][..]),
        (json!({"staged": true}), &["--staged"]),
        (json!({"base": "old"}), &["--staged", "a.txt", "d/b"]),
        (json!({"base": "old...HEAD"}), &["d/b"]),
        (json!({"base": "HEAD@{1}", "path": "d"}), &["d/b"]),
        (json!({"base": "HEAD", "path": "--staged"}), &["--staged"]),
        (json!({"path": "*"}), &[]),
    ] {
        let patch = world.call("git_diff", arguments.clone()).await;
        let files: Vec<_> = patch.lines().filter_map(|line| line.strip_prefix("+++ b/")).collect();
        assert!(files == expected && !patch.starts_with("Error"), "{arguments}: {patch}");
    }
    for base in ["--output=x", "HEAD..--output=x", "none", "HEAD:d", "HEAD^{tree}", "../outside/private.txt"] {
        world.fails("git_diff", json!({"base": base}), "is not a commit").await;
    }
    assert_eq!(std::fs::read(world.path(".git/index")).unwrap(), index);
    world.put("a.txt", "line\n".repeat(50_000));
    let patch = world.call("git_diff", json!({})).await;
    assert!(patch.len() < 60_200 && patch.contains("+line\n[Truncated"));
    world.fails("git_status", json!({"path": "../second"}), "not in a git repository").await;
}

#[tokio::test]
async fn the_usual_layouts_work() {
    for (script, path) in [
        ("git update-index --split-index; git gc -q", "."),
        ("git config core.autocrlf true; printf 'two\\r\\n' > a.txt", "."),
        (
            "git worktree add -q ../second/tree; echo two > ../second/tree/a.txt; git checkout -q a.txt",
            "../second/tree",
        ),
        ("git init -q --separate-git-dir ../second/store", "."),
        ("rm -rf .git; git init -q --object-format=sha256; echo one > a.txt; git add .; echo two > a.txt", "."),
    ] {
        let patch = repository(script).call("git_diff", json!({"path": path})).await;
        assert!(patch.ends_with(CHANGE), "{script}: {patch}");
    }
}

#[tokio::test]
async fn protected_places_are_left_out() {
    let world = repository(
        "git checkout -q a.txt; mkdir vault; echo swordfish > vault/note; echo file > turned; save; echo two > a.txt
        echo swordfish 2 >> vault/note; git mv vault/note vault/moved; touch vault/untracked
        rm turned; mkdir turned; echo swordfish > turned/vault; git add turned",
    );
    world.gives("git_status", json!({}), "## main\n M a.txt\nD  turned\n").await;
    for arguments in [json!({}), json!({"staged": true}), json!({"base": "HEAD"}), json!({"base": "HEAD~..HEAD"})] {
        let patch = world.call("git_diff", arguments).await;
        assert!(!patch.contains("vault") && !patch.starts_with("Error"), "{patch}");
    }
    world.fails("git_diff", json!({"base": "HEAD:vault"}), "is not a commit").await;
    world.put("overlay/.git", "gitdir: ../.git\n");
    world.fails("git_diff", json!({"path": "overlay"}), "another folder").await;
}

/// Each of these makes plain git run a program or look outside. Here it has no effect.
const HARMLESS: &[&str] = &[
    "git config core.fsmonitor $SPY",
    "git config diff.external $SPY",
    "git config diff.x.textconv $SPY; echo '* diff=x' > .gitattributes",
    "git config diff.x.command $SPY; echo '* diff=x' > .git/info/attributes",
    "git config filter.x.clean $SPY; echo '* filter=x' > .gitattributes",
    "git config filter.x.process $SPY; echo '* filter=x' > .gitattributes",
    "mkdir -p .git/hooks; cp $SPY .git/hooks/post-index-change",
    "git config -f ../outside/config diff.external $SPY; git config include.path ../../outside/config",
    "git config include.path ../../outside/private.txt",
    "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $SPY",
    "git config core.worktree $HOME/outside",
    "echo '* binary' > ../outside/rules; git config core.attributesFile $HOME/outside/rules",
    "echo '* binary' > ../outside/rules; ln -s ../outside/rules .gitattributes",
    "git clone -q . sub; git add sub; git -C sub config core.fsmonitor $SPY; git config diff.submodule diff",
    "mkdir sub; echo 'gitdir: ../../outside/.git' > sub/.git; git add sub; git config status.submoduleSummary true",
    "mkdir d; echo x > d/private.txt; git add d; rm -r d; ln -s ../outside d",
    "echo x > link; git add link; ln -sf ../outside/private.txt link",
];

const REFUSED: &[(&str, &str)] = &[
    ("rm -rf .git; echo 'gitdir: ../outside/.git' > .git", "outside the working folders"),
    ("rm -rf .git; ln -s ../outside/.git .git", "outside the working folders"),
    (
        "rm -rf .git; git -C ../outside worktree add -q --detach ../tree; mv ../tree/.git .",
        "outside the working folders",
    ),
    ("rm -rf .git; git init -q ..", "not in a git repository"),
    ("echo ../../outside/.git > .git/commondir", "outside the working folders"),
    ("echo $HOME/outside/.git/objects > .git/objects/info/alternates", "alternates"),
    ("rm -rf .git/objects; ln -s ../../outside/.git/objects .git/objects", "outside the working folders"),
    ("rm -r .git/objects/pack; ln -s $HOME/outside/.git/objects/pack .git/objects/pack", "holds a link"),
    ("ln -s $HOME/outside/private.txt .git/refs/heads/x", "holds a link"),
    ("ln -sf ../../outside/.git/index .git/index", "outside the working folders"),
    ("ln -sf ../../outside/private.txt .git/config", "outside the working folders"),
    ("ln -sf ../../outside/private.txt .git/packed-refs", "outside the working folders"),
    ("mkdir vault; git init -q --separate-git-dir vault/store", "protected place"),
];

async fn no_setting_leads_out_or_runs_a_program() {
    for script in HARMLESS {
        let world = repository(script);
        let (status, patch) = (world.call("git_status", json!({})).await, world.call("git_diff", json!({})).await);
        assert!(status.contains(" M a.txt\n") && patch.contains(CHANGE), "{script}: {status}{patch}");
        assert!(!world.path("../ran").exists(), "{script}");
    }
    for (script, cause) in REFUSED {
        let world = repository(script);
        world.fails("git_status", json!({}), cause).await;
        world.fails("git_diff", json!({"base": "HEAD"}), cause).await;
    }
    // A partial clone would fetch the missing blob with the remote's program.
    let world = repository(
        "blob=$(git rev-parse :a.txt); rm -f .git/objects/$(echo $blob | sed 's|..|&/|')
        git config remote.origin.url ../outside; git config remote.origin.promisor true
        git config remote.origin.uploadpack $SPY",
    );
    world.fails("git_diff", json!({}), "unable to read").await;
    assert!(!world.path("../ran").exists());
    // An index entry is renamed to a path of the same length that leads out.
    let world = repository("mkdir -p zz/outside; echo x > zz/outside/private.txt; git add zz");
    let mut index = std::fs::read(world.path(".git/index")).unwrap();
    let name = memchr::memmem::find(&index, b"zz/outside").unwrap();
    index[name..name + 2].copy_from_slice(b"..");
    world.put(".git/index", index);
    for tool in ["git_status", "git_diff"] {
        assert!(!world.call(tool, json!({})).await.contains("private"));
    }
}

#[tokio::test]
async fn git_stays_in_the_folders() {
    no_setting_leads_out_or_runs_a_program().await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn git_stays_in_the_folders_without_landlock() {
    crate::world::hide_landlock();
    no_setting_leads_out_or_runs_a_program().await;
}
