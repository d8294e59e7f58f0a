//! The memory tools. A caller's scope comes from its turn alone, and each search or read spends a look-up.

use std::borrow::Cow;

use mews_callers::Client;
use mews_contract::Host;
use mews_decision::{Attempt, Stop, StopReason};
use mews_notes::NewNote;
use mews_routing::{Access, Snapshot, View};
use mews_runtime::millis;
use mews_store::{Found, Note, NoteScope, Query};
use mews_tools::memory::{EXPAND, Request, SEARCH, Save, Search, answer, failure};
use mews_wire::{Object, headers};
use serde::Deserialize;
use serde_json::json;

use crate::built_in::BuiltIns;
use crate::notes::{EXCERPT_CHARS, draft, rounded};
use crate::outlet::Outlet;

const ALIAS: &str = "search_memory";
const EXPANDED_CHARS: usize = 8000;

/// Some models call the search by this other name. It is not listed, and a platform's own tool of that name wins.
#[inline]
pub fn unaliased<'a>(snapshot: &Snapshot, client: &Client, name: Cow<'a, str>) -> Cow<'a, str> {
    let is_alias = name == ALIAS && client.server.is_none() && snapshot.common_view(client).tool(ALIAS).is_none();
    if is_alias { SEARCH.into() } else { name }
}

/// For the CLIs behind `mews stdio`, which have a memory of their own.
pub fn instruction(client: &Client, view: &View) -> Option<String> {
    let is_listed = |tool| view.tool(tool).is_some_and(|route| route.access == Access::Listed);
    (client.headers.contains_key(headers::HELPER) && is_listed(SEARCH) && is_listed(EXPAND))
        .then(|| format!("`{SEARCH}` and `{EXPAND}` on this server are the only memory to use."))
}

/// What a note says, once masked.
#[derive(Deserialize)]
struct Words {
    title: String,
    source: String,
    content: String,
}

/// Notes are masked whole before they are cut: part of a card number or a key would not be recognised.
async fn masked<'a>(outlet: &mut Outlet<'_>, notes: impl IntoIterator<Item = &'a Note>) -> Result<Vec<Words>, Stop> {
    let words = |note: &Note| json!({"title": note.title, "source": note.source, "content": note.content});
    let cleared =
        outlet.clear_ahead(Object::from_value(&json!({"notes": Vec::from_iter(notes.into_iter().map(words))}))).await?;
    serde_json::from_str(cleared.get("notes").map_or("", |notes| notes.text()))
        .map_err(|_| Stop::Withheld { is_memory: true, mask: None })
}

fn closing_line(found: &Found, host: Host) -> String {
    let more = match (found.more, found.uncounted) {
        _ if found.hits.is_empty() => return "No note matches.".into(),
        (0, _) => "No more notes match.".into(),
        (1, _) => "1 more note matches.".into(),
        (more, false) => format!("{more} more notes match."),
        (more, true) => format!("At least {more} more notes match."),
    };
    let others = (found.more > 0).then(|| format!(" To see others, call {} with other words.", host.name_for(SEARCH)));
    format!("{more}{} To read a note, call {} with its id.", others.unwrap_or_default(), host.name_for(EXPAND))
}

impl BuiltIns {
    pub async fn run_memory_tool(
        &self,
        tool: &str,
        call: &Attempt<'_, '_>,
        outlet: &mut Outlet<'_>,
    ) -> Result<Object, Stop> {
        let binding = call.client.identity.turn().map(|turn| &turn.binding);
        let project = binding.and_then(|binding| binding.project_id.as_deref());
        let project_type = binding.and_then(|binding| binding.project_type.as_deref());
        let scopes = NoteScope::seen_from(project, project_type);
        match Request::parse(tool, call.arguments.json()) {
            Err(why) => Ok(failure(why)),
            Ok(Request::Search(search)) => {
                self.spend_look_up(call).await?;
                self.search_memory(&search, &scopes, binding.map_or(Host::Api, |binding| binding.host), outlet).await
            }
            Ok(Request::Expand(expand)) => {
                self.spend_look_up(call).await?;
                self.expand_note(&expand.id, &scopes, outlet).await
            }
            Ok(Request::Save(Save { title, content })) => {
                let (project_id, project_type) = (project.map(String::from), project_type.map(String::from));
                let note = NewNote { title, content, project_id, project_type, ..NewNote::default() };
                Ok(match draft(note, &format!("agent:{}", call.client.identity.caller.agent)) {
                    Ok(draft) => answer([saved(&self.store.notes.add_note(&draft, call.at).await?)]),
                    Err(error) => failure(error),
                })
            }
        }
    }

