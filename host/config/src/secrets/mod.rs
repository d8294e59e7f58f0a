//! Telling a server's secrets from its other settings, to hide them from people and to remove them from results.

mod detect;

use std::ops::Range;

use percent_encoding::percent_decode_str;

use self::detect::may_name_secret;
pub use self::detect::{is_secret, is_secret_name};
use crate::variables::{PROJECT_MARK, is_variable_name};

/// What people see in place of a secret.
pub const HIDDEN: &str = "***";

/// A shorter value would also be found in ordinary text.
const MIN_SECRET_LENGTH: usize = 12;

/// So many letters and digits in a row are not shown, whatever they are called.
const MIN_RANDOM_LENGTH: usize = 20;

/// Whether the value of the variable `name` is a path.
pub(crate) fn is_path(name: &str, value: &str) -> bool {
    // One Base64 key in 64 starts with a slash.
    let is_base64 = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && value.bytes().filter(u8::is_ascii_uppercase).count() * 5 > value.len();
    let starts_as_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
    (starts_as_path && !is_base64) || (value == "~" && !is_secret_name(name))
}

/// The secrets met while one server is resolved, each with the name under which it was first met.
#[derive(Default)]
pub(crate) struct KnownSecrets {
    found: Vec<(String, String)>,
    /// The server's `secret_env` and `plain_env`.
    marked_secret: Vec<String>,
    marked_plain: Vec<String>,
    plain_values: Vec<String>,
}

impl KnownSecrets {
    pub(crate) fn marked(secret: &[String], plain: &[String]) -> Self {
        Self { marked_secret: secret.to_vec(), marked_plain: plain.to_vec(), ..Self::default() }
    }

    pub(crate) fn note(&mut self, name: &str, secret: &str) {
        let secret = secret.trim();
        if secret.chars().count() >= MIN_SECRET_LENGTH && !secret.contains(PROJECT_MARK) {
            self.found.push((secret.to_owned(), name.to_owned()));
        }
    }

    /// Notes what is secret in a variable or a header.
    pub(crate) fn note_variable(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if self.marked_plain.iter().any(|marked| marked == name) {
            self.plain_values.push(value.to_owned());
        } else if is_secret(name, without_scheme(value)) {
            self.note(name, without_scheme(value));
        }
        // A proxy's address may be written without its scheme.
        let is_bare_proxy = name.to_ascii_lowercase().ends_with("_proxy") && !value.contains("://");
        let text = format!("{}{value}", if is_bare_proxy { "http://" } else { "" });
        let is_url_with_password = !text.contains(char::is_whitespace) && url_passwords(&text).next().is_some();
        if is_url_with_password || self.marked_secret.iter().any(|marked| marked == name) {
            self.note(name, value);
        }
        self.note_within(name, &text);
    }

    pub(crate) fn note_args(&mut self, args: &[String]) {
        for (arg, flag) in with_secret_flags(args) {
            self.note_variable(flag.unwrap_or("args"), arg);
        }
    }

    /// Notes the passwords and the values with a secret's name that a URL, a script or some JSON holds.
    pub(crate) fn note_within(&mut self, name: &str, text: &str) {
        for part in secret_parts(text).map(|range| &text[range]).filter(|part| !is_path("", part)) {
            self.note(name, part);
            self.note(name, &percent_decode_str(part).decode_utf8_lossy());
        }
    }

    /// Notes the default in each `${KEY:-default}` of text that is not yet expanded.
    pub(crate) fn note_defaults(&mut self, text: &str) {
        for range in named_values(text) {
            let Some(before) = text[..range.start].strip_suffix(":-") else { continue };
            let (name, default) = (before.rsplit(|c| !is_name_char(c)).next().unwrap_or_default(), &text[range]);
            if self.marked_plain.iter().any(|marked| marked == name) {
                self.plain_values.push(default.to_owned());
            } else if !default.contains("${") && !is_path("", default) {
                self.note(name, default);
            }
        }
    }

