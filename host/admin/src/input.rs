//! What the operators' requests have in common.

use mews_contract::{Error, ErrorKind, JsonObject, Result};

/// Takes `name` out of the input, and drops the keys that only an answer has, so that one can be sent back.
pub fn take_name(input: &mut JsonObject, output_only: &[&str]) -> Result<Option<String>> {
    input.retain(|key, _| !output_only.contains(&key.as_str()));
    let Some(name) = input.shift_remove("name") else { return Ok(None) };
    let name = name.as_str().unwrap_or_default().trim();
    check_name(name).map(|()| Some(name.to_owned()))
}

pub fn check_name(name: &str) -> Result<()> {
    mews_config::validate_name(name).map_err(|_| Error::new(ErrorKind::Invalid, "invalid_name"))
}

/// The `before` of the next page, if this one is full.
pub fn next_page<T>(page: &[T], limit: u32, id: impl Fn(&T) -> i64) -> Option<i64> {
    page.last().filter(|_| page.len() == limit as usize).map(id)
}

pub fn name_taken(name: &str) -> Error {
    Error::new(ErrorKind::Conflict, "name_taken").with("name", name)
}

pub fn declared_in_file(name: &str) -> Error {
    Error::new(ErrorKind::Conflict, "declared_in_config").with("name", name)
}
