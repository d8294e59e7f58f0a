//! Walks a tree on several threads, through folder handles and past every link.
//!
//! The `ignore` crate's own walker opens paths by name, and reads ignore files above the folder and behind links.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, DirEntry, FileType};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::{Condvar, Mutex};

use super::workspace::{Job, Place, open_in};
use crate::tool::Outcome;

/// A later file overrules an earlier one.
const IGNORE_FILES: [&str; 4] = [".git/info/exclude", ".gitignore", ".ignore", ".rgignore"];
const MAX_IGNORE_BYTES: u64 = 1 << 20;
const MAX_PATH_BYTES: usize = 4096;
const MAX_THREADS: usize = 8;
const FILES_PER_TASK: usize = 32;

/// A folder or a regular file.
pub(super) struct Entry<'a> {
    pub parent: &'a Dir,
    pub name: &'a OsStr,
    pub path: &'a Path,
    pub is_dir: bool,
}

pub(super) enum Step {
    /// Into the entry, if it is a folder.
    Enter,
    Next,
    Stop,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ignored {
    Skip,
    Visit,
}

/// Gives each entry under `start` to a visitor, of which each thread makes its own. Returns the number of folders
/// that Mews has no permission to list; any other failure ends the walk.
pub(super) fn walk<V: FnMut(&Entry<'_>) -> Step>(
    job: &Job,
    start: &Place<'_>,
    ignored: Ignored,
    visitor: impl Fn() -> V + Sync,
) -> Outcome<usize> {
    let walk = Walk { job, ignored, queue: Mutex::default(), changed: Condvar::new() };
    let rules = if ignored == Ignored::Skip { rules_above(start) } else { None };
    walk.list(start.open_dir()?, start.real().to_owned(), rules).map_err(|error| start.failed(error))?;
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|| walk.work(visitor()));
        }
        walk.work(visitor());
    });
    let queue = walk.queue.into_inner();
    queue.failure.map_or(Ok(queue.forbidden), Err)
}

/// A last line for a result that may be incomplete.
pub(super) fn unreadable_note(count: usize) -> String {
    if count == 0 { String::new() } else { format!("[Files or folders that could not be read: {count}]\n") }
}

/// Some file systems do not tell the kind in a listing.
pub(super) fn kind(entry: &DirEntry) -> io::Result<FileType> {
    let listed = entry.file_type()?;
    if listed == FileType::unknown() { Ok(entry.metadata()?.file_type()) } else { Ok(listed) }
}

struct Walk<'a> {
    job: &'a Job,
    ignored: Ignored,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    /// A stack, so that few folders are open at once.
    tasks: Vec<Task>,
    busy: usize,
    stopped: bool,
    forbidden: usize,
    failure: Option<String>,
}

/// One folder, or a few files.
struct Task {
    parent: Arc<Parent>,
    names: Vec<OsString>,
    is_dir: bool,
}

struct Parent {
    dir: Dir,
    path: PathBuf,
    rules: Option<Arc<Rules>>,
}

/// Ends a task, also in a panic, which would otherwise leave the other threads waiting.
struct Busy<'a>(&'a Walk<'a>);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.queue.lock().busy -= 1;
        self.0.changed.notify_all();
    }
}

