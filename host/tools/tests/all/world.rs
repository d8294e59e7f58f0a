//! Two working folders, `work` and `second`, beside one that is out of bounds, `outside`.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use mews_tools::files::{self, Workspace};
use mews_upstream::Reaper;
use mews_wire::{Json, Object};
use parking_lot::Mutex;
use serde_json::Value;

pub const FIXTURE: &str = env!("CARGO_BIN_EXE_mews-tools-fixture");
/// The content of every file that no tool may read.
pub const SECRET: &str = "swordfish\n";

pub struct World {
    root: tempfile::TempDir,
    pub workspace: Workspace,
    pub questions: Arc<Mutex<Vec<PathBuf>>>,
}

impl World {
    /// Any path with a segment named `vault` is protected.
    pub fn new() -> Self {
        let root = tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        let folders = ["work", "second"].map(|name| root.path().join(name)).to_vec();
        folders.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let questions = Arc::<Mutex<Vec<PathBuf>>>::default();
        let asked = questions.clone();
        let workspace = Workspace {
            folders,
            refuses: Arc::new(move |path| {
                asked.lock().push(path.clone());
                Box::pin(async move {
                    tokio::task::yield_now().await;
                    path.iter().any(|name| name == "vault")
                })
            }),
            reaper: Some(Arc::new(Reaper::new(FIXTURE, [""; 0]))),
        };
        let world = Self { root, workspace, questions };
        world.put("../outside/private.txt", SECRET);
        world
    }

    /// Like every path here, it starts in `work`.
    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(beside) => self.root.path().join(beside),
            None => self.root.path().join("work").join(path),
        }
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn get(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn link(&self, path: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    /// The result's text, which never holds the secret.
    pub async fn call(&self, tool: &str, arguments: Value) -> String {
        let text = text(&files::call(&self.workspace, tool, Json::parse(&arguments.to_string()).unwrap()).await);
        assert!(!text.contains(SECRET.trim()), "{tool} {arguments} gave {text}");
        text
    }

    pub async fn gives(&self, tool: &str, arguments: Value, expected: &str) {
        assert_eq!(self.call(tool, arguments.clone()).await, expected, "{tool} {arguments}");
    }

    pub async fn fails(&self, tool: &str, arguments: Value, cause: &str) {
        let text = self.call(tool, arguments.clone()).await;
        assert!(text.starts_with("Error: ") && text.contains(cause), "{tool} {arguments} gave {text}");
    }
}

pub fn text(result: &Object) -> String {
    let text = result.objects("content").next().unwrap().string("text").unwrap().into_owned();
    assert_eq!(text.starts_with("Error: "), result.get("isError").is_some());
    text
}

/// From here on, this thread and those that it starts see a kernel without Landlock.
#[cfg(target_os = "linux")]
pub fn hide_landlock() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let rules = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let missing = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, missing, std::env::consts::ARCH.try_into().unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}
