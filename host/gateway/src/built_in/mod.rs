//! Runs the built-in tools.

mod files;
mod media;
pub mod memory;

use std::sync::Arc;

use mews_callers::Client;
use mews_decision::{Attempt, Stop};
use mews_routing::Snapshot;
use mews_routing::built_in::Family;
use mews_runtime::Tasks;
use mews_store::Store;
use mews_upstream::Reaper;
use mews_wire::{Json, Kind, Object};

use crate::media::Media;
use crate::outlet::Outlet;
use crate::views::Views;

const USE_TOOL: &str = "use_tool";

/// The params of the call that a `use_tool` call stands for, so that it is judged and recorded as that one.
/// The error tells the model what to do differently.
pub fn unwrapped(snapshot: &Snapshot, client: &Client, params: &Object) -> Result<Option<Object>, &'static str> {
    let is_use_tool = |params: &Object| params.string("name").as_deref() == Some(USE_TOOL);
    if !is_use_tool(params)
        || snapshot.common_view(client).tool(USE_TOOL).and_then(|route| route.family()) != Some(Family::Search)
    {
        return Ok(None);
    }
    let arguments = params.get("arguments").unwrap_or(Json::EMPTY_OBJECT);
    let name = arguments.get("tool_name").filter(|name| name.kind() == Kind::String);
    let name = name.ok_or("`use_tool` needs the name of a tool in `tool_name`.")?;
    if arguments.members().any(|(key, _)| key != "tool_name" && key != "tool_input") {
        return Err("`use_tool` takes the tool's arguments inside `tool_input`.");
    }
    if arguments.get("tool_input").is_some_and(|input| !matches!(input.kind(), Kind::Object | Kind::Null)) {
        return Err("`tool_input` must be an object, and not a string that holds one.");
    }
    let inner =
        params.patched(&[("name", Some(name.text())), ("arguments", arguments.get("tool_input").map(Json::text))]);
    if is_use_tool(&inner) { Err("`use_tool` cannot call itself.") } else { Ok(Some(inner)) }
}

pub struct BuiltIns {
    pub(crate) store: Store,
    pub(crate) tasks: Tasks,
    pub(crate) reaper: Arc<Reaper>,
    pub(crate) views: Arc<Views>,
    pub(crate) media: Arc<Media>,
}

impl BuiltIns {
    /// For a call that has passed the decision. A failure is a result with `isError`.
    pub async fn run_built_in(
        &self,
        family: Family,
        tool: &str,
        call: &Attempt<'_, '_>,
        outlet: &mut Outlet<'_>,
    ) -> Result<Object, Stop> {
        Ok(match family {
            Family::Memory => self.run_memory_tool(tool, call, outlet).await?,
            Family::Media => self.run_media_tool(tool, call).await?,
            Family::Files => {
                mews_tools::files::call(&self.workspace(tool, call).await, tool, call.arguments.json()).await
            }
            Family::Search => {
                let view = self.views.full_view(call.client, None).await;
                let (index, definitions) = view.searchable();
                mews_tools::search::call(index, call.arguments.json(), |position| {
                    definitions.get(position).map(Object::json)
                })
            }
        })
    }
}
