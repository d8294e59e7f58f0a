//! Private keys, JWTs, providers' tokens and passwords in URLs.

use std::ops::Range;

use memchr::memmem;

use crate::kind::{Found, Kind};
use crate::run;

#[derive(Clone, Copy)]
enum Body {
    /// Exactly 16 capitals and digits.
    AwsKeyId,
    Alphanumeric(usize),
    /// With `_` and `-`.
    UrlSafe(usize),
    /// With `.`, `+`, `/` and `=` as well.
    Wide(usize),
    Jwt,
    /// The prefix names a setting, whose value is the secret.
    AwsSecret,
    PrivateKey,
}
use Body::*;

/// Each prefix, with the alphabet and least length of what follows.
#[rustfmt::skip]
const FORMATS: &[(&str, Body)] = &[
    ("BEGIN ", PrivateKey), ("eyJ", Jwt),
    // AWS, Google, DigitalOcean, Heroku, Fly.io, Vault, Doppler, Pulumi, Databricks, PlanetScale
    ("AKIA", AwsKeyId), ("ASIA", AwsKeyId), ("ABSK", Wide(100)),
    ("aws_secret_access_key", AwsSecret), ("AWS_SECRET_ACCESS_KEY", AwsSecret),
    ("AIza", UrlSafe(35)), ("GOCSPX-", UrlSafe(28)), ("ya29.", Wide(40)),
    ("dop_v1_", Alphanumeric(64)), ("doo_v1_", Alphanumeric(64)), ("dor_v1_", Alphanumeric(64)),
    ("HRKU-", UrlSafe(36)), ("fo1_", UrlSafe(43)), ("fm2_", Wide(100)), ("hvs.", UrlSafe(24)), ("hvb.", UrlSafe(24)),
    ("dp.pt.", Alphanumeric(40)), ("pul-", Alphanumeric(40)), ("dapi", Alphanumeric(32)), ("pscale_", Wide(35)),
    // GitHub, GitLab, npm, PyPI, RubyGems, Docker
    ("ghp_", Alphanumeric(36)), ("gho_", Alphanumeric(36)), ("ghu_", Alphanumeric(36)), ("ghs_", Wide(36)),
    ("ghr_", Alphanumeric(36)), ("github_pat_", UrlSafe(60)),
    ("glpat-", Wide(20)), ("glrt-", Wide(20)), ("gldt-", Wide(20)), ("glptt-", Wide(20)), ("gloas-", Wide(20)),
    ("npm_", Alphanumeric(36)), ("pypi-Ag", UrlSafe(50)), ("rubygems_", Alphanumeric(48)), ("dckr_pat_", UrlSafe(27)),
    // OpenAI, Anthropic and others that share `sk-`, Hugging Face, Perplexity, Groq, xAI
    ("sk-", UrlSafe(32)), ("hf_", Alphanumeric(34)), ("pplx-", Alphanumeric(48)), ("gsk_", Alphanumeric(48)),
    ("xai-", Alphanumeric(48)),
    // Stripe, Shopify, Square
    ("sk_live_", Alphanumeric(16)), ("sk_test_", Alphanumeric(16)), ("rk_live_", Alphanumeric(16)),
    ("rk_test_", Alphanumeric(16)), ("whsec_", Wide(24)),
    ("shpat_", Alphanumeric(32)), ("shpca_", Alphanumeric(32)), ("shppa_", Alphanumeric(32)),
    ("shpss_", Alphanumeric(32)), ("sq0atp-", UrlSafe(22)),
    // Slack, SendGrid, Brevo, Notion, Linear, Postman, Atlassian, Sentry, Grafana, 1Password, age
    ("xoxb-", UrlSafe(24)), ("xoxp-", UrlSafe(24)), ("xoxa-", UrlSafe(24)), ("xoxr-", UrlSafe(24)),
    ("xoxs-", UrlSafe(24)), ("xoxe-", UrlSafe(24)), ("xapp-", UrlSafe(24)), ("hooks.slack.com/services/", Wide(43)),
    ("SG.", Wide(66)), ("xkeysib-", UrlSafe(64)), ("ntn_", Alphanumeric(40)), ("lin_api_", Alphanumeric(40)),
    ("PMAK-", UrlSafe(59)), ("ATATT3", Wide(100)), ("sntrys_", Wide(50)), ("sntryu_", Alphanumeric(64)),
    ("glsa_", UrlSafe(41)), ("glc_", Wide(32)), ("ops_eyJ", Wide(100)), ("AGE-SECRET-KEY-1", Alphanumeric(58)),
];

