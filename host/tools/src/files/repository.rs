//! Runs git on a repository without letting it see that repository's settings.
//!
//! Too many settings name a program or a path to switch them off one by one. So git gets a stand-in for `.git`,
//! in a temporary folder: the data, and a config with a few harmless keys. Where there is Landlock, git is
//! confined as well.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cap_std::fs::Dir;
use mews_upstream::sandbox::{Sandbox, SandboxError};
use tempfile::TempDir;

use super::process::{self, Capture};
use super::workspace::{Job, Place};
use crate::tool::Outcome;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_SETTINGS_BYTES: usize = 1 << 20;
const MAX_COPY_BYTES: u64 = 1 << 30;
const MAX_DEPTH: usize = 64;

const COPIED: &[&str] = &[
    "HEAD",
    "FETCH_HEAD",
    "MERGE_HEAD",
    "ORIG_HEAD",
    "index",
    "packed-refs",
    "shallow",
    "info/attributes",
    "info/exclude",
];
const LINKED: &[&str] = &["objects", "refs", "reftable", "logs"];
/// By section and name: how the repository is stored, how files are compared, and which branch is upstream.
const KEPT_SETTINGS: &[(&str, &[&str])] = &[
    (
        "core",
        &["repositoryformatversion", "filemode", "symlinks", "ignorecase", "precomposeunicode", "autocrlf", "eol"],
    ),
    ("extensions", &["objectformat", "refstorage"]),
    ("branch", &["remote", "merge"]),
    ("remote", &["fetch"]),
];

pub(super) struct Repository<'a> {
    job: &'a Job,
    pub work_tree: PathBuf,
    git_dir: PathBuf,
    scratch: TempDir,
}

impl<'a> Repository<'a> {
    /// The repository whose work tree holds `place`.
    pub fn holding(job: &'a Job, place: &Place<'_>) -> Outcome<Self> {
        job.reaper()?;
        let folder = place.folder();
        let is_top = |path: &&Path| {
            path.strip_prefix(&folder.path).is_ok_and(|inner| folder.dir.symlink_metadata(inner.join(".git")).is_ok())
        };
        let work_tree = place
            .real()
            .ancestors()
            .find(is_top)
            .ok_or_else(|| format!("{place} is not in a git repository whose top lies in the working folders"))?;
        let unusable = |why| format!("the repository at {} cannot be used: {why}", work_tree.display());
        Self::open(job, work_tree).map_err(unusable)
    }

    fn open(job: &'a Job, work_tree: &Path) -> Outcome<Self> {
        let mut own = job.locate(work_tree.join(".git"))?;
        if !own.is_dir() {
            let text = read(&own)?;
            own = job.locate(work_tree.join(text.strip_prefix("gitdir: ").ok_or("its .git file names no folder")?))?;
        }
        // Laid over another work tree, its files would be judged under paths that are not theirs.
        if own.real().ends_with(".git") && own.real().parent() != Some(work_tree) {
            return Err("its .git leads to the repository of another folder".into());
        }
        let scratch = process::scratch()?;
        let stand_in = scratch.path().join("git");
        let mut repository = Self { job, work_tree: work_tree.to_owned(), git_dir: stand_in.clone(), scratch };
        let pointer = job.locate(own.real().join("commondir"))?;
        let common = if pointer.exists() {
            repository.git_dir = stand_in.join("worktrees/linked");
            mirror(job, &own, &repository.git_dir)?;
            fs::write(repository.git_dir.join("commondir"), "../..\n").map_err(|error| error.to_string())?;
            job.locate(own.real().join(read(&pointer)?))?
        } else {
            own
        };
        mirror(job, &common, &stand_in)?;
        let settings = repository.kept_settings(&job.locate(common.real().join("config"))?)?;
        fs::write(stand_in.join("config"), settings).map_err(|error| error.to_string())?;
        Ok(repository)
    }

    /// Git parses the file itself, as plain input outside any repository.
    fn kept_settings(&self, config: &Place<'_>) -> Outcome {
        let text = if config.exists() { read(config)? } else { String::new() };
        let mut command = self.command(["config", "--no-includes", "--null", "--list", "--file", "-"]);
        command.current_dir(self.scratch.path()).env("GIT_DIR", "none");
        let listed = self.finish(command, text.as_bytes(), 4 * MAX_SETTINGS_BYTES)?.text();
        Ok(listed.split('\0').filter_map(kept_setting).collect())
    }

