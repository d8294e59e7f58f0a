//! `write_file` and `edit_file`.

use std::hash::BuildHasher;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use cap_std::fs::{OpenOptions, OpenOptionsExt};
use memchr::memmem;
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;

use super::workspace::{Job, Place};
use crate::tool::Outcome;

const MAX_EDIT_BYTES: usize = 32 << 20;
const TOO_LARGE: &str = "a file of more than 32 MiB cannot be edited";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Content {
    path: String,
    content: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Edit {
    path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

pub(super) fn write_file(job: &Job, Content { path, content }: Content) -> Outcome {
    if path.ends_with('/') {
        return Err(format!("{path} names a folder; give the path of a file"));
    }
    let (place, _lock) = claim(job, &path)?;
    let old = place.exists().then(|| place.open()).transpose()?;
    replace(job, &place, old.as_ref(), content.as_bytes()).map_err(|error| place.failed(error))?;
    Ok(format!("{} {place} ({} bytes)", if old.is_some() { "Replaced" } else { "Created" }, content.len()))
}

pub(super) fn edit_file(job: &Job, edit: Edit) -> Outcome {
    let (place, _lock) = claim(job, &edit.path)?;
    let (file, mut content) = (place.open()?, Vec::new());
    (&file).take(MAX_EDIT_BYTES as u64 + 1).read_to_end(&mut content).map_err(|error| place.failed(error))?;
    let (content, count) = edited(&content, &edit).map_err(|why| format!("{place} was not changed: {why}"))?;
    replace(job, &place, Some(&file), &content).map_err(|error| place.failed(error))?;
    Ok(format!("Replaced {count} occurrence{} in {place}", if count == 1 { "" } else { "s" }))
}

/// Models send several edits of one file at once; without the lock, all but the last would be lost.
fn claim<'a>(job: &'a Job, path: &str) -> Outcome<(Place<'a>, MutexGuard<'static, ()>)> {
    static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];
    let place = job.locate(path)?;
    // A hook or setting there would run the next time a person uses git.
    if place.real().iter().any(|name| name.eq_ignore_ascii_case(".git")) {
        return Err(format!("{place} is one of git's own files, which these tools do not change"));
    }
    let hash = foldhash::fast::FixedState::default().hash_one(place.real());
    Ok((place, LOCKS[hash as usize % LOCKS.len()].lock()))
}

/// Writes beside the file and renames, so that a reader sees the old content or the new.
fn replace(job: &Job, place: &Place<'_>, old: Option<&std::fs::File>, content: &[u8]) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let old = old.map(std::fs::File::metadata).transpose()?;
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("the file is read-only"));
    }
    let (dir, path) = (&place.folder().dir, place.inner());
    if let Some(parent) = path.parent() {
        dir.create_dir_all(parent)?;
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = path.with_file_name(format!(".mews-{now:x}-{}.tmp", WRITES.fetch_add(1, Ordering::Relaxed)));
    let mode = if old.is_some() { 0o600 } else { 0o666 };
    let mut file = dir.open_with(&draft, OpenOptions::new().write(true).create_new(true).mode(mode))?.into_std();
    let finish = || {
        file.write_all(content)?;
        if let Some(old) = old {
            // Only root may give a file away, so the group is set on its own.
            let _ = fchown(&file, None, Some(old.gid()));
            let _ = fchown(&file, Some(old.uid()), None);
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()?;
        job.go_on().map_err(io::Error::other)?;
        dir.rename(&draft, dir, path)
    };
    finish().inspect_err(|_| _ = dir.remove_file(&draft))
}

/// Matches with CRLF read as LF, as `read_file` shows it. Every byte outside the matches stays.
fn edited(content: &[u8], edit: &Edit) -> Outcome<(Vec<u8>, usize)> {
    let (old, mut new) = (edit.old_string.replace("\r\n", "\n"), edit.new_string.replace("\r\n", "\n"));
    if content.len() > MAX_EDIT_BYTES {
        return Err(TOO_LARGE.into());
    } else if content.contains(&0) {
        return Err("it is a binary or UTF-16 file".into());
    } else if old.is_empty() {
        return Err("oldString is empty; to write a whole file, use write_file".into());
    } else if old == new {
        return Err("oldString and newString are the same".into());
    }
    let (plain, returns) = without_returns(content);
    let starts = matches(&plain, old.as_bytes(), edit.replace_all == Some(true))?;
    if returns.len() * 2 > memchr::memchr_iter(b'\n', content).count() {
        new = new.replace('\n', "\r\n");
    }
    let original = |offset| offset + returns.partition_point(|&at| at < offset);
    let (mut out, mut copied, mut count) = (Vec::with_capacity(content.len()), 0, 0);
    for start in starts {
        out.extend_from_slice(&content[copied..original(start)]);
        out.extend_from_slice(new.as_bytes());
        (copied, count) = (original(start + old.len()), count + 1);
        if out.len() > MAX_EDIT_BYTES {
            return Err("the result would be larger than 32 MiB".into());
        }
    }
    out.extend_from_slice(&content[copied..]);
    Ok((out, count))
}

/// The content with LF for CRLF, and the offsets in it of the line feeds that lost their CR.
fn without_returns(content: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut plain, mut returns, mut copied) = (Vec::with_capacity(content.len()), Vec::new(), 0);
    for at in memmem::find_iter(content, "\r\n") {
        plain.extend_from_slice(&content[copied..at]);
        returns.push(plain.len());
        copied = at + 1;
    }
    plain.extend_from_slice(&content[copied..]);
    (plain, returns)
}

fn matches<'a>(plain: &'a [u8], old: &'a [u8], all: bool) -> Outcome<impl Iterator<Item = usize>> {
    let first = memmem::find(plain, old).ok_or(
        "oldString was not found. Read the file again and copy the text exactly, with its indentation and without \
         line numbers",
    )?;
    // A second match may overlap the first.
    if !all && let Some(gap) = memmem::find(&plain[first + 1..], old) {
        let [one, two] = [first, first + 1 + gap].map(|at| memchr::memchr_iter(b'\n', &plain[..at]).count() + 1);
        return Err(format!(
            "oldString was found more than once, first at lines {one} and {two}. Add nearby lines to it, or set replaceAll"
        ));
    }
    Ok(memmem::find_iter(plain, old))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_edit_is_a_plain_replacement_in_either_line_ending(
            lines in "[aé\n]{0,30}", old in "[aé\n]{1,3}", new in "x[a\n]{0,3}", crlf: bool, bom: bool,
        ) {
            let saved = |text: &str| {
                format!("{}{}", if bom { "\u{feff}" } else { "" }, text.replace('\n', if crlf { "\r\n" } else { "\n" }))
            };
            let text = format!("{lines}\n");
            let expected = text.contains(&old).then(|| saved(&text.replace(&old, &new)).into_bytes());
            let edit = super::Edit { path: String::new(), old_string: old, new_string: new, replace_all: Some(true) };
            let found = super::edited(saved(&text).as_bytes(), &edit).ok().map(|(content, _)| content);
            prop_assert_eq!(found, expected);
        }
    }
}