/// For a byte, the formats whose prefix has it in first, second and third place.
static FORMATS_BY_BYTE: [[u128; 128]; 3] = {
    let mut table = [[0; 128]; 3];
    let mut index = 0;
    while index < FORMATS.len() * 3 {
        let (format, place) = (index / 3, index % 3);
        table[place][FORMATS[format].0.as_bytes()[place] as usize] |= 1 << format;
        index += 1;
    }
    table
};

pub fn is_token_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// The secret that the long word at this offset starts, or continues after a prefix that holds a `.` or `/`.
#[inline(always)]
pub fn token(text: &str, at: usize) -> Option<Found> {
    let text = text.as_bytes();
    let prefix = match &text[..at] {
        [.., b'S', b'G', b'.'] => 3,
        [.., b'h', b'v', b's' | b'b', b'.'] => 4,
        [.., b'y', b'a', b'2', b'9', b'.'] => 5,
        [.., b'd', b'p', b'.', b'p', b't', b'.'] => 6,
        [.., b'/'] if text.get(at + 24).is_none_or(|byte| !is_token_byte(byte)) => slack_webhook(&text[..at]),
        _ => 0,
    };
    let start = at - prefix;
    let [first, second, third, ..] = text[start..] else { return None };
    let [firsts, seconds, thirds] = &FORMATS_BY_BYTE;
    let formats =
        firsts[usize::from(first & 0x7F)] & seconds[usize::from(second & 0x7F)] & thirds[usize::from(third & 0x7F)];
    if formats == 0 { None } else { Some((starting_at(text, start, formats)?, Kind::Secret)) }
}

/// How far back the webhook starts that ends in `/T…/B…/`, or 0.
fn slack_webhook(before: &[u8]) -> usize {
    let ids = before.iter().rev().take(32).take_while(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'/')).count();
    let host = b"hooks.slack.com/services";
    if before[..before.len() - ids].ends_with(host) { host.len() + ids } else { 0 }
}

#[inline(never)]
fn starting_at(text: &[u8], start: usize, mut formats: u128) -> Option<Range<usize>> {
    let rest = &text[start..];
    while formats != 0 {
        let (prefix, body) = FORMATS[formats.trailing_zeros() as usize];
        formats &= formats - 1;
        let Some(rest) = rest.strip_prefix(prefix.as_bytes()) else { continue };
        let length = match body {
            AwsKeyId => random_run(rest, 16, u8::is_ascii_alphanumeric)
                .filter(|&length| length == 16 && !rest[..16].iter().any(u8::is_ascii_lowercase)),
            Alphanumeric(least) => random_run(rest, least, u8::is_ascii_alphanumeric),
            UrlSafe(least) => random_run(rest, least, is_token_byte),
            Wide(least) => random_run(rest, least, |byte| is_token_byte(byte) || is_base64(byte) || *byte == b'.')
                .map(|length| length - usize::from(rest[length - 1] == b'.')),
            Jwt => jwt(rest),
            AwsSecret => {
                let assignment = run(rest, |byte| b" \t=:\"'\\".contains(byte));
                let value = start + prefix.len() + assignment;
                return Some(value..value + random_run(&text[value..], 40, is_base64)?);
            }
            PrivateKey => {
                let length = private_key(rest).filter(|_| text[..start].ends_with(b"-----"))?;
                return Some(start - 5..start + prefix.len() + length);
            }
        };
        if let Some(length) = length {
            return Some(start..start + prefix.len() + length);
        }
    }
    None
}

