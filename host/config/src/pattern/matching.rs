//! What a tool pattern means. The policies compile this file too, through a link, so it uses only `std`.

/// Leaves room for a client's `mcp__mews__` within the 64 characters that model APIs accept.
pub const MAX_TOOL_ID_LENGTH: usize = 53;

/// A tool as a pattern sees it. Its id alone would not do: ids are shortened, and cannot be split.
#[derive(Clone, Copy, Debug)]
pub struct ToolName<'a> {
    pub id: &'a str,
    /// `None` for a built-in tool.
    pub server: Option<&'a str>,
    /// The name that its server gave it.
    pub tool: &'a str,
}

pub fn matches(pattern: &str, name: ToolName<'_>) -> bool {
    let Some(server) = name.server else { return glob(pattern, name.id) };
    if pattern == name.id {
        return true;
    }
    let cleaned = name.tool.replace(|c| !is_id_char(c), "_");
    let is_tool = |pattern: &str| glob(pattern, name.tool) || glob(pattern, &cleaned);
    let full_id = format!("mcp_{server}_{cleaned}");
    let Some(rest) = pattern.strip_prefix("mcp_") else {
        return glob(pattern, name.id) || (pattern.starts_with('*') && glob(pattern, &full_id));
    };
    // An id that differs for none of these reasons collided, and the full one may belong to another server.
    let renamed = name.id == name.tool || full_id.len() > MAX_TOOL_ID_LENGTH || cleaned != name.tool;
    if !pattern.contains('*') && !renamed {
        return false;
    }
    if !rest.contains('_') {
        return glob(pattern, &full_id);
    }
    rests(pattern, server).any(is_tool)
}

/// The ways to read `pattern` as `mcp_<server>_<rest>` for this server, each as its rest.
pub fn rests<'a>(pattern: &'a str, server: &str) -> impl Iterator<Item = &'a str> {
    let named = pattern.strip_prefix("mcp_").unwrap_or_default();
    named.match_indices('_').filter(move |(at, _)| glob(&named[..*at], server)).map(|(at, _)| &named[at + 1..])
}

/// The patterns for URIs that `pattern` holds for this server, as `mcp_<server>_<URI>` or as a bare URI. Only a `:`
/// makes it so, lest a pattern for tools take in resources by chance.
pub fn uri_patterns<'a>(pattern: &'a str, server: &str) -> impl Iterator<Item = &'a str> {
    let unbound = pattern.strip_prefix("mcp_").map_or(Some(pattern), |rest| rest.starts_with("*:").then_some(rest));
    rests(pattern, server).chain(unbound).filter(|rest| rest.contains(':'))
}

pub fn matches_resource(pattern: &str, server: &str, uri: &str, in_any_case: bool) -> bool {
    let is_it =
        |rest: &str| if in_any_case { glob(&rest.to_lowercase(), &uri.to_lowercase()) } else { glob(rest, uri) };
    uri_patterns(pattern, server).any(is_it)
}

pub fn is_id_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Matches `text` against a pattern in which `*` stands for any run of characters.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}
