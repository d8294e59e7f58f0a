//! `grep`, on ripgrep's matcher and searcher.

use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use parking_lot::Mutex;
use serde::Deserialize;

use super::glob::Pattern;
use super::output::{MAX_BYTES, bounded, push_line};
use super::walk::{Entry, Ignored, Step, unreadable_note, walk};
use super::workspace::{Cancellable, Job, open_in};
use crate::tool::Outcome;

pub(super) const DEFAULT_MATCHES: usize = 200;
pub(super) const MAX_CONTEXT: usize = 20;
const MAX_SHOWN_LINE_BYTES: usize = 500;
/// A file with a longer line counts as unreadable.
const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    ignore_case: Option<bool>,
    literal: Option<bool>,
    files_only: Option<bool>,
    context: Option<usize>,
    limit: Option<NonZeroUsize>,
}

pub(super) fn grep(job: &Job, arguments: Arguments) -> Outcome {
    let start = job.locate_or_home(arguments.path.as_deref())?;
    let only = arguments.glob.as_deref().map(|glob| Pattern::new(glob, start.real())).transpose()?;
    let search = Search::new(job, &arguments)?;
    if !start.is_dir() {
        let hits = search.file(&mut search.searcher(), &search.matcher, start.open()?, start.real());
        let hits = hits.map_err(|error| start.failed(error))?;
        if hits.binary && hits.lines.is_empty() {
            return Err(format!("{start} is a binary file, and only text can be searched"));
        }
        search.keep(hits);
        return Ok(search.report(0));
    }
    let (shared, only) = (&search, &only);
    let forbidden = walk(job, &start, Ignored::Skip, || {
        // A matcher's scratch space is quickest on the thread that used it first.
        let (mut searcher, matcher) = (shared.searcher(), shared.matcher.clone());
        move |entry: &Entry<'_>| {
            if entry.name.as_encoded_bytes().starts_with(b".") {
                Step::Next
            } else if entry.is_dir {
                if job.refuses(entry.path) { Step::Next } else { Step::Enter }
            } else if only.as_ref().is_none_or(|only| only.matches(entry.path)) {
                shared.entry(&mut searcher, &matcher, entry)
            } else {
                Step::Next
            }
        }
    })?;
    Ok(search.report(forbidden))
}

struct Search<'a> {
    job: &'a Job,
    matcher: RegexMatcher,
    files_only: bool,
    context: usize,
    limit: usize,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    files: Vec<(PathBuf, Vec<Line>)>,
    size: Size,
    unreadable: usize,
}

struct Line {
    text: String,
    is_match: bool,
}

#[derive(Default)]
struct Size {
    matches: usize,
    bytes: usize,
}

impl Size {
    /// One match past the limit is collected, which proves that the result is truncated.
    fn add(&mut self, line: &Line, limit: usize) -> bool {
        self.matches += usize::from(line.is_match);
        self.bytes += line.text.len();
        self.matches <= limit && self.bytes <= MAX_BYTES
    }
}

impl<'a> Search<'a> {
    fn new(job: &'a Job, arguments: &Arguments) -> Outcome<Self> {
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(arguments.ignore_case == Some(true))
            .fixed_strings(arguments.literal == Some(true))
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(10 << 20)
            .dfa_size_limit(10 << 20)
            .build(&arguments.pattern)
            .map_err(|error| format!("invalid pattern (set literal to search for plain text): {error}"))?;
        let files_only = arguments.files_only == Some(true);
        let context = if files_only { 0 } else { arguments.context.unwrap_or(0).min(MAX_CONTEXT) };
        let limit = arguments.limit.map_or(DEFAULT_MATCHES, NonZeroUsize::get);
        Ok(Self { job, matcher, files_only, context, limit, found: Mutex::default() })
    }

    fn searcher(&self) -> Searcher {
        SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .line_number(!self.files_only)
            .before_context(self.context)
            .after_context(self.context)
            .build()
    }

    /// Most files have no match, so the policies are asked only about one that would leave a trace in the result.
    fn entry(&self, searcher: &mut Searcher, matcher: &RegexMatcher, entry: &Entry<'_>) -> Step {
        match open_in(entry.parent, entry.name).and_then(|file| self.file(searcher, matcher, file, entry.path)) {
            Ok(hits) if hits.lines.is_empty() => {}
            _ if self.job.refuses(entry.path) => {}
            Ok(hits) => return self.keep(hits),
            Err(_) => self.found.lock().unreadable += 1,
        }
        Step::Next
    }

    fn file<'p>(
        &'p self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        file: File,
        path: &'p Path,
    ) -> io::Result<Hits<'p>> {
        let mut hits = Hits { search: self, path, lines: Vec::new(), size: Size::default(), binary: false };
        searcher.search_reader(matcher, Cancellable(file, self.job), &mut hits)?;
        Ok(hits)
    }

    fn keep(&self, hits: Hits<'_>) -> Step {
        let mut found = self.found.lock();
        let has_room = hits.lines.iter().all(|line| found.size.add(line, self.limit));
        found.files.push((hits.path.to_owned(), hits.lines));
        if has_room { Step::Next } else { Step::Stop }
    }

    fn report(self, forbidden: usize) -> String {
        let mut found = self.found.into_inner();
        found.files.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let (mut text, mut size) = (String::new(), Size::default());
        let complete = found.files.iter().flat_map(|(_, lines)| lines).all(|line| {
            let fits = size.add(line, self.limit);
            text += if fits { &line.text } else { "" };
            fits
        });
        if text.is_empty() {
            text += "No matches.\n";
        }
        let advice = "more matches exist; narrow the pattern, path or glob, or raise limit";
        bounded(text, !complete, advice) + &unreadable_note(found.unreadable + forbidden)
    }
}

/// What one file adds to the result.
struct Hits<'a> {
    search: &'a Search<'a>,
    path: &'a Path,
    lines: Vec<Line>,
    size: Size,
    binary: bool,
}

impl Hits<'_> {
    fn push(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> bool {
        let mut line = Line { text: self.search.job.shown(self.path), is_match };
        if let Some(number) = number {
            let mark = if is_match { ':' } else { '-' };
            line.text += &format!("{mark}{number}{mark}");
            push_line(&mut line.text, bytes, MAX_SHOWN_LINE_BYTES);
        } else {
            line.text.push('\n');
        }
        let has_room = self.size.add(&line, self.search.limit);
        self.lines.push(line);
        has_room && !self.search.files_only
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        Ok(self.push(line.line_number(), line.bytes(), true))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        Ok(self.push(line.line_number(), line.bytes(), false))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}