    async fn spend_look_up(&self, call: &Attempt<'_, '_>) -> Result<(), Stop> {
        let (identity, settings) = (&call.client.identity, call.snapshot.config.memory);
        let budget = |lookups| i64::try_from(lookups).unwrap_or(i64::MAX);
        let refusal = match identity.turn() {
            Some(turn) => {
                (!self.store.turns.spend_turn_look_up(&turn.id, budget(settings.turn_lookups)).await?).then(|| {
                    format!(
                        "This turn has used its {} memory look-ups. Go on with what you have.",
                        settings.turn_lookups
                    )
                })
            }
            None => {
                let (lookups, window) = (settings.client_lookups, settings.client_window);
                let spent = self
                    .store
                    .turns
                    .spend_agent_look_up(identity.caller.key(), budget(lookups), millis(window), call.at)
                    .await?;
                spent.err().map(|free_at| {
                    let (seconds, wait) = (window.as_secs_f64(), (free_at - call.at).unsigned_abs().div_ceil(1000));
                    format!("This agent has used its {lookups} memory look-ups for {seconds} seconds. The next is free in {wait} s.")
                })
            }
        };
        refusal.map_or(Ok(()), |message| Err(Stop::Denied(StopReason::own("memory_budget", message))))
    }

    async fn search_memory(
        &self,
        search: &Search,
        scopes: &[NoteScope],
        host: Host,
        outlet: &mut Outlet<'_>,
    ) -> Result<Object, Stop> {
        let query = Query::new(&search.query);
        let found = self.store.notes.search_notes(&query, Some(scopes), search.limit()).await?;
        let words = masked(outlet, found.hits.iter().map(|hit| &hit.note).collect::<Vec<_>>()).await?;
        let results = found.hits.iter().zip(words).map(|(hit, Words { title, source, content })| {
            let content = query.excerpt(&content, EXCERPT_CHARS);
            json!({"id": hit.note.id, "title": title, "source": source, "content": content, "score": rounded(hit.score)})
        });
        Ok(answer([json!({"results": results.collect::<Vec<_>>()}).to_string(), closing_line(&found, host)]))
    }

    async fn expand_note(&self, id: &str, scopes: &[NoteScope], outlet: &mut Outlet<'_>) -> Result<Object, Stop> {
        let note = self.store.notes.note(id.trim(), Some(scopes)).await?;
        let Some(Words { title, source, content }) = masked(outlet, note.as_ref()).await?.pop() else {
            return Ok(failure("there is no note with this id"));
        };
        let end = content.char_indices().nth(EXPANDED_CHARS).map(|(end, _)| end);
        let note = json!({"id": id.trim(), "title": title, "source": source, "content": &content[..end.unwrap_or(content.len())]});
        let cut = end.map(|_| {
            format!("The note goes on past these {EXPANDED_CHARS} characters. A search's excerpts reach all of it.")
        });
        Ok(answer([note.to_string()].into_iter().chain(cut)))
    }
}

fn saved(note: &Note) -> String {
    let scope = note.scope.project().map(|_| "project").or(note.scope.project_type().map(|_| "project type"));
    json!({"id": note.id, "scope": scope.unwrap_or("global")}).to_string()
}
