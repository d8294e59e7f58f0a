//! `read_file`.

use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZeroUsize;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use super::output::{MAX_BYTES, push_line};
use super::workspace::{Cancellable, Job};
use crate::tool::Outcome;

pub(super) const DEFAULT_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    path: String,
    offset: Option<usize>,
    limit: Option<NonZeroUsize>,
}

pub(super) fn read_file(job: &Job, arguments: Arguments) -> Outcome {
    let place = job.locate(&arguments.path)?;
    let file = Cancellable(place.open()?, job);
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let first = arguments.offset.unwrap_or(1).max(1);
    let limit = arguments.limit.map_or(DEFAULT_LINES, NonZeroUsize::get);
    numbered(BufReader::with_capacity(1 << 16, Text(decoded)), first, limit).map_err(|error| place.failed(error))
}

fn numbered(mut reader: impl BufRead, first: usize, limit: usize) -> io::Result<String> {
    let mut skipped = 0;
    while skipped + 1 < first && reader.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    if reader.fill_buf()?.is_empty() {
        return match skipped {
            0 => Ok("[The file is empty]\n".into()),
            _ => Err(io::Error::other(format!("offset {first} is past the end; the last line is {skipped}"))),
        };
    }
    let (mut out, mut line) = (String::new(), Vec::new());
    for number in first.. {
        line.clear();
        if reader.by_ref().take(MAX_LINE_BYTES as u64 + 4).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let before = out.len();
        out += &format!("{number}\t");
        push_line(&mut out, &line, MAX_LINE_BYTES);
        if number - first == limit || out.len() > MAX_BYTES {
            out.truncate(before);
            out += &format!("[Truncated: more lines follow; go on with offset {number}]\n");
            break;
        }
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
    }
    Ok(out)
}

/// Fails at a NUL, by which git and ripgrep also know a binary file.
struct Text<R>(R);

impl<R: Read> Read for Text<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        match memchr::memchr(0, &buffer[..count]) {
            Some(_) => Err(io::Error::other("it is a binary file, and only text can be read")),
            None => Ok(count),
        }
    }
}
