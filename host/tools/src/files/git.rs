//! `git_status` and `git_diff`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use serde::Deserialize;

use super::output::{MAX_BYTES, bounded};
use super::process::Capture;
use super::repository::Repository;
use super::workspace::{Job, Place};
use crate::tool::Outcome;

const MAX_LISTING_BYTES: usize = 16 << 20;
const ADVICE: &str = "more changes exist; narrow them with path";
/// To look into a submodule, git would run itself there, with that repository's settings.
const NO_SUBMODULES: &str = "--ignore-submodules=all";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Status {
    path: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Diff {
    base: Option<String>,
    staged: Option<bool>,
    path: Option<String>,
}

pub(super) fn status(job: &Job, arguments: Status) -> Outcome {
    let place = job.locate_or_home(arguments.path.as_deref())?;
    let repository = Repository::holding(job, &place)?;
    // Without renames, each record names one path.
    let args = ["status", "--porcelain", "-z", "--branch", "--no-renames", NO_SUBMODULES, "--"].map(OsStr::new);
    let listing = repository.git(args.into_iter().chain(pathspec(&repository, &place)), MAX_LISTING_BYTES)?;
    let (mut branch, mut changes) = (String::new(), String::new());
    for record in records(&listing) {
        let Some((code, name)) = record.split_at_checked(3) else { continue };
        job.go_on()?;
        if changes.len() > MAX_BYTES {
            break;
        } else if code == b"## " {
            branch = String::from_utf8_lossy(record).into_owned();
        } else if may_show(job, &repository, as_path(name)) {
            let shown = job.shown(&repository.work_tree.join(as_path(name)));
            let slash = if name.ends_with(b"/") && !shown.ends_with('/') { "/" } else { "" };
            changes += &format!("{}{shown}{slash}\n", String::from_utf8_lossy(code));
        }
    }
    let changes = if changes.is_empty() { "No changes.\n" } else { &changes };
    Ok(bounded(format!("{branch}\n{changes}"), listing.exceeds_head(), ADVICE))
}

/// Lists the changed files first, and then asks for the patches of those that may be shown.
pub(super) fn diff(job: &Job, arguments: Diff) -> Outcome {
    let place = job.locate_or_home(arguments.path.as_deref())?;
    let repository = Repository::holding(job, &place)?;
    let base = arguments.base.filter(|base| !base.is_empty()).map(|base| commits(&repository, &base)).transpose()?;
    let staged = (arguments.staged == Some(true)).then_some("--cached");
    if staged.is_some() && base.as_ref().is_some_and(|base| base.contains("..")) {
        return Err("staged compares with one commit, so base cannot be a range".into());
    }
    let diff = |options: &[&str], paths: &[&OsStr], room| {
        let args =
            ["diff", NO_SUBMODULES].into_iter().chain(options.iter().copied()).chain(staged).chain(base.as_deref());
        repository.git(args.chain(["--"]).map(OsStr::new).chain(paths.iter().copied()), room)
    };
    let only = pathspec(&repository, &place);
    let listing = diff(&["--name-only", "-z", "--no-renames"], only.as_slice(), MAX_LISTING_BYTES)?;
    let (names, complete) = showable(job, &repository, records(&listing).map(as_path))?;
    let cut = !complete || listing.exceeds_head();
    if names.is_empty() {
        return Ok(bounded("No changes.\n".into(), cut, ADVICE));
    }
    let patch = diff(&["--no-ext-diff", "--no-textconv"], &names, MAX_BYTES + 1)?;
    Ok(bounded(String::from_utf8_lossy(&patch.head).into_owned(), cut, ADVICE))
}

/// As many names as a result could hold, and whether that is all of them.
fn showable<'n>(
    job: &Job,
    repository: &Repository<'_>,
    names: impl Iterator<Item = &'n Path>,
) -> Outcome<(Vec<&'n OsStr>, bool)> {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.dedup();
    let (mut kept, mut bytes) = (Vec::new(), 0);
    for (position, name) in names.iter().enumerate() {
        job.go_on()?;
        if bytes > MAX_BYTES {
            return Ok((kept, false));
        }
        // Where a file became a folder, its name also selects what is in that folder.
        let mut selected = names[position..].iter().take_while(|other| other.starts_with(name));
        if selected.all(|other| may_show(job, repository, other)) {
            bytes += name.as_os_str().len();
            kept.push(name.as_os_str());
        }
    }
    Ok((kept, true))
}

/// A forged index or tree can hold a name with `..` in it.
fn may_show(job: &Job, repository: &Repository<'_>, name: &Path) -> bool {
    name.components().all(|part| matches!(part, Component::Normal(_))) && !job.refuses(&repository.work_tree.join(name))
}

/// A revision or range as commit ids. A tree or blob, such as `HEAD:notes`, would show files under other names.
fn commits(repository: &Repository<'_>, base: &str) -> Outcome {
    let id = |name: &str| {
        let unknown = || format!("base: {name} is not a commit, branch or tag of this repository");
        if name.starts_with(['-', '^']) || name.contains([':', '\0']) {
            return Err(unknown());
        }
        let commit = format!("{}^{{commit}}", if name.is_empty() { "HEAD" } else { name });
        let id =
            repository.git(["rev-parse", "--verify", &commit], 1024).map_err(|why| format!("{} ({why})", unknown()))?;
        Ok(id.text().trim_end().to_owned())
    };
    match ["...", ".."].into_iter().find_map(|dots| Some((dots, base.split_once(dots)?))) {
        Some((dots, (from, to))) => Ok(format!("{}{dots}{}", id(from)?, id(to)?)),
        None => id(base),
    }
}

fn pathspec<'p>(repository: &Repository<'_>, place: &'p Place<'_>) -> Option<&'p OsStr> {
    place.real().strip_prefix(&repository.work_tree).ok().map(Path::as_os_str).filter(|inner| !inner.is_empty())
}

/// The whole records of a `-z` listing.
fn records(listing: &Capture) -> impl Iterator<Item = &[u8]> {
    listing.head.split_inclusive(|&byte| byte == 0).filter_map(|record| record.strip_suffix(b"\0"))
}

fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}
