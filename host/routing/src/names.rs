//! The names under which clients see servers' tools and prompts.

use mews_config::MAX_TOOL_ID_LENGTH;
use mews_store::digest_parts;

const TAG_LENGTH: usize = 8;

fn is_safe(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// `mcp_<server>_<name>`, or the bare name without a prefix; tagged where that is too long or unsafe.
pub fn id(server: &str, name: &str, prefixed: bool) -> String {
    let plain = if prefixed { format!("mcp_{server}_{name}") } else { name.to_owned() };
    let fits = !plain.is_empty() && plain.len() <= MAX_TOOL_ID_LENGTH && plain.chars().all(is_safe);
    if fits { plain } else { tagged(server, name, &plain) }
}

/// The id of a name whose usual one belongs to another server.
pub fn displaced_id(server: &str, name: &str) -> String {
    tagged(server, name, &format!("mcp_{server}_{name}"))
}

/// Whether `id`, or an id that begins so, could name something of this server. Only a table can tell that it does.
pub fn may_belong_to(id: &str, server: &str, prefixed: bool) -> bool {
    let stem = MAX_TOOL_ID_LENGTH - TAG_LENGTH - 1;
    !prefixed || id.bytes().zip(format!("mcp_{server}_").bytes()).take(stem).all(|(a, b)| a == b)
}

fn tagged(server: &str, name: &str, plain: &str) -> String {
    let digest = digest_parts(&[server.as_bytes(), name.as_bytes()]);
    let safe = plain.chars().map(|character| if is_safe(character) { character } else { '_' });
    let stem: String = safe.take(MAX_TOOL_ID_LENGTH - TAG_LENGTH - 1).collect();
    format!("{stem}_{}", hex::encode(&digest[..TAG_LENGTH / 2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_stay_readable() {
        assert_eq!(id("chrome-devtools", "take_snapshot", true), "mcp_chrome-devtools_take_snapshot");
        assert_eq!(id("Demo__Everything", "a__b", true), "mcp_Demo__Everything_a__b");
        assert_eq!(id("platform", "run_specialist", false), "run_specialist");
    }

    #[test]
    fn awkward_names_get_safe_and_distinct_ids() {
        let long = "x".repeat(60);
        let names = ["a.b", "a:b", "a_b", "é", "", &long, &format!("{long}y")];
        for prefixed in [true, false] {
            let ids: std::collections::HashSet<_> = names.iter().map(|name| id("s", name, prefixed)).collect();
            assert_eq!(ids.len(), names.len());
            assert!(
                ids.iter().all(|id| (1..=MAX_TOOL_ID_LENGTH).contains(&id.len()) && id.chars().all(is_safe)),
                "{ids:?}"
            );
        }
        assert_ne!(displaced_id("a", "b_c"), displaced_id("a_b", "c"));
    }
}
