//! The names of servers and agents, which appear in URLs and tool ids.

/// Leaves room for a client's `mcp__mews__` within the 64 characters that model APIs accept.
pub const MAX_TOOL_ID_LENGTH: usize = 53;

const MAX_NAME_LENGTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a name is 1 to {MAX_NAME_LENGTH} of A-Z, a-z, 0-9, `_` and `-`, and starts with a letter or digit")]
pub struct NameError;

/// Checks the name of a server or an agent.
pub fn validate_name(name: &str) -> Result<(), NameError> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    (starts_well && name.len() <= MAX_NAME_LENGTH && name.chars().all(is_id_char)).then_some(()).ok_or(NameError)
}

pub(crate) fn is_id_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
