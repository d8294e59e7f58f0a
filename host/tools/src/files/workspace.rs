//! The folders of a turn, and the one way from a path to a file in them.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use futures_util::future::BoxFuture;
use mews_upstream::Reaper;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::real_path::real_path;
use crate::tool::Outcome;

/// Whether an absolute path is, or lies in, a protected place. It must answer `true` when it cannot tell.
pub type Refuses = Arc<dyn Fn(PathBuf) -> BoxFuture<'static, bool> + Send + Sync>;

#[derive(Clone)]
pub struct Workspace {
    /// Absolute paths. Relative paths in a call start in the first.
    pub folders: Vec<PathBuf>,
    pub refuses: Refuses,
    /// `None` where Mews may start no process.
    pub reaper: Option<Arc<Reaper>>,
}

/// One call, on a blocking thread.
pub(super) struct Job {
    workspace: Workspace,
    /// Those that exist, by their real paths.
    folders: Vec<Folder>,
    /// The real path of the first folder.
    home: PathBuf,
    pub cancel: CancellationToken,
    pub runtime: Handle,
}

pub(super) struct Folder {
    pub path: PathBuf,
    pub dir: Dir,
}

/// A path that lies in a folder and is not protected. It need not exist.
pub(super) struct Place<'a> {
    folder: &'a Folder,
    real: PathBuf,
    shown: String,
}

impl Job {
    pub fn new(workspace: Workspace, cancel: CancellationToken) -> Outcome<Self> {
        let open = |path: &PathBuf| {
            let path = path.canonicalize()?;
            io::Result::Ok(Folder { dir: Dir::open_ambient_dir(&path, ambient_authority())?, path })
        };
        let (first, others) = workspace.folders.split_first().ok_or("this turn has no folders")?;
        let first = open(first).map_err(|error| format!("the folder {} cannot be opened: {error}", first.display()))?;
        let home = first.path.clone();
        let folders = [first].into_iter().chain(others.iter().flat_map(open)).collect();
        Ok(Self { workspace, folders, home, cancel, runtime: Handle::current() })
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().map(|folder| folder.path.as_path())
    }

    pub fn reaper(&self) -> Outcome<&Reaper> {
        self.workspace.reaper.as_deref().ok_or_else(|| "this Mews is set to start no processes".into())
    }

    pub fn go_on(&self) -> Outcome<()> {
        if self.cancel.is_cancelled() { Err("the call was cancelled".into()) } else { Ok(()) }
    }

    pub fn refuses(&self, path: &Path) -> bool {
        self.runtime.block_on(async { (self.workspace.refuses)(path.to_owned()).await })
    }

    /// Links are followed here only to choose the folder and to ask the policies. It is cap-std that keeps the
    /// access inside, even if a link appears in between.
    pub fn locate(&self, path: impl AsRef<Path>) -> Outcome<Place<'_>> {
        let path = path.as_ref();
        let written = self.home.join(path);
        let real = written.to_str().and_then(real_path).map(PathBuf::from);
        let real = real.ok_or("the path is too long, is not UTF-8, or leads through a loop of links")?;
        // The outermost, so that ignore files and a repository above a nested folder are found.
        let holders = self.folders.iter().filter(|folder| real.starts_with(&folder.path));
        let Some(folder) = holders.min_by_key(|folder| folder.path.as_os_str().len()) else {
            let folders: Vec<_> = self.folders().map(Path::to_string_lossy).collect();
            return Err(format!("{} leads outside the working folders ({})", path.display(), folders.join(", ")));
        };
        if self.refuses(&real) || (written != real && self.refuses(&written)) {
            return Err(format!("{} is in a protected place, which no tool may use", path.display()));
        }
        Ok(Place { folder, shown: self.shown(&real), real })
    }

    /// An optional path argument, which stands for the first folder when left out.
    pub fn locate_or_home(&self, path: Option<&str>) -> Outcome<Place<'_>> {
        self.locate(path.unwrap_or("."))
    }

    /// A real path as a later call can name it, on one line.
    pub fn shown(&self, path: &Path) -> String {
        let text = or_dot(path.strip_prefix(&self.home).unwrap_or(path)).to_string_lossy();
        if text.contains(char::is_control) { mews_wire::quote(&text) } else { text.into_owned() }
    }
}

impl Place<'_> {
    pub fn folder(&self) -> &Folder {
        self.folder
    }

    pub fn real(&self) -> &Path {
        &self.real
    }

    /// The path within [`Self::folder`].
    pub fn inner(&self) -> &Path {
        or_dot(self.real.strip_prefix(&self.folder.path).expect("it was located there"))
    }

    pub fn exists(&self) -> bool {
        self.folder.dir.exists(self.inner())
    }

    pub fn is_dir(&self) -> bool {
        self.folder.dir.is_dir(self.inner())
    }

    pub fn open_dir(&self) -> Outcome<Dir> {
        self.folder.dir.open_dir(self.inner()).map_err(|error| self.failed(error))
    }

    /// Opens a regular file for reading.
    pub fn open(&self) -> Outcome<File> {
        let kind = self.folder.dir.metadata(self.inner()).map_err(|error| self.failed(error))?;
        if kind.is_dir() {
            return Err(format!("{self} is a folder, not a file"));
        }
        if !kind.is_file() {
            return Err(format!("{self} is not a regular file"));
        }
        open_in(&self.folder.dir, self.inner()).map_err(|error| self.failed(error))
    }

    pub fn failed(&self, error: io::Error) -> String {
        match error.kind() {
            io::ErrorKind::NotFound => format!("{self} does not exist"),
            _ => format!("{self}: {error}"),
        }
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.shown)
    }
}

/// Does not wait for a writer, should the file have become a named pipe since it was looked at.
pub(super) fn open_in(dir: &Dir, path: impl AsRef<Path>) -> io::Result<File> {
    Ok(dir.open_with(path, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK))?.into_std())
}

fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

/// Makes a long read end with its call.
pub(super) struct Cancellable<'a>(pub File, pub &'a Job);

impl io::Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.go_on().map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}
