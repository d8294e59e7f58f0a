//! Finds the heading of a cell's column in a Markdown, CSV or TSV table.

use memchr::{memchr, memchr_iter, memrchr};

const DELIMITERS: [u8; 4] = *b"|,;\t";
const LONGEST_ROW: usize = 512;

/// For each delimiter, where the last row seen and its table's first row start. No row is climbed twice.
#[derive(Default)]
pub struct Tables([Option<(usize, usize)>; DELIMITERS.len()]);

impl Tables {
    #[inline(always)]
    pub fn heading<'a>(&mut self, text: &'a [u8], cell: usize) -> Option<&'a [u8]> {
        let mut before = &text[cell.saturating_sub(40)..cell];
        while let [rest @ .., b' ' | b'"' | b'+' | b'(' | b'`'] = before {
            before = rest;
        }
        if matches!(before, [.., b'\n' | b'|' | b',' | b';' | b'\t']) { self.climb(text, cell) } else { None }
    }

    #[inline(never)]
    fn climb<'a>(&mut self, text: &'a [u8], cell: usize) -> Option<&'a [u8]> {
        let start = row_start(text, cell)?;
        let row = row_at(text, start);
        let delimiter = *row.iter().find(|byte| DELIMITERS.contains(byte))?;
        let last = &mut self.0[DELIMITERS.iter().position(|&other| other == delimiter)?];
        let columns = |row| memchr_iter(delimiter, row).count();
        let width = columns(row);

        let mut top = start;
        loop {
            if let Some((_, first)) = last.filter(|&(seen, _)| seen == top) {
                top = first;
                break;
            }
            match top.checked_sub(1).and_then(|end| row_start(text, end)) {
                Some(above) if columns(row_at(text, above)) == width => top = above,
                _ => break,
            }
        }
        *last = Some((start, top));
        let column = columns(&text[start..cell]);
        row_at(text, top).split(|&byte| byte == delimiter).nth(column).filter(|_| top < start)
    }
}

fn row_start(text: &[u8], inside: usize) -> Option<usize> {
    let from = inside.saturating_sub(LONGEST_ROW);
    memrchr(b'\n', &text[from..inside]).map(|at| from + at + 1).or((from == 0).then_some(0))
}

fn row_at(text: &[u8], start: usize) -> &[u8] {
    let row = &text[start..text.len().min(start + LONGEST_ROW)];
    &row[..memchr(b'\n', row).unwrap_or(row.len())]
}
