//! JSON as template values and back. A person who approves a call must see each of its digits.

use std::fmt;
use std::sync::Arc;

use mews_wire::json::{Json, Kind, Token, Tokens, quote};
use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{Error, Value};

/// What lies deeper stays text.
const MAX_DEPTH: usize = 32;

/// JSON that no other value could hold unchanged.
#[derive(Debug)]
struct Verbatim(String);

impl Object for Verbatim {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn parse(text: &str) -> Result<Value, Error> {
    let json = Json::parse(text).map_err(crate::invalid)?;
    Ok(next_value(json.text(), &mut json.tokens(), 0).unwrap_or_default())
}

/// `None` at the end of the enclosing array or object. A key is read like a value.
fn next_value(text: &str, tokens: &mut Tokens<'_>, depth: usize) -> Option<Value> {
    Some(match tokens.next()? {
        Token::Close => return None,
        Token::Key(key) => match key.as_str()? {
            // Keys that differ only in half a surrogate pair would read alike, and one would hide the other.
            name if name.contains(char::REPLACEMENT_CHARACTER) => Value::from(&key.text()[1..key.text().len() - 1]),
            name => Value::from(name),
        },
        Token::Scalar(scalar) => scalar_value(scalar),
        Token::Open(_) if depth == MAX_DEPTH => {
            let start = tokens.offset() - 1;
            tokens.skip_container();
            Value::from_object(Verbatim(text[start..tokens.offset()].to_owned()))
        }
        Token::Open(kind) => {
            let mut next = || next_value(text, tokens, depth + 1);
            match kind {
                Kind::Object => Value::from_pairs(std::iter::from_fn(|| Some((next()?, next()?)))),
                _ => std::iter::from_fn(next).collect(),
            }
        }
    })
}

fn scalar_value(scalar: Json<'_>) -> Value {
    let text = scalar.text();
    match scalar.kind() {
        Kind::String => Value::from(scalar.as_str()),
        Kind::Number => {
            let number = scalar.as_i64().map(Value::from).or_else(|| text.parse::<f64>().ok().map(Value::from));
            let exact = number.filter(|number| number.to_string() == text);
            exact.unwrap_or_else(|| Value::from_object(Verbatim(text.to_owned())))
        }
        _ => Value::from(scalar.as_bool()),
    }
}

pub fn pretty(value: &Value) -> String {
    let text = compact(value);
    Json::parse(&text).map(mews_wire::pretty).unwrap_or_else(|_| quote(&text))
}

fn compact(value: &Value) -> String {
    let joined =
        |each: &dyn Fn(Value) -> String| Vec::from_iter(value.try_iter().into_iter().flatten().map(each)).join(",");
    let member =
        |key: Value| format!("{}:{}", quote(&key.to_string()), compact(&value.get_item(&key).unwrap_or_default()));
    match value.kind() {
        ValueKind::Map => format!("{{{}}}", joined(&member)),
        ValueKind::Seq | ValueKind::Iterable => format!("[{}]", joined(&|item| compact(&item))),
        ValueKind::String => quote(value.as_str().unwrap_or_default()),
        ValueKind::None | ValueKind::Undefined => "null".into(),
        ValueKind::Bool => value.is_true().to_string(),
        _ => value.to_string(),
    }
}
