//! Paths as text. Nothing here touches a file system.

use std::borrow::Cow;

/// The last segment, under either kind of slash.
pub fn file_name(path: &str) -> &str {
    path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or_default()
}

pub fn is_file_url(text: &str) -> bool {
    text.as_bytes().get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"file:/"))
}

/// The path that `text` names: itself, or that of a `file:` URL. Other URLs name none.
pub fn local(text: &str) -> Option<Cow<'_, str>> {
    let text = text.trim_ascii();
    if !is_file_url(text) {
        let scheme = text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'+').count();
        return (!text.is_empty() && !text[scheme..].starts_with("://")).then_some(text.into());
    }
    let mut path = text["file:".len()..].split(['?', '#']).next().unwrap_or_default();
    if let Some(host_and_path) = path.strip_prefix("//") {
        // `file://~/notes` is no valid URL, but people write it and some servers take it.
        let host = if host_and_path.starts_with(['~', '$', '.']) { 0 } else { host_and_path.find('/')? };
        path = &host_and_path[host..];
    }
    Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy())
}

/// Removes `.`, `..` and repeated or trailing slashes. A relative path keeps the `..` that it starts with.
pub fn normalize(path: &str) -> String {
    let root = usize::from(path.starts_with('/'));
    let mut normal = path[..root].to_owned();
    let mut removable = 0_usize;
    for segment in path.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        if segment == ".." && (removable > 0 || root == 1) {
            normal.truncate(normal.rfind('/').unwrap_or(0).max(root));
            removable = removable.saturating_sub(1);
        } else {
            normal.extend([if normal.len() > root { "/" } else { "" }, segment]);
            removable += usize::from(segment != "..");
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalized() {
        for (path, normal) in [
            ("/a//b/./c/", "/a/b/c"),
            ("/a/../../b", "/b"),
            ("/..", "/"),
            ("a/../../b", "../b"),
            ("../../a/..", "../.."),
        ] {
            assert_eq!(normalize(path), normal);
        }
    }

    #[test]
    fn only_file_urls_name_paths() {
        for (text, path) in [
            ("FILE:///a%20b/%2Ec?x#y", Some("/a b/.c")),
            ("file://localhost/a", Some("/a")),
            ("file:/a", Some("/a")),
            ("file://~/a", Some("~/a")),
            ("a%20b", Some("a%20b")),
            ("https://example.com/a", None),
            (" ", None),
        ] {
            assert_eq!(local(text).as_deref(), path, "{text}");
        }
    }
}
