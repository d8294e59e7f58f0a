use std::ops::Range;

/// Endings of file names, systemd units and attributes. None is a top-level domain.
const NOT_DOMAINS: &str = "png jpg jpeg gif svg webp avif ico pdf txt js mjs cjs jsx ts tsx css html json yaml yml toml \
    lock log tgz gz tar wasm node patch service socket timer slice mount scope conf";

/// SSH names its algorithms like addresses, such as `aes128-gcm@openssh.com`.
const ALGORITHM_DOMAINS: [&str; 2] = ["openssh.com", "libssh.org"];

/// The address around the `@` at this offset. Neither side reads past another `@`, which keeps the scan linear.
pub fn around(text: &str, at: usize) -> Option<Range<usize>> {
    let local = local_part(&text[..at])?;
    let domain = domain(&text[at + 1..])?;
    let range = at - local.len()..at + 1 + domain.len();
    let is_login = text[..range.start].ends_with("://")
        || local == "git" && (domain.starts_with("git") || text[range.end..].starts_with(':'));
    let is_call = text[range.end..].starts_with("()");
    (!is_login && !is_call && !ALGORITHM_DOMAINS.contains(&domain)).then_some(range)
}

fn is_letter_or_digit(c: char) -> bool {
    // Combining accents, and the viramas and tone marks of Indic scripts and Thai, are not alphabetic.
    c.is_alphanumeric() || matches!(c, '\u{300}'..='\u{36F}' | '\u{900}'..='\u{963}' | '\u{970}'..='\u{E4E}')
}

fn local_part(before: &str) -> Option<&str> {
    if let Some(quoted) = before.strip_suffix('"') {
        let open = quoted.rfind(['"', '@', '\n'])?;
        let name = quoted[open..].strip_prefix('"')?;
        let is_name = name.len() <= 62 && name.starts_with(is_letter_or_digit) && name.ends_with(is_letter_or_digit);
        return is_name.then_some(&before[open..]);
    }
    // `=`, `/`, `&` and the like are legal too, but far more often belong to what surrounds the address.
    let start = before.trim_end_matches(|c| is_letter_or_digit(c) || matches!(c, '.' | '_' | '%' | '+' | '-' | '\''));
    let local = before[start.len()..].trim_start_matches(|c| !is_letter_or_digit(c));
    (!local.is_empty() && !local.ends_with('\'')).then_some(local)
}

fn domain(after: &str) -> Option<&str> {
    let rest = after.trim_start_matches(|c| is_letter_or_digit(c) || matches!(c, '.' | '-'));
    let mut labels = after[..after.len() - rest.len()].split('.').take_while(|label| !label.is_empty());
    let first = labels.next()?;
    let mut start = first.len() + 1;
    let is_version = first.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit())
        && after.as_bytes().get(start).is_some_and(u8::is_ascii_digit);
    if is_version {
        return None;
    }
    let mut end = None;
    for label in labels {
        end = top_level(label).map(|length| start + length).or(end);
        start += label.len() + 1;
    }
    Some(&after[..end?])
}

/// The length of the top-level domain that starts a label. Hungarian adds suffixes after a hyphen (`.hu-ra`), and
/// Chinese and Japanese go on without a space.
fn top_level(label: &str) -> Option<usize> {
    if label.starts_with("xn--") {
        return Some(label.len());
    }
    let ascii = label.starts_with(|c: char| c.is_ascii());
    let name = label.split(|c: char| c == '-' || c.is_ascii() != ascii).next()?;
    let is_domain = name.len() >= 2
        && !name.contains(char::is_numeric)
        && !NOT_DOMAINS.split(' ').any(|ending| ending.eq_ignore_ascii_case(name));
    is_domain.then_some(name.len())
}
