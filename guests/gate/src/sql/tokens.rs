//! SQL tokens, without comments.

/// Engines disagree on where strings and comments end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Nested comments, dollar quotes, and backslash escapes only in `E'…'`.
    Postgres,
    /// `#` comments, backslash escapes, and code inside `/*! … */`.
    MySql,
    /// SQLite and SQL Server: `[names]`, and none of the above.
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A keyword, a bare name or a number.
    Word(&'a str),
    /// A string or a quoted name.
    Quoted,
    Sign(u8),
}

#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    at: usize,
    dialect: Dialect,
    /// After `DO`, a dollar quote holds code that runs at once.
    in_block: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Self { text: text.trim_start_matches('\u{feff}'), at: 0, dialect, in_block: false }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn skip_while(&mut self, test: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| test(byte)).count();
    }

    /// A doubled quote reads as two strings side by side, which comes to the same.
    fn quoted(&mut self, close: u8, escapes: bool) -> Token<'a> {
        while let Some(&byte) = self.rest().first() {
            self.at += if escapes && byte == b'\\' { 2 } else { 1 };
            if byte == close {
                break;
            }
        }
        Token::Quoted
    }

    fn block_comment(&mut self) {
        let mut depth = 1;
        self.at += 1;
        while depth > 0 {
            let (step, change) = match self.rest() {
                [] => return,
                [b'*', b'/', ..] => (2, -1),
                [b'/', b'*', ..] if self.dialect == Dialect::Postgres => (2, 1),
                _ => (1, 0),
            };
            self.at += step;
            depth += change;
        }
    }

    fn dollar_quote(&mut self, start: usize) -> Token<'a> {
        self.skip_while(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        if self.rest().first() != Some(&b'$') {
            return Token::Sign(b'$');
        }
        self.at += 1;
        if self.in_block {
            return Token::Sign(b';');
        }
        let tag = &self.text[start..self.at];
        self.at = self.text[self.at..].find(tag).map_or(self.text.len(), |end| self.at + end + tag.len());
        Token::Quoted
    }
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let mysql = self.dialect == Dialect::MySql;
        loop {
            self.skip_while(|byte| byte <= b' ');
            let (start, rest) = (self.at, self.rest());
            self.at += 1;
            match *rest {
                [] => return None,
                [b'-', b'-', next, ..] if mysql && next > b' ' => return Some(Token::Sign(b'-')),
                [b'-', b'-', ..] => self.skip_while(|byte| byte != b'\n' && byte != b'\r'),
                [b'#', ..] if mysql => self.skip_while(|byte| byte != b'\n'),
                [b'/', b'*', b'!', ..] if mysql => {
                    self.at += 2;
                    self.skip_while(|byte| byte.is_ascii_digit());
                }
                [b'/', b'*', ..] => self.block_comment(),
                [quote @ (b'\'' | b'"' | b'`'), ..] => return Some(self.quoted(quote, mysql && quote != b'`')),
                [b'[', ..] if self.dialect == Dialect::Plain => return Some(self.quoted(b']', false)),
                [b'e' | b'E', b'\'', ..] if self.dialect == Dialect::Postgres => {
                    self.at += 1;
                    return Some(self.quoted(b'\'', true));
                }
                [b'$', ..] if self.dialect == Dialect::Postgres => return Some(self.dollar_quote(start)),
                [byte, ..] if in_word(byte) => {
                    self.skip_while(in_word);
                    let word = &self.text[start..self.at];
                    self.in_block |= word.eq_ignore_ascii_case("do");
                    return Some(Token::Word(word));
                }
                [byte, ..] => return Some(Token::Sign(byte)),
            }
        }
    }
}
