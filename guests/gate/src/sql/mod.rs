//! Finds `DROP`, `TRUNCATE`, and `DELETE` with no `WHERE`.

#[cfg(test)]
mod tests;
mod tokens;

use mews_policy_kit::text::{Lower, listed};
use tokens::{Dialect, Token, Tokens};

use crate::hazard::Hazard;

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Sql,
    /// The text may be prose, so it counts only where it has the shape of a statement.
    Guess,
}

const STATEMENTS: &str = "select with insert update delete drop truncate alter create begin start commit rollback \
    set use explain do declare if merge pragma lock call exec go grant revoke";
const OBJECTS: &str = "table tables database schema index view materialized trigger function procedure routine sequence \
    type domain extension user role owned policy tablespace temporary foreign event rule publication subscription \
    server keyspace column constraint partition";
/// Words that may stand beside the names in a `DROP`, `TRUNCATE` or `DELETE`.
const MODIFIERS: &str = "if exists only cascade restrict concurrently restart continue identity from as on by with force \
    purge sync returning using limit order join where cluster";

pub fn check(text: &str, reading: Reading) -> Option<Hazard> {
    // The engine is unknown, so text that engines read differently is read in each way.
    let ambiguous = text.contains(['\\', '#', '[']) || text.contains("/*") || text.contains("--");
    let dialects = [Dialect::Postgres, Dialect::MySql, Dialect::Plain];
    dialects[..if ambiguous { 3 } else { 1 }]
        .iter()
        .find_map(|&dialect| statements(Tokens::new(text, dialect), reading))
}

fn is(token: Option<Token>, words: &str) -> bool {
    matches!(token, Some(Token::Word(word)) if listed(words, word))
}

fn statements(mut tokens: Tokens, reading: Reading) -> Option<Hazard> {
    while let Some(first) = tokens.clone().next() {
        let is_prose = reading == Reading::Guess && matches!(first, Token::Word(word) if !listed(STATEMENTS, word));
        let only_plans = is(Some(first), "explain") && !tokens.clone().take(8).any(|token| is(Some(token), "analyze"));
        if is_prose || only_plans || is(Some(first), "grant revoke") {
            tokens.find(|token| *token == Token::Sign(b';'));
        } else if let Some(hazard) = statement(&mut tokens, reading) {
            return Some(hazard);
        }
    }
    None
}

/// Reads up to the next `;`. Keywords count anywhere in it, for the sake of CTEs, blocks and missing semicolons.
fn statement(tokens: &mut Tokens, reading: Reading) -> Option<Hazard> {
    let alters = is(tokens.clone().next(), "alter");
    let mut depth = 0_usize;
    // The depth of a DELETE that has met no WHERE yet.
    let mut unbounded = None;
    let mut previous = None;
    while let Some(token) = tokens.next() {
        let starts = previous.is_none() || is(previous, "begin go");
        let next = || tokens.clone().next();
        let shaped = |alias| reading == Reading::Sql || reads_as_names(tokens.clone(), alias);
        match token {
            Token::Sign(b';') => break,
            Token::Sign(b'(') => depth += 1,
            Token::Sign(b')') if unbounded == Some(depth) => break,
            Token::Sign(b')') => depth = depth.saturating_sub(1),
            Token::Word(word) if previous != Some(Token::Sign(b'.')) => match Lower::new(word).bytes() {
                b"drop" if alters && !is(next(), "default not identity expression") => return Some(Hazard::SqlDrop),
                b"drop" if is(next(), OBJECTS) && shaped(false) => return Some(Hazard::SqlDrop),
                b"drop" if starts && reading == Reading::Sql && next().is_some() => return Some(Hazard::SqlDrop),
                b"truncate" if (starts || is(next(), "table partition")) && shaped(false) => {
                    if matches!(next(), Some(Token::Word(_) | Token::Quoted | Token::Sign(b'['))) {
                        return Some(Hazard::SqlTruncate);
                    }
                }
                b"delete"
                    if (is(next(), "from") || (starts && reading == Reading::Sql && next().is_some()))
                        && shaped(true) =>
                {
                    if unbounded.is_some() {
                        break;
                    }
                    unbounded = Some(depth);
                }
                b"select" | b"update" | b"insert" if unbounded == Some(depth) => break,
                b"where" if unbounded == Some(depth) && !is_always_true(tokens.clone()) => unbounded = None,
                _ => {}
            },
            _ => {}
        }
        previous = Some(token);
    }
    unbounded.map(|_| Hazard::SqlDeleteAll)
}

/// Whether a list of names follows, as in `TABLE a, b.c CASCADE`, and not a phrase such as `table syntax in postgres`.
fn reads_as_names(tokens: Tokens, alias: bool) -> bool {
    let (mut named, mut after_name) = (false, false);
    for token in tokens.take(16) {
        match token {
            Token::Sign(b';' | b'(' | b')') => break,
            Token::Sign(b'?' | b'!') => return false,
            Token::Sign(b'-') if !named => return false,
            Token::Sign(_) => after_name = false,
            Token::Word(word) if listed("vs versus or and in", word) => return false,
            Token::Word(word) if named && listed(MODIFIERS, word) => break,
            Token::Word(word) if named && listed(STATEMENTS, word) => break,
            Token::Word(word) if listed(MODIFIERS, word) => {}
            Token::Word(word) if !named && listed(OBJECTS, word) => {}
            Token::Word(word) if after_name && !(alias && word.len() <= 2) => return false,
            Token::Word(_) | Token::Quoted => (named, after_name) = (true, true),
        }
    }
    // `DELETE FROM user` names its table with a keyword.
    named || alias
}

/// `WHERE true` and `WHERE 1 = 1` with nothing more.
fn is_always_true(mut tokens: Tokens) -> bool {
    if !is(tokens.next(), "true 1") {
        return false;
    }
    let mut next = tokens.next();
    if next == Some(Token::Sign(b'=')) && is(tokens.next(), "1") {
        next = tokens.next();
    }
    matches!(next, None | Some(Token::Sign(b';' | b')'))) || is(next, "returning or")
}