    /// The values, the longest first, and their names.
    pub(crate) fn finish(mut self) -> (Vec<String>, Vec<String>) {
        self.found.retain(|(value, _)| !self.plain_values.contains(value));
        self.found.sort_by(|(a, _), (b, _)| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        self.found.dedup_by(|(a, _), (b, _)| a == b);
        self.found.into_iter().unzip()
    }
}

/// The secrets in one variable, the longest first.
pub fn secrets_in(name: &str, value: &str) -> Vec<String> {
    let mut known = KnownSecrets::default();
    known.note_variable(name, value);
    known.finish().0
}

pub(crate) fn shown_args(args: &[String]) -> Vec<String> {
    let show = |(arg, flag): (&str, Option<&str>)| match flag {
        Some(flag) if is_worth_hiding(arg) && (is_secret_name(flag) || is_secret(flag, arg)) => HIDDEN.into(),
        _ => shown(arg),
    };
    with_secret_flags(args).map(show).collect()
}

/// `text` with whatever is or may be a secret replaced by [`HIDDEN`].
pub fn shown(text: &str) -> String {
    let named = secret_parts(text).filter(|range| is_worth_hiding(&text[range.clone()]));
    let random = runs(text, |c| c.is_ascii_alphanumeric()).filter(|range| {
        let run = &text[range.clone()];
        run.len() >= MIN_RANDOM_LENGTH && run.contains(|c: char| c.is_ascii_digit())
    });
    let mut hidden: Vec<_> = named.chain(random).collect();
    hidden.sort_by_key(|range| range.start);

    let mut shown = String::new();
    let mut copied = 0;
    for range in hidden {
        if range.start >= copied {
            shown.extend([&text[copied..range.start], HIDDEN]);
        }
        copied = copied.max(range.end);
    }
    shown + &text[copied..]
}

/// A reference such as `${TOKEN}` says where the secret is, and not what it is.
fn is_worth_hiding(value: &str) -> bool {
    let reference = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    !value.is_empty() && !reference.is_some_and(is_variable_name)
}

/// Each argument, and the flag such as `--token` whose value it is.
fn with_secret_flags(args: &[String]) -> impl Iterator<Item = (&str, Option<&str>)> {
    let previous = std::iter::once("").chain(args.iter().map(String::as_str));
    let pairs = args.iter().zip(previous);
    pairs
        .map(|(arg, previous)| (arg.as_str(), (is_secret_flag(previous) && !arg.starts_with("--")).then_some(previous)))
}

fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--no-") && word.chars().all(is_name_char) && may_name_secret(word)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

fn without_scheme(credential: &str) -> &str {
    let is_scheme = |word: &str| ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    credential.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(credential, |(_, rest)| rest.trim_start())
}

fn secret_parts(text: &str) -> impl Iterator<Item = Range<usize>> {
    url_passwords(text).chain(named_values(text))
}

fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, separator)| {
        let start = at + separator.len();
        let authority = text[start..].split(|c: char| c == '/' || c.is_whitespace()).next()?;
        let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
        let password_start = start + user.len() + 1;
        Some(password_start..password_start + password.len())
    })
}

/// The values in `KEY=value`, `--key value`, `Key: value`, `"key": "value"` and `${KEY:-value}`.
fn named_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut covered = 0;
    runs(text, is_name_char).filter_map(move |name| {
        let word = &text[name.clone()];
        if name.start < covered || !may_name_secret(word) {
            return None;
        }
        let value = value_after(text, name).filter(|at| is_secret_name(word) || is_secret(word, &text[at.clone()]))?;
        covered = value.end;
        Some(value)
    })
}

fn value_after(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let after = &text[name.end..];
    let range_of = |rest: &str, length: Option<usize>| {
        let start = text.len() - rest.len();
        Some(start..start + length.unwrap_or(rest.len()))
    };
    if let Some(default) = after.strip_prefix(":-") {
        return range_of(default, default.find('}'));
    }
    let is_whole_text = name.start == 0;
    let rest = ["=", ": ", "\":"]
        .iter()
        .find_map(|separator| after.strip_prefix(separator))
        .or_else(|| after.strip_prefix(':').filter(|_| is_whole_text))
        .or_else(|| after.strip_prefix(' ').filter(|rest| is_secret_flag(&text[name]) && !rest.starts_with('-')))?
        .trim_start();
    if let Some(quote) = rest.chars().next().filter(|c| "\"'".contains(*c)) {
        let quoted = without_scheme(&rest[1..]);
        return range_of(quoted, quoted.find(quote));
    }
    let rest = without_scheme(rest);
    // An argument that is one assignment has no separators in it, while a script or a query has.
    let is_one_value = is_whole_text && (text.starts_with('-') || !rest.contains(' '));
    range_of(rest, rest.find(|c: char| !is_one_value && (c.is_whitespace() || "&;\"'".contains(c))))
}

/// The longest stretches of characters that `belongs` accepts.
fn runs(text: &str, belongs: fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(belongs)?;
        end = text[start..].find(|c| !belongs(c)).map_or(text.len(), |length| start + length);
        Some(start..end)
    })
}
