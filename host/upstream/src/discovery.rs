//! Walks every page of the lists that a server advertises.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use mews_wire::headers::Param;
use mews_wire::protocol::SKILLS_EXTENSION;
use mews_wire::{Era, Object, code, method};
use tokio::time::timeout;

use crate::link::Link;
use crate::{Error, ErrorCode, Listing};

/// A server that filters its pages may send empty ones, but not for ever.
const MAX_BARREN_PAGES: usize = 20;

/// How long the first listing waits for lists that are slow, or that the server has not declared.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);

struct List {
    capability: &'static [&'static str],
    method: &'static str,
    member: &'static str,
    /// What tells two entries apart.
    key: &'static str,
}

const TOOLS: List = List { capability: &["tools"], method: method::LIST_TOOLS, member: "tools", key: "name" };
const PROMPTS: List = List { capability: &["prompts"], method: method::LIST_PROMPTS, member: "prompts", key: "name" };
const RESOURCES: List =
    List { capability: &["resources"], method: method::LIST_RESOURCES, member: "resources", key: "uri" };
const TEMPLATES: List = List {
    capability: &["resources"],
    method: method::LIST_TEMPLATES,
    member: "resourceTemplates",
    key: "uriTemplate",
};
const SKILLS: List =
    List { capability: &["extensions", SKILLS_EXTENSION], method: method::LIST_SKILLS, member: "skills", key: "uri" };

/// A list other than the tools that cannot be read keeps its `previous` entries, and does not fail the server.
pub(crate) async fn discover(link: &Arc<Link>, previous: Option<&Listing>, is_first: bool) -> Result<Listing, Error> {
    let greeting = link.greeting.get().expect("only established links are used");
    let lesser = async |list: &List, known: Option<&Vec<Object>>| {
        if !link.offers(list.capability) {
            return Ok(Vec::new());
        }
        let patience = if is_first { FIRST_PATIENCE } else { Duration::MAX };
        let Ok(walked) = timeout(patience, link.server.in_time(list.method, walk(link, list))).await else {
            // The tools are served meanwhile.
            link.stale.notify_one();
            return Ok(known.cloned().unwrap_or_default());
        };
        walked.or_else(|error| {
            if link.is_closed() {
                return Err(error);
            }
            tracing::warn!(server = link.server.name, "{} failed: {}", list.method, link.server.presentable(error));
            Ok(known.cloned().unwrap_or_default())
        })
    };
    let tools = async {
        if link.offers(TOOLS.capability) {
            return link.server.in_time(TOOLS.method, walk(link, &TOOLS)).await;
        }
        // A server that declares nothing at all has forgotten to.
        let may_have_some = !link.offers(PROMPTS.capability) && !link.offers(RESOURCES.capability);
        let walked = if may_have_some { timeout(FIRST_PATIENCE, walk(link, &TOOLS)).await.ok() } else { None };
        Ok(walked.and_then(Result::ok).unwrap_or_default())
    };
    let (mut tools, prompts, resources, templates, skills) = tokio::try_join!(
        tools,
        lesser(&PROMPTS, previous.map(|listing| &listing.prompts)),
        lesser(&RESOURCES, previous.map(|listing| &listing.resources)),
        lesser(&TEMPLATES, previous.map(|listing| &listing.templates)),
        lesser(&SKILLS, previous.map(|listing| &listing.skills)),
    )?;
    if link.is_http() && greeting.revision.era() == Era::Modern {
        tools.retain(|tool| {
            let Err(problem) = Param::of_tool(tool) else { return true };
            let name = tool.string("name").unwrap_or_default();
            tracing::warn!(server = link.server.name, tool = &*name, "the tool is left out: {problem}");
            false
        });
    }
    Ok(Listing {
        id: Listing::next_id(),
        revision: greeting.revision,
        capabilities: greeting.capabilities.clone(),
        instructions: greeting.instructions.clone(),
        tools,
        prompts,
        resources,
        templates,
        skills,
    })
}

async fn walk(link: &Arc<Link>, list: &List) -> Result<Vec<Object>, Error> {
    let mut entries = Vec::new();
    let limits = &link.server.limits;
    let (mut keys, mut cursors) = (HashSet::new(), HashSet::new());
    let (mut params, mut size, mut barren) = (Object::EMPTY, 0, 0);
    loop {
        let page = match link.request(list.method, &params).await {
            Err(error) if error.reply_code() == Some(code::METHOD_NOT_FOUND) => return Ok(entries),
            // An empty cursor is a cursor, but some servers mean it as the end.
            Err(error) if error.is_rejection() && params.string("cursor").as_deref() == Some("") => return Ok(entries),
            page => page?,
        };
        let known = entries.len();
        // Copied, so that a listing keeps no read buffer alive.
        let listed = page.get(list.member).into_iter().flat_map(|array| array.elements());
        for entry in listed.filter_map(|entry| Object::from_raw(entry.into())) {
            // One without a key is kept, for the status to tell of it.
            if keys.insert(entry.string(list.key).unwrap_or(entry.as_str().into()).into_owned()) {
                size += entry.as_str().len();
                entries.push(entry);
            }
            if list.member == TOOLS.member && entries.len() > limits.tools_per_server {
                let limit = limits.tools_per_server;
                let message = format!("the server lists more than {limit} tools (`limits.tools_per_server`)");
                return Err(Error::new(ErrorCode::ListTooLong, message));
            }
        }
        let cursor = page.get("nextCursor").filter(|cursor| cursor.as_str().is_some()).map(|cursor| cursor.text());
        size += cursor.map_or(0, str::len);
        if size > limits.server_message_bytes {
            let (member, limit) = (list.member, limits.server_message_bytes);
            let message = format!("the server's {member} take more than {limit} bytes (`limits.server_message_bytes`)");
            return Err(Error::new(ErrorCode::ListTooLong, message));
        }
        let Some(cursor) = cursor else { return Ok(entries) };
        barren = if entries.len() == known { barren + 1 } else { 0 };
        if !cursors.insert(cursor.to_owned()) && barren > 0 || barren > MAX_BARREN_PAGES {
            return Ok(entries);
        }
        params = Object::of(&[("cursor", Some(cursor))]);
    }
}