/// The length of a run that is long enough and is neither `xxxx…` nor words such as `your-api-key-goes-here`.
fn random_run(bytes: &[u8], least: usize, class: fn(&u8) -> bool) -> Option<usize> {
    let sample = &bytes[..run(&bytes[..bytes.len().min(128)], class)];
    let distinct = sample.iter().fold(0u128, |seen, byte| seen | 1 << byte).count_ones();
    let mixed = sample.iter().any(u8::is_ascii_uppercase) && sample.iter().any(u8::is_ascii_lowercase);
    let unbroken = sample.split(|byte| !byte.is_ascii_alphanumeric()).any(|part| part.len() >= 12);
    (sample.len() >= least && distinct > 4 && (mixed || unbroken)).then(|| run(bytes, class))
}

/// Three parts, or five when encrypted. An unsigned token's last part is empty.
fn jwt(bytes: &[u8]) -> Option<usize> {
    let mut end = run(bytes, is_token_byte);
    let mut parts = 1;
    while parts < 5 && bytes.get(end) == Some(&b'.') {
        let length = run(&bytes[end + 1..], is_token_byte);
        if length == 0 && parts > 2 {
            break;
        }
        end += 1 + length;
        parts += 1;
    }
    (parts >= 3).then_some(end)
}

/// Reads on from `-----BEGIN `. A header with no key after it is code that handles keys.
fn private_key(bytes: &[u8]) -> Option<usize> {
    let label = run(bytes, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b' ');
    memmem::find(&bytes[..label], b"PRIVATE KEY")?;
    let rest = bytes[label..].strip_prefix(b"-----")?;
    let body = &rest[..memmem::find(rest, b"-----").unwrap_or(rest.len())];
    // Headers such as `Proc-Type` may come first.
    let mut key = 0;
    while run(&body[key..], is_base64) < 32 {
        key += run(&body[key..], is_base64) + 1;
        if key >= body.len().min(300) {
            return None;
        }
    }
    let length = match rest[body.len()..].strip_prefix(b"-----END ") {
        Some(footer) => body.len() + 9 + label.min(run(footer, |byte| is_base64(byte) || *byte == b' ')),
        // An excerpt was cut before the footer.
        None => key + body[key..][..run(&body[key..], |b| is_base64(b) || b.is_ascii_whitespace())].trim_ascii().len(),
    };
    Some(label + 5 + length + run(&rest[length..], |&byte| byte == b'-').min(5))
}

/// The password of `scheme://user:password@host`, given the first `@` of it.
pub fn url_password(text: &str, at: usize) -> Option<Range<usize>> {
    let text = text.as_bytes();
    let inside = |byte: &u8| !byte.is_ascii_whitespace() && !matches!(byte, b'/' | b'"' | b'`');
    let user = at - text[..at].iter().rev().take_while(|byte| inside(byte) && **byte != b'@').count();
    if !text[..user].ends_with(b"://") {
        return None;
    }
    // The user or the password may hold an `@` too.
    let more = run(&text[at..], |byte| inside(byte) && !b",;'<>".contains(byte));
    let last = at + memchr::memrchr(b'@', &text[at..at + more])?;
    let colon = user + memchr::memchr(b':', &text[user..last])?;
    let port = run(&text[colon + 1..], u8::is_ascii_digit);
    let is_port = port > 0 && b"?#,;".contains(&text[colon + 1 + port]) && port <= 5;
    // `scheme://[user:password@]host` in a manual, or a regular expression.
    let is_syntax = text[user..colon].iter().any(|byte| b"[(".contains(byte));
    (!is_port && !is_syntax).then_some(colon + 1..last)
}

/// Not a template's placeholder, and not already hidden.
pub fn is_real_password(password: &str) -> bool {
    let enclosed = [("{", '}'), ("${", '}'), ("#{", '}'), ("$(", ')'), ("%(", 's'), ("<", '>'), ("[", ']')];
    let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    password.contains(|c| !matches!(c, '*' | 'x' | 'X' | '.' | '…'))
        && password != "%s"
        && !password.strip_prefix('$').is_some_and(is_variable)
        && !enclosed.iter().any(|&(open, close)| password.starts_with(open) && password.ends_with(close))
}