impl Walk<'_> {
    fn work(&self, mut visit: impl FnMut(&Entry<'_>) -> Step) {
        while let Some((task, _busy)) = self.take() {
            if let Err(failure) = self.job.go_on().and_then(|()| self.run(&task, &mut visit)) {
                let mut queue = self.queue.lock();
                (queue.stopped, queue.failure) = (true, Some(failure));
            }
        }
    }

    fn take(&self) -> Option<(Task, Busy<'_>)> {
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, |queue| !queue.stopped && queue.tasks.is_empty() && queue.busy > 0);
        let task = queue.tasks.pop().filter(|_| !queue.stopped)?;
        queue.busy += 1;
        Some((task, Busy(self)))
    }

    fn run(&self, task: &Task, visit: &mut impl FnMut(&Entry<'_>) -> Step) -> Outcome<()> {
        let Task { parent, is_dir, .. } = task;
        for name in &task.names {
            let path = parent.path.join(name);
            if parent.rules.as_ref().is_some_and(|rules| rules.ignore(&path, *is_dir)) {
                continue;
            }
            match visit(&Entry { parent: &parent.dir, name, path: &path, is_dir: *is_dir }) {
                Step::Enter if *is_dir => self.enter(parent, name, &path)?,
                Step::Enter | Step::Next => {}
                Step::Stop => {
                    self.queue.lock().stopped = true;
                    break;
                }
            }
        }
        Ok(())
    }

    fn enter(&self, parent: &Parent, name: &OsStr, path: &Path) -> Outcome<()> {
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(format!("folders nest too deeply: a path is longer than {MAX_PATH_BYTES} bytes"));
        }
        match parent.dir.open_dir(name).and_then(|dir| self.list(dir, path.to_owned(), parent.rules.clone())) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => self.queue.lock().forbidden += 1,
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(format!("{}: {error}", self.job.shown(path)));
            }
            _ => {}
        }
        Ok(())
    }

    fn list(&self, dir: Dir, path: PathBuf, mut rules: Option<Arc<Rules>>) -> io::Result<()> {
        let (mut folders, mut files, mut has_rules) = (Vec::new(), Vec::new(), false);
        for entry in dir.entries()? {
            let entry = entry?;
            let (name, kind) = (entry.file_name(), kind(&entry)?);
            has_rules |= name == ".git" || IGNORE_FILES.iter().any(|file| name == *file);
            if kind.is_dir() {
                folders.push(name);
            } else if kind.is_file() {
                files.push(name);
            }
        }
        if has_rules && self.ignored == Ignored::Skip {
            rules = Rules::read(&dir, &path, rules);
        }
        folders.sort_unstable();
        files.sort_unstable();
        let parent = Arc::new(Parent { dir, path, rules });
        let task = |names, is_dir| Task { parent: parent.clone(), names, is_dir };
        let mut tasks: Vec<_> = folders.into_iter().rev().map(|name| task(vec![name], true)).collect();
        while !files.is_empty() {
            tasks.push(task(files.split_off(files.len().saturating_sub(FILES_PER_TASK)), false));
        }
        self.queue.lock().tasks.append(&mut tasks);
        self.changed.notify_all();
        Ok(())
    }
}

/// The ignore files of one folder, and of those above it in the same repository.
struct Rules {
    own: Gitignore,
    above: Option<Arc<Rules>>,
}

impl Rules {
    fn read(dir: &Dir, path: &Path, above: Option<Arc<Self>>) -> Option<Arc<Self>> {
        let above = above.filter(|_| !dir.exists(".git"));
        let mut builder = GitignoreBuilder::new(path);
        // Like git, this passes over a file that it cannot read and a line that it cannot parse.
        for file in IGNORE_FILES.iter().flat_map(|name| open_in(dir, name)) {
            let mut bytes = Vec::new();
            let _ = file.take(MAX_IGNORE_BYTES).read_to_end(&mut bytes);
            for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
                let _ = builder.add_line(None, line);
            }
        }
        match builder.build() {
            Ok(own) if !own.is_empty() => Some(Arc::new(Self { own, above })),
            _ => above,
        }
    }

    fn ignore(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = std::iter::successors(Some(self), |rules| rules.above.as_deref())
            .map(|rules| rules.own.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn rules_above(start: &Place<'_>) -> Option<Arc<Rules>> {
    let folder = start.folder();
    let above: Vec<_> = start.real().ancestors().skip(1).flat_map(|path| path.strip_prefix(&folder.path)).collect();
    above.into_iter().rev().fold(None, |rules, inner| match folder.dir.open_dir(Path::new(".").join(inner)) {
        Ok(dir) => Rules::read(&dir, &folder.path.join(inner).components().collect::<PathBuf>(), rules),
        Err(_) => rules,
    })
}