    /// The first `room` bytes of the output are in its head.
    pub fn git(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>, room: usize) -> Outcome<Capture> {
        let mut command = self.command(args);
        command.current_dir(&self.work_tree).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.work_tree);
        self.finish(command, b"", room)
    }

    fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = process::command(self.job, "git", &self.scratch);
        command.args(["--literal-pathspecs", "-c", "core.quotePath=false"]).args(args).envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_ATTR_NOSYSTEM", "1"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("LC_ALL", "C"),
        ]);
        command
    }

    fn finish(&self, mut command: Command, input: &[u8], room: usize) -> Outcome<Capture> {
        let read = self.job.folders().map(Path::to_owned).collect();
        match (Sandbox { read, write: vec![self.scratch.path().to_owned()], network: false }).confine(&mut command) {
            Ok(()) | Err(SandboxError::Unsupported(_)) => {}
            Err(error) => return Err(error.to_string()),
        }
        let finished = process::run(self.job, command, input, TIME_LIMIT, room)
            .map_err(|error| format!("git did not start; is it installed in the system's folders? ({error})"))?;
        match finished.status {
            Some(status) if status.success() => Ok(finished.stdout),
            Some(_) => {
                // The lines before it are warnings, which may name files that nobody has judged.
                let errors = finished.stderr.text();
                let fatal = errors.lines().rfind(|line| line.starts_with("fatal: ")).or(errors.lines().last());
                Err(format!("git failed: {:.500}", fatal.unwrap_or_default()))
            }
            None => Err(format!("git took more than {} s; narrow it with path", TIME_LIMIT.as_secs())),
        }
    }
}

fn read(place: &Place<'_>) -> Outcome {
    let mut bytes = Vec::new();
    place.open()?.take(MAX_SETTINGS_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| place.failed(error))?;
    if bytes.len() > MAX_SETTINGS_BYTES {
        return Err(format!("{place} is larger than 1 MiB"));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

/// One entry of `git config --null --list`, as lines of a config file.
fn kept_setting(entry: &str) -> Option<String> {
    let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
    let (group, name) = key.rsplit_once('.')?;
    let (section, subsection) = group.split_once('.').map_or((group, None), |(section, rest)| (section, Some(rest)));
    let is_kept = KEPT_SETTINGS.iter().any(|(kept, names)| *kept == section && names.contains(&name));
    let is_plain = ![key, value].iter().any(|text| text.contains(|c: char| c.is_control() || c == '"' || c == '\\'));
    let subsection = subsection.map(|text| format!(" \"{text}\"")).unwrap_or_default();
    (is_kept && is_plain).then(|| format!("[{section}{subsection}]\n{name} = \"{value}\"\n"))
}

fn mirror(job: &Job, git_dir: &Place<'_>, to: &Path) -> Outcome<()> {
    let failed = |error| git_dir.failed(error);
    fs::create_dir_all(to.join("info")).map_err(failed)?;
    let names =
        git_dir.open_dir()?.entries().map_err(failed)?.flatten().flat_map(|entry| entry.file_name().into_string());
    let shared_indexes: Vec<_> = names.filter(|name| name.starts_with("sharedindex.")).collect();
    for name in COPIED.iter().copied().chain(shared_indexes.iter().map(String::as_str)) {
        let source = job.locate(git_dir.real().join(name))?;
        if source.exists() {
            copy(source.open()?, &to.join(name)).map_err(|error| source.failed(error))?;
        }
    }
    for name in LINKED {
        let source = job.locate(git_dir.real().join(name))?;
        if source.exists() {
            let dir = source.open_dir()?;
            if dir.metadata("info/alternates").is_ok_and(|file| file.len() > 0) {
                return Err("it borrows objects from elsewhere (objects/info/alternates)".into());
            }
            holds_only_files(job, &dir, 0).map_err(|error| source.failed(error))?;
            std::os::unix::fs::symlink(source.real(), to.join(name)).map_err(failed)?;
        }
    }
    Ok(())
}

/// Keeps the time, by which git tells whether a file may have changed just as the index was written.
fn copy(source: File, to: &Path) -> io::Result<()> {
    let metadata = source.metadata()?;
    if metadata.len() > MAX_COPY_BYTES {
        return Err(io::Error::other("it is larger than 1 GiB"));
    }
    let mut copy = File::create_new(to)?;
    io::copy(&mut source.take(MAX_COPY_BYTES), &mut copy)?;
    copy.set_modified(metadata.modified()?)
}

/// Git would follow a link among its objects and refs.
fn holds_only_files(job: &Job, dir: &Dir, depth: usize) -> io::Result<()> {
    job.go_on().map_err(io::Error::other)?;
    dir.entries()?.try_for_each(|entry| {
        let entry = entry?;
        match super::walk::kind(&entry)? {
            kind if kind.is_file() => Ok(()),
            kind if kind.is_dir() && depth < MAX_DEPTH => holds_only_files(job, &entry.open_dir()?, depth + 1),
            _ => Err(io::Error::other("it holds a link or a special file, or nests too deeply")),
        }
    })
}
