//! The one test for whether a named value is a secret. Where it is in doubt, it says yes.

use super::is_path;

/// Whatever their value looks like, since people choose them.
const PASSWORDS: [&str; 3] = ["password", "passwd", "passphrase"];
/// A word may end in one, as `APIKEY` does.
const SECRETS: [&str; 4] = ["key", "token", "secret", "credential"];
/// These count only at the end of a name: `AUTH_USER` is no secret.
const LAST_WORDS: [&str; 8] = ["auth", "authorization", "bearer", "cookie", "pass", "pat", "pwd", "sig"];
/// A name that ends so says where a secret is kept.
const PLACES: [&str; 5] = ["file", "path", "dir", "folder", "region"];
/// A name that ends so says something about a secret, as `API_KEY_HEADER` does.
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "account", "alg", "algorithm", "alias", "arn", "audience", "backend", "bucket", "column", "command", "directory",
    "domain", "email", "enabled", "endpoint", "engine", "env", "environment", "expiry", "field", "filename", "format",
    "group", "header", "helper", "host", "hostname", "id", "issuer", "label", "length", "lifetime", "limit", "location",
    "method", "mode", "model", "mount", "name", "namespace", "param", "parameter", "pattern", "policy", "prefix",
    "profile", "project", "provider", "ring", "role", "scheme", "scope", "server", "source", "store", "suffix", "table",
    "tenant", "ttl", "type", "uri", "url", "user", "username", "var", "variable", "vault", "version",
];
/// The key of one of these identifies it, and opens nothing.
#[rustfmt::skip]
const IDENTIFIED: &[&str] = &[
    "board", "bucket", "cache", "component", "foreign", "group", "idempotency", "issue", "object", "org",
    "organization", "partition", "plan", "project", "queue", "repo", "repository", "row", "sort", "space", "team",
    "workspace",
];
/// How well-known kinds of token begin.
#[rustfmt::skip]
const TOKEN_PREFIXES: &[&str] = &[
    "AIza", "AKIA", "ASIA", "gho_", "ghp_", "ghs_", "ghu_", "github_pat_", "glpat-", "hf_", "npm_", "pypi-", "rk_live_",
    "sk-", "sk_live_", "sk_test_", "xapp-", "xoxb-", "xoxp-",
];
const MIN_TOKEN_LENGTH: usize = 20;

/// Whether this value of a variable, header, flag or query parameter is a secret as a whole.
pub fn is_secret(name: &str, value: &str) -> bool {
    let value = value.trim();
    match meaning(name) {
        Meaning::Password => true,
        Meaning::Secret => !is_path(name, value),
        Meaning::Unclear => !is_path(name, value) && !reads_as_words(value),
        Meaning::Other => is_well_known_token(value),
    }
}

/// Whether the name alone says so.
pub fn is_secret_name(name: &str) -> bool {
    matches!(meaning(name), Meaning::Password | Meaning::Secret)
}

/// Whether some value under this name would be a secret because of the name.
pub(super) fn may_name_secret(name: &str) -> bool {
    !matches!(meaning(name), Meaning::Other)
}

enum Meaning {
    Password,
    Secret,
    /// `SECRET_ID` is a credential in Vault, and a name in AWS.
    Unclear,
    Other,
}

fn meaning(name: &str) -> Meaning {
    let words = words(name);
    let singulars: Vec<_> =
        words.iter().map(|word| word.trim_end_matches(|c: char| c == 's' || c.is_ascii_digit())).collect();
    let has = |endings: &[&str]| singulars.iter().any(|word| endings.iter().any(|ending| word.ends_with(ending)));
    let (is_password, ends_as_secret) =
        (has(&PASSWORDS), words.last().is_some_and(|word| LAST_WORDS.contains(&word.as_str())));
    match singulars[..] {
        _ if ends_as_secret => Meaning::Secret,
        _ if !is_password && !has(&SECRETS) => Meaning::Other,
        [.., last] if PLACES.contains(&last) => Meaning::Other,
        [.., last] if ATTRIBUTES.iter().any(|word| word.trim_end_matches('s') == last) => Meaning::Unclear,
        _ if is_password => Meaning::Password,
        [.., thing, "key"] if IDENTIFIED.contains(&thing) && !has(&SECRETS[1..]) => Meaning::Unclear,
        _ => Meaning::Secret,
    }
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

/// As `payments-prod`, `MyVault2` and `https://example.com/v1/token` do, and a generated value does not.
fn reads_as_words(value: &str) -> bool {
    let is_word = |run: &str| {
        let letters = run.trim_end_matches(|c: char| c.is_ascii_digit());
        let capitals = letters.chars().filter(|c| c.is_uppercase()).count();
        let is_spelled = letters.chars().all(char::is_alphabetic)
            && letters.chars().count() <= 16
            && run.len() - letters.len() <= 4
            && (capitals == letters.chars().count() || capitals * 4 <= letters.len() + 3);
        run.len() <= 3 || is_spelled
    };
    let is_hex = value.len() >= 16 && value.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    !is_hex && value.split(|c: char| !c.is_alphanumeric()).all(is_word)
}

fn is_well_known_token(value: &str) -> bool {
    let is_token = value.len() >= MIN_TOKEN_LENGTH
        && TOKEN_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        && !reads_as_words(value);
    is_token || (value.starts_with("-----BEGIN ") && value.contains("PRIVATE KEY-----"))
}
