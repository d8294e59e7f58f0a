//! Telling a server's secrets from its other settings, to hide them from people and to remove them from results.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use crate::variables::{PROJECT_MARK, is_variable_name};

/// What people see in place of a secret.
pub const HIDDEN: &str = "***";

/// A shorter value would also be found in ordinary text.
const MIN_SECRET_LENGTH: usize = 12;

/// So many letters and digits in a row are not shown, whatever they are called.
const MIN_RANDOM_LENGTH: usize = 20;

/// Whether a variable, header, flag or query parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 7] = ["key", "token", "secret", "password", "passwd", "passphrase", "credential"];
    // These count only at the end of a name: `AUTH_USER` is no secret.
    const LAST_WORDS: [&str; 8] = ["auth", "authorization", "bearer", "cookie", "pass", "pat", "pwd", "sig"];
    let words = words(name);
    let is_secret = |word: &String| {
        let singular = word.trim_end_matches(|c: char| c == 's' || c.is_ascii_digit());
        ENDINGS.iter().any(|ending| singular.ends_with(ending))
    };
    let ends_as_secret = words.last().is_some_and(|word| LAST_WORDS.contains(&word.as_str()));
    ends_as_secret || (words.iter().any(is_secret) && !names_a_place(&words))
}

/// As in `KEY_FILE` or `SECRETS_REGION`.
fn names_a_place(words: &[String]) -> bool {
    words.last().is_some_and(|word| ["file", "path", "dir", "folder", "region"].contains(&word.as_str()))
}

/// The lower-case words of `API_KEY`, `--api-key` or `apiKey`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower_case = false;
    for c in name.chars() {
        if after_lower_case && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        after_lower_case = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether the value of the variable `name` is a path.
pub(crate) fn is_path(name: &str, value: &str) -> bool {
    // One Base64 key in 64 starts with a slash.
    let is_base64 = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && value.bytes().filter(u8::is_ascii_uppercase).count() * 5 > value.len();
    let starts_as_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
    (starts_as_path && !is_base64) || (value == "~" && !is_secret_name(name))
}

/// The secrets met while one server is resolved.
#[derive(Default)]
pub(crate) struct KnownSecrets(Vec<String>);

impl KnownSecrets {
    pub(crate) fn note(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.chars().count() >= MIN_SECRET_LENGTH && !secret.contains(PROJECT_MARK) {
            self.0.push(secret.to_owned());
        }
    }

    /// Notes what is secret in a variable or a header.
    pub(crate) fn note_variable(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if is_secret_name(name) && !is_path(name, value) {
            self.note(without_scheme(value));
        }
        if !value.contains(char::is_whitespace) && url_passwords(value).next().is_some() {
            self.note(value);
        }
        self.note_within(value);
    }

    pub(crate) fn note_args(&mut self, args: &[String]) {
        for (arg, is_value) in with_secret_flags(args) {
            self.note_variable(if is_value { "secret" } else { "" }, arg);
        }
    }

    /// Notes the passwords and the values with a secret's name that a URL, a script or some JSON holds.
    pub(crate) fn note_within(&mut self, text: &str) {
        for part in secret_parts(text).map(|range| &text[range]).filter(|part| !is_path("", part)) {
            self.note(part);
            self.note(&percent_decode_str(part).decode_utf8_lossy());
        }
    }

    /// Notes the default in each `${KEY:-default}` of text that is not yet expanded.
    pub(crate) fn note_defaults(&mut self, text: &str) {
        for default in named_values(text).filter(|range| text[..range.start].ends_with(":-")).map(|range| &text[range])
        {
            if !default.contains("${") && !is_path("", default) {
                self.note(default);
            }
        }
    }

    pub(crate) fn finish(mut self) -> Vec<String> {
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        self.0.dedup();
        self.0
    }
}

pub(crate) fn shown_args(args: &[String]) -> Vec<String> {
    let show =
        |(arg, is_value): (&str, bool)| if is_value && is_worth_hiding(arg) { HIDDEN.into() } else { shown(arg) };
    with_secret_flags(args).map(show).collect()
}

/// `text` with whatever is or may be a secret replaced by [`HIDDEN`].
pub(crate) fn shown(text: &str) -> String {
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

/// Each argument, and whether it is the value of a flag such as `--token`.
fn with_secret_flags(args: &[String]) -> impl Iterator<Item = (&str, bool)> {
    let previous = std::iter::once("").chain(args.iter().map(String::as_str));
    args.iter().zip(previous).map(|(arg, previous)| (arg.as_str(), is_secret_flag(previous) && !arg.starts_with("--")))
}

fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--no-") && word.chars().all(is_name_char) && is_secret_name(word)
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
        if name.start < covered || !is_secret_name(&text[name.clone()]) {
            return None;
        }
        let value = value_after(text, name)?;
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
