//! The functions and filters that templates have beyond MiniJinja's own.

use jiff::Timestamp;
use mews_contract::grouped;
use minijinja::value::{Kwargs, Rest, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, State, Value};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{invalid, json, text};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// What has a meaning in a field's name.
const FIELD_SYNTAX: &AsciiSet = &CONTROLS.add(b'%').add(b'.').add(b'[');

pub fn add_to(environment: &mut Environment<'static>) {
    environment.add_function("url", url);
    environment.add_function("now", || Timestamp::now().as_millisecond());
    environment.add_filter("time", |millis: i64| {
        Timestamp::from_millisecond(millis).map(|time| time.to_string()).map_err(invalid)
    });
    environment.add_filter("number", |state: &State, number: f64, digits: Option<usize>| {
        grouped(number, digits.unwrap_or(0), state.lookup("language").unwrap_or_default().as_str().unwrap_or_default())
    });
    environment.add_filter("search", search);
    environment.add_filter("field_key", |key: &str| utf8_percent_encode(key, FIELD_SYNTAX).to_string());
    environment.add_filter("shell_words", |words: Vec<String>| shell_words::join(words));
    environment.add_filter("visible", |text: &str| mews_contract::visible(text).into_owned());
    environment.add_filter("runs", text::runs);
    environment.add_filter("clip", text::clip);
    environment.add_filter("pieces", text::pieces);
    environment.add_filter("diff", text::diff);
    environment.add_filter("pretty", json::pretty);
    environment.add_filter("parse_json", |text: &str| json::parse(text).unwrap_or_else(|_| Value::from(text)));
}

/// Fills each `{}` of the pattern, and adds the keyword arguments as the query.
pub fn url(pattern: String, arguments: Rest<ValueOrKwargs>) -> Result<String, Error> {
    let arguments = arguments.into_values();
    let (parts, query): (&[Value], Kwargs) = from_args(&arguments)?;
    let encoded = |value: &Value| {
        let text = value.as_str().map_or_else(|| json::pretty(value), String::from);
        utf8_percent_encode(&text, RESERVED).to_string()
    };
    let mut url = parts.iter().fold(pattern, |url, part| url.replacen("{}", &encoded(part), 1));
    for key in query.args() {
        let value: Value = query.peek(key)?;
        if !(value.is_undefined() || value.is_none() || value.as_str() == Some("")) {
            let separator = if url.contains('?') { "&" } else { "?" };
            url.extend([separator, &encoded(&Value::from(key)), "=", &encoded(&value)]);
        }
    }
    Ok(url)
}

/// The items whose fields hold every one of the words.
fn search(items: &Value, words: &Value, fields: Rest<String>) -> Result<Value, Error> {
    let words = words.as_str().unwrap_or_default().to_lowercase();
    let matches = |item: &Value| {
        let texts = fields.iter().filter_map(|field| Some(item.get_attr(field).ok()?.as_str()?.to_lowercase()));
        let texts: Vec<_> = texts.collect();
        words.split_whitespace().all(|word| texts.iter().any(|text| text.contains(word)))
    };
    Ok(items.try_iter()?.filter(|item| words.is_empty() || matches(item)).collect())
}
