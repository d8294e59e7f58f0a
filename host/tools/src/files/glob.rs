//! `glob`.

use std::num::NonZeroUsize;
use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use parking_lot::Mutex;
use serde::Deserialize;

use super::output::bounded;
use super::walk::{Entry, Ignored, Step, unreadable_note, walk};
use super::workspace::Job;
use crate::tool::Outcome;

pub(super) const DEFAULT_FILES: usize = 200;
const MAX_FILES: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    pattern: String,
    path: Option<String>,
    limit: Option<NonZeroUsize>,
}

pub(super) fn glob(job: &Job, arguments: Arguments) -> Outcome {
    let start = job.locate_or_home(arguments.path.as_deref())?;
    let pattern = Pattern::new(&arguments.pattern, start.real())?;
    let limit = arguments.limit.map_or(DEFAULT_FILES, NonZeroUsize::get).min(MAX_FILES);
    let found = Mutex::new(Vec::new());
    let visit = |entry: &Entry<'_>| {
        if entry.name == ".git" || !(entry.is_dir || pattern.matches(entry.path)) || job.refuses(entry.path) {
            return Step::Next;
        } else if entry.is_dir {
            return Step::Enter;
        }
        let mut found = found.lock();
        found.push(entry.path.to_owned());
        if found.len() > limit { Step::Stop } else { Step::Next }
    };
    let unreadable = walk(job, &start, Ignored::Skip, || visit)?;
    let mut found = found.into_inner();
    found.sort_unstable();
    let text = match found.len() {
        0 => "No files match.\n".into(),
        _ => found.iter().take(limit).map(|path| job.shown(path) + "\n").collect(),
    };
    let advice = "more files match; narrow the pattern or path, or raise limit";
    Ok(bounded(text, found.len() > limit, advice) + &unreadable_note(unreadable))
}

/// A glob for the paths under one folder.
pub(super) struct Pattern<'a> {
    glob: GlobSet,
    base: &'a Path,
}

impl<'a> Pattern<'a> {
    pub fn new(pattern: &str, base: &'a Path) -> Outcome<Self> {
        let inner = Path::new(pattern).strip_prefix(base).ok().and_then(Path::to_str);
        let text = match inner.or(pattern.strip_prefix("./")) {
            Some(anchored) => anchored.to_owned(),
            None if pattern.contains('/') => pattern.to_owned(),
            None => format!("**/{pattern}"),
        };
        if text.starts_with('/') || text.starts_with("../") {
            return Err(format!("the glob {pattern} lies outside {}; give its folder as path", base.display()));
        }
        let glob = GlobBuilder::new(&text).literal_separator(true).build().and_then(|glob| GlobSet::new([glob]));
        Ok(Self { glob: glob.map_err(|error| format!("invalid glob: {}", error.kind()))?, base })
    }

    pub fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(self.base).is_ok_and(|inner| self.glob.is_match(inner))
    }
}
