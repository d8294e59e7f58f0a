//! Notices changes to a file or a folder.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::time::{Instant, sleep_until};

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// A half-written file often parses, so a change counts only after it has stood for this many further looks.
const LOOKS_TO_SETTLE: u32 = 2;

/// Watches files, and the entries of folders, whether or not they exist yet.
///
/// It compares metadata a few times a second. Unlike the system's notifications, that also sees a file replaced by a
/// rename, a link that points elsewhere, and an edit on a network share or from outside a container.
pub struct Watcher {
    paths: Arc<[PathBuf]>,
    reported: State,
    latest: State,
    unchanged_looks: u32,
    next_look: Instant,
}

impl Watcher {
    /// Create it before the first read of what it watches, so that no change falls in between.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let paths: Arc<[PathBuf]> = paths.into_iter().map(Into::into).collect();
        let state = look(&paths);
        Self { paths, reported: state.clone(), latest: state, unchanged_looks: 0, next_look: Instant::now() }
    }

    /// Waits until something has changed and then stopped changing. Cancelling it loses no change.
    pub async fn changed(&mut self) {
        loop {
            sleep_until(self.next_look).await;
            let paths = Arc::clone(&self.paths);
            let state = tokio::task::spawn_blocking(move || look(&paths)).await;
            self.next_look = Instant::now() + LOOK_EVERY;
            if state.is_ok_and(|state| self.has_settled_on(state)) {
                return;
            }
        }
    }

    fn has_settled_on(&mut self, state: State) -> bool {
        self.unchanged_looks = if state == self.latest { self.unchanged_looks.saturating_add(1) } else { 0 };
        self.latest = state;
        let has_settled = self.unchanged_looks >= LOOKS_TO_SETTLE && self.latest != self.reported;
        if has_settled {
            self.reported = self.latest.clone();
        }
        has_settled
    }
}

type State = Vec<(PathBuf, Stamp)>;

#[derive(Clone, PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and the time of its last change, which tell a copy that kept its length and time.
    inode: (u64, i64, i64),
}

fn look(paths: &[PathBuf]) -> State {
    let mut files = Vec::new();
    for path in paths {
        match fs::read_dir(path) {
            Ok(entries) => files.extend(entries.flatten().map(|entry| entry.path())),
            Err(_) => files.push(path.clone()),
        }
    }
    files.sort();
    files.into_iter().filter_map(|file| stamp(&file).map(|stamp| (file, stamp))).collect()
}

fn stamp(file: &Path) -> Option<Stamp> {
    let metadata = fs::metadata(file).ok().filter(fs::Metadata::is_file)?;
    Some(Stamp {
        length: metadata.len(),
        modified: metadata.modified().ok(),
        inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes the looks that `changed` would, without the waits, and counts how many it takes to report.
    fn looks_until_reported(watcher: &mut Watcher) -> Option<u32> {
        (1..10).find(|_| watcher.has_settled_on(look(&watcher.paths)))
    }

    #[test]
    fn each_way_of_saving_is_reported_once_it_has_settled() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let mut watcher = Watcher::new([path("later/mews.yaml"), path("policies")]);
        let mut check = |what: &str, change: &dyn Fn() -> std::io::Result<()>| {
            change().unwrap();
            assert_eq!(looks_until_reported(&mut watcher), Some(LOOKS_TO_SETTLE + 1), "{what}");
            assert_eq!(looks_until_reported(&mut watcher), None, "{what}");
        };
        let file = path("later/mews.yaml");
        check("created", &|| fs::create_dir(path("later")).and(fs::write(&file, "a")));
        check("edited", &|| fs::write(&file, "ab"));
        check("renamed over", &|| fs::write(path("new"), "cd").and(fs::rename(path("new"), &file)));
        check("removed", &|| fs::remove_file(&file));
        check("linked", &|| fs::write(path("real"), "a").and(std::os::unix::fs::symlink(path("real"), &file)));
        check("edited behind the link", &|| fs::write(path("real"), "abc"));
        check("dropped in", &|| fs::create_dir(path("policies")).and(fs::write(path("policies/a.wasm"), "a")));
        check("taken out", &|| fs::remove_file(path("policies/a.wasm")));
    }

    #[test]
    fn a_file_that_is_still_growing_is_not_reported() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut watcher = Watcher::new([file.path()]);
        for length in 1..10 {
            fs::write(&file, "a".repeat(length)).unwrap();
            assert!((0..LOOKS_TO_SETTLE).all(|_| !watcher.has_settled_on(look(&watcher.paths))));
        }
        assert_eq!(looks_until_reported(&mut watcher), Some(1));
    }

    #[tokio::test]
    async fn a_change_survives_cancelled_waits() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut watcher = Watcher::new([file.path()]);
        fs::write(&file, "a").unwrap();
        let impatient = async { while tokio::time::timeout(LOOK_EVERY / 4, watcher.changed()).await.is_err() {} };
        tokio::time::timeout(Duration::from_secs(60), impatient).await.unwrap();
    }
}
