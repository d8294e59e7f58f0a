//! Mews's own tools. They are listed, scoped, judged and audited like any other; only who runs them differs.

use std::sync::{Arc, LazyLock};

use mews_callers::TurnScope;
use mews_config::{AgentConfig, Permission, ToolMode};
use mews_contract::Host;
use mews_wire::Object;

use crate::offer::Tool;

/// The others are `always` unless an agent says otherwise.
const ASK_BY_DEFAULT: [&str; 3] = ["memory_save", "run_command", "media_generate"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Files,
    Media,
    Memory,
    Search,
}

pub fn default_permission(tool: &Tool) -> Permission {
    if ASK_BY_DEFAULT.contains(&&*tool.id) { Permission::Ask } else { Permission::Always }
}

/// Grok searches for tools by itself.
pub fn searches(agent: &AgentConfig, turn: Option<TurnScope>) -> bool {
    agent.tool_mode == ToolMode::Search && turn.is_none_or(|turn| !matches!(turn.host, Host::Grok | Host::Opencode))
}

fn tools(definitions: impl IntoIterator<Item = Object>) -> Vec<Arc<Tool>> {
    let tool = |definition: Object| {
        let name: Arc<str> = definition.string("name").unwrap_or_default().into();
        Arc::new(Tool::new(name.clone(), name, definition))
    };
    definitions.into_iter().map(tool).collect()
}

/// The tools that exist for such a caller, before its agent's list and permissions are applied.
pub fn offered(
    has_folders: bool,
    searches: bool,
    may_start_processes: bool,
    has_media: bool,
) -> impl Iterator<Item = (Family, Arc<Tool>)> {
    static FILES: LazyLock<[Vec<Arc<Tool>>; 2]> =
        LazyLock::new(|| [false, true].map(|processes| tools(mews_tools::files::definitions(processes))));
    static SEARCH: LazyLock<Vec<Arc<Tool>>> = LazyLock::new(|| tools(mews_tools::search::definitions()));
    static MEMORY: LazyLock<Vec<Arc<Tool>>> = LazyLock::new(|| tools(mews_tools::memory::definitions()));
    static MEDIA: LazyLock<Vec<Arc<Tool>>> = LazyLock::new(|| tools(mews_tools::media::definitions()));
    let families = [
        searches.then(|| (Family::Search, &*SEARCH)),
        Some((Family::Memory, &*MEMORY)),
        has_media.then(|| (Family::Media, &*MEDIA)),
        has_folders.then(|| (Family::Files, &FILES[usize::from(may_start_processes)])),
    ];
    families.into_iter().flatten().flat_map(|(family, tools)| tools.iter().map(move |tool| (family, tool.clone())))
}
