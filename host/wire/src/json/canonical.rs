//! One spelling for each value, to compare and hash by.

use super::string::{Piece, pieces, write_escaped, write_unit};
use super::{Json, Kind, Token};

/// An object or array whose children are written apart, so that an object's can be sorted.
struct Open {
    kind: Kind,
    children: Vec<String>,
    key: String,
}

impl Json<'_> {
    /// The value with sorted keys, uniform escapes and no white space. Numbers stay as written.
    pub fn canonical(self) -> String {
        let mut stack: Vec<Open> = Vec::new();
        for token in self.tokens() {
            let value = match token {
                Token::Open(kind) => {
                    stack.push(Open { kind, children: Vec::new(), key: String::new() });
                    continue;
                }
                Token::Key(key) => {
                    if let Some(object) = stack.last_mut() {
                        object.key = scalar(key) + ":";
                    }
                    continue;
                }
                Token::Scalar(value) => scalar(value),
                Token::Close => stack.pop().map(close).unwrap_or_default(),
            };
            match stack.last_mut() {
                Some(parent) => parent.children.push(std::mem::take(&mut parent.key) + &value),
                None => return value,
            }
        }
        String::new()
    }
}

fn close(Open { kind, mut children, .. }: Open) -> String {
    if kind == Kind::Array {
        return format!("[{}]", children.join(","));
    }
    children.sort_unstable();
    format!("{{{}}}", children.join(","))
}

fn scalar(value: Json<'_>) -> String {
    if value.kind() != Kind::String {
        return value.0.to_owned();
    }
    let mut out = String::with_capacity(value.0.len() + 1);
    out.push('"');
    for (piece, spelling) in pieces(value.0) {
        match piece {
            Piece::Plain => out.push_str(spelling),
            Piece::Escaped(character) => write_escaped(&mut out, character.encode_utf8(&mut [0; 4])),
            Piece::LoneSurrogate(unit) => write_unit(&mut out, unit),
        }
    }
    out.push('"');
    out
}
