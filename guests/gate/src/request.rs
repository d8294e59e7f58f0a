//! A request for a resource, a prompt or a task, as rules see it.

use mews_policy_kit::pattern::{ToolName, matches, matches_resource};
use mews_policy_kit::text::glob;
use mews_sdk::Request;
use mews_sdk::json::quote;

pub const READ: &str = "resources/read";

pub struct Asked<'a> {
    pub request: &'a Request<'a>,
    /// It reads or watches a `file:` URI.
    pub is_file: bool,
    /// JSON. A resource has its `uri` here, and a file also its `path`.
    pub arguments: String,
}

impl<'a> Asked<'a> {
    pub fn of(request: &'a Request<'a>) -> Self {
        let is_read = request.method().starts_with("resources/");
        let is_file = is_read && request.name().get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"));
        let uri = quote(request.name());
        let arguments = match request.kind() {
            "resource" if is_file => format!(r#"{{"uri":{uri},"path":{uri}}}"#),
            "resource" => format!(r#"{{"uri":{uri}}}"#),
            _ => request.arguments().into(),
        };
        Self { request, is_file, arguments }
    }

    /// Whether a rule's `tool` takes in its whole server, its method, or the very prompt or resource.
    pub fn is_named_by(&self, pattern: &str, in_any_case: bool) -> bool {
        let (request, server) = (self.request, self.request.server().name());
        let named = |id: &str, tool: &str| matches(pattern, ToolName { id, server: Some(server), tool });
        let is_bare = !pattern.starts_with("mcp_");
        named("", "")
            || is_bare
                && (pattern.contains('/') && glob(pattern, request.method()) || self.is_file && glob(pattern, READ))
            || match (request.kind(), request.name()) {
                ("resource", uri) => matches_resource(pattern, server, uri, in_any_case),
                ("prompt", name) => is_bare && glob(pattern, name) || named(&format!("mcp_{server}_{name}"), name),
                _ => false,
            }
    }
}
