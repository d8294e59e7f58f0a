//! POSIX shell syntax with Bash's common additions, read in one pass. Malformed input is read as far as it goes.

use std::mem::take;

use super::{Command, SUBSTITUTION, TooDeep, Walk, WordList, deeper};

impl Walk<'_> {
    pub(super) fn script(&mut self, text: &str, depth: usize) -> Result<(), TooDeep> {
        Parser::new(self, text).list(false, depth)
    }
}

struct Parser<'p, 'v> {
    walk: &'p mut Walk<'v>,
    text: &'p str,
    at: usize,
    /// Where the script goes on after the here-documents of the current line.
    after_documents: usize,
    /// In `((1 << 4))` the `<<` starts no here-document.
    in_arithmetic: bool,
}

/// The command being read.
#[derive(Default)]
struct Pending {
    words: WordList,
    files: WordList,
    input: String,
    substitutions_from: usize,
    pipeline_from: usize,
}

impl<'p, 'v> Parser<'p, 'v> {
    fn new(walk: &'p mut Walk<'v>, text: &'p str) -> Self {
        Self { walk, text, at: 0, after_documents: 0, in_arithmetic: false }
    }

    fn rest(&self) -> &'p str {
        &self.text[self.at..]
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn next_char(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|next| self.at += next.len_utf8())
    }

    /// `stop` must accept only ASCII bytes.
    fn take_until(&mut self, stop: impl Fn(u8) -> bool) -> &'p str {
        let rest = self.rest();
        let taken = &rest[..rest.bytes().position(stop).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    /// Reads commands up to the end, or in a group up to its `)`.
    fn list(&mut self, in_group: bool, depth: usize) -> Result<(), TooDeep> {
        let depth = deeper(depth)?;
        let first = self.walk.reported;
        let mut pending = Pending { substitutions_from: first, pipeline_from: first, ..Pending::default() };
        let mut word = String::new();
        let mut after_pipe = false;
        while let Some(byte) = self.peek() {
            match byte {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'\\' if self.eat("\\\n") || self.eat("\\\r\n") => {}
                b'#' => _ = self.take_until(|byte| byte == b'\n'),
                b'\n' => {
                    self.at = self.after_documents.max(self.at + 1);
                    if !after_pipe {
                        self.finish(&mut pending, false, depth)?;
                    }
                }
                b'|' => {
                    after_pipe = !self.eat("||") && (self.eat("|&") || self.eat("|"));
                    self.finish(&mut pending, after_pipe, depth)?;
                }
                b'&' if self.rest().starts_with("&>") => self.at += 1,
                b';' | b'&' | b')' => {
                    self.at += 1;
                    if byte == b')' && in_group {
                        break;
                    }
                    self.finish(&mut pending, false, depth)?;
                }
                // The body of a function follows its name.
                b'(' if self.eat("()") => self.finish(&mut pending, false, depth)?,
                b'(' => {
                    after_pipe = false;
                    self.group(depth)?;
                }
                b'<' | b'>' if self.eat("<(") || self.eat(">(") => {
                    self.list(true, depth)?;
                    pending.words.push(SUBSTITUTION);
                }
                b'<' | b'>' => self.redirection(&mut pending, depth)?,
                _ => {
                    after_pipe = false;
                    let start = self.at;
                    self.word(&mut word, depth)?;
                    let is_descriptor = matches!(self.peek(), Some(b'<' | b'>'))
                        && self.text[start..self.at].bytes().all(|byte| byte.is_ascii_digit());
                    if !is_descriptor {
                        pending.words.push(&word);
                    }
                    word.clear();
                }
            }
        }
        self.finish(&mut pending, false, depth)
    }

    /// Reads from a `(` to its `)`.
    fn group(&mut self, depth: usize) -> Result<(), TooDeep> {
        self.at += 1;
        let outer = self.in_arithmetic;
        self.in_arithmetic |= self.peek() == Some(b'(');
        self.list(true, depth)?;
        self.in_arithmetic = outer;
        Ok(())
    }

    fn finish(&mut self, pending: &mut Pending, piped: bool, depth: usize) -> Result<(), TooDeep> {
        let Pending { words, files, input, substitutions_from, pipeline_from } = take(pending);
        if !words.is_empty() || !files.is_empty() {
            let around = Command {
                files: files.words(),
                input: &input,
                substitutions_from,
                pipeline_from,
                ..Command::default()
            };
            self.walk.command(words.words(), &around, depth)?;
        }
        pending.substitutions_from = self.walk.reported;
        pending.pipeline_from = if piped { pipeline_from } else { self.walk.reported };
        if piped {
            let mut words = words.words();
            match words.next() {
                Some("echo" | "printf") => {
                    words.skip_options("");
                    pending.input = words.joined();
                }
                Some("cat") => pending.input = input,
                _ => {}
            }
        }
        Ok(())
    }

    fn redirection(&mut self, pending: &mut Pending, depth: usize) -> Result<(), TooDeep> {
        let operator = ["<<<", "<<-", "<<", ">>", ">|", ">&", "<&", "<>", "<", ">"]
            .into_iter()
            .find(|operator| self.eat(operator));
        while self.eat(" ") || self.eat("\t") {}
        let (start, mut target) = (self.at, String::new());
        self.word(&mut target, depth)?;
        match operator {
            Some("<<<") => pending.input = target,
            Some("<<" | "<<-") if self.in_arithmetic => {}
            Some("<<" | "<<-") => {
                let quoted = self.at - start != target.len();
                let body = self.here_document(&target);
                pending.input.clear();
                if quoted {
                    pending.input.push_str(body);
                } else {
                    Parser::new(self.walk, body).expanding(&mut pending.input, false, deeper(depth)?)?;
                }
            }
            _ if target.is_empty() => {}
            _ => pending.files.push(&target),
        }
        Ok(())
    }

    /// Looks ahead for the body, so that the command has it when it is reported.
    fn here_document(&mut self, delimiter: &str) -> &'p str {
        let start = if self.after_documents > self.at {
            self.after_documents
        } else {
            self.rest().find('\n').map_or(self.text.len(), |end| self.at + end + 1)
        };
        let mut end = start;
        self.after_documents = self.text.len();
        for line in self.text[start..].split_inclusive('\n') {
            if line.trim_ascii() == delimiter {
                self.after_documents = end + line.len();
                break;
            }
            end += line.len();
        }
        &self.text[start..end]
    }

    fn word(&mut self, out: &mut String, depth: usize) -> Result<(), TooDeep> {
        let ends_word =
            |byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>');
        loop {
            out.push_str(self.take_until(|byte| ends_word(byte) || matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`')));
            match self.peek() {
                Some(b'\\') => {
                    self.at += 1;
                    let on_drive = matches!(out.as_bytes(), [_, b':'] | [_, b':', b'\\', ..]);
                    if on_drive && self.peek().is_some_and(|next| next.is_ascii_alphanumeric() || next == b'.') {
                        out.push('\\'); // A Windows path.
                    } else if !self.eat("\n") && !self.eat("\r\n") {
                        out.extend(self.next_char());
                    }
                }
                Some(b'\'') => {
                    self.at += 1;
                    out.push_str(self.take_until(|byte| byte == b'\''));
                    self.eat("'");
                }
                Some(b'"') => {
                    self.at += 1;
                    self.expanding(out, true, depth)?;
                }
                Some(b'$') if self.eat("$'") => self.ansi_c_string(out),
                Some(b'$' | b'`') => self.expansion(out, depth)?,
                _ => return Ok(()),
            }
        }
    }

    /// Text in which only substitutions are live: up to a closing quote, or all of a here-document.
    fn expanding(&mut self, out: &mut String, in_quotes: bool, depth: usize) -> Result<(), TooDeep> {
        loop {
            out.push_str(self.take_until(|byte| matches!(byte, b'\\' | b'$' | b'`') || (in_quotes && byte == b'"')));
            match self.peek() {
                Some(b'\\') => {
                    self.at += 1;
                    match self.next_char() {
                        Some('\n') => {}
                        Some(escaped @ ('$' | '`' | '"' | '\\')) => out.push(escaped),
                        other => out.extend(['\\'].into_iter().chain(other)),
                    }
                }
                Some(b'$' | b'`') => self.expansion(out, depth)?,
                _ => {
                    self.eat("\"");
                    return Ok(());
                }
            }
        }
    }

    fn expansion(&mut self, out: &mut String, depth: usize) -> Result<(), TooDeep> {
        if self.eat("`") {
            let mut script = String::new();
            while let Some(next) = self.next_char().filter(|&next| next != '`') {
                let escaped = next == '\\' && matches!(self.peek(), Some(b'`' | b'\\' | b'$'));
                script.extend(if escaped { self.next_char() } else { Some(next) });
            }
            self.walk.script(&script, depth)?;
        } else {
            self.at += 1;
            if self.peek() != Some(b'(') {
                out.push('$');
                return Ok(());
            }
            self.group(depth)?;
        }
        out.push_str(SUBSTITUTION);
        Ok(())
    }

    fn ansi_c_string(&mut self, out: &mut String) {
        while let Some(next) = self.next_char().filter(|&next| next != '\'') {
            out.extend(match next {
                '\\' if self.eat("n") => Some('\n'),
                '\\' if self.eat("t") => Some('\t'),
                '\\' => self.next_char(),
                _ => Some(next),
            });
        }
    }
}
