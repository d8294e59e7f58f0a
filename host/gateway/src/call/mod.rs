//! The one path of a tool call, whichever endpoint it came by.

mod as_task;
pub mod forward;
pub mod reads;

use std::borrow::Cow;
use std::sync::Arc;

use mews_callers::{Client, Link, header_mismatch};
use mews_contract::UNKNOWN_TOOL;
use mews_decision::{Asking, Attempt, Auditor, CALL_TOOL, Decider, Record, Roots, Stop, StopReason, Target};
use mews_routing::built_in::Family;
use mews_routing::{
    Access, Current, FIRST_CONNECTION, Links, Provider, RETURN_DIRECTLY, Route, Server, Snapshot, Tool, View, adapt,
    names,
};
use mews_runtime::{Clock, Tasks};
use mews_upstream::Outgoing;
use mews_wire::{Era, Kind, Object, Raw, Reply, code, headers, method};

use crate::built_in::memory::unaliased;
use crate::built_in::{BuiltIns, unwrapped};
use crate::outlet::{Cleared, Outlets, conclude};
use crate::task_ids::TaskIds;
use crate::views::{Purpose, Views};

pub struct Calls {
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) links: Arc<Links>,
    pub(crate) auditor: Arc<Auditor>,
    pub(crate) roots: Arc<Roots>,
    pub(crate) decider: Decider,
    pub(crate) task_ids: Arc<TaskIds>,
    pub(crate) outlets: Arc<Outlets>,
    pub(crate) views: Arc<Views>,
    pub(crate) built_ins: BuiltIns,
}

impl Calls {
    pub async fn call_tool(&self, client: &Client, params: &Object, link: &Link) -> Reply {
        let called = async {
            let snapshot = self.snapshot.load_full();
            let unwrapped = unwrapped(&snapshot, client, params);
            let inner = unwrapped.as_ref().ok().and_then(Option::as_ref);
            let params = inner.unwrap_or(params);
            let named =
                required(params, "name").and_then(|name| Ok((name, object_or_empty(params.shared("arguments"))?)));
            let arguments = named.as_ref().map_or_else(|_| params.raw(), |(_, arguments)| arguments).clone();
            // The audit row has its place before anything happens, and is written however the call ends.
            let mut record = self.auditor.record(&snapshot, client, CALL_TOOL.clone(), Some(arguments)).await?;
            self.auditor.trace(&mut record, client, params, link);
            let mut called = match (named, &unwrapped) {
                (Err(malformed), _) => {
                    record.concerns_unknown(&snapshot, &params.string("name").unwrap_or_default());
                    Err(malformed)
                }
                (Ok((name, _)), Err(misuse)) => {
                    record.concerns_unknown(&snapshot, &name);
                    Err(Stop::Denied(StopReason::own("invalid_arguments", misuse.to_string())))
                }
                (Ok((name, arguments)), Ok(_)) => {
                    let name = unaliased(&snapshot, client, name);
                    self.decide_and_forward(snapshot, client, (&name, &arguments, params), link, &mut record).await
                }
            };
            // The model wrote that name, and would not see a protocol error.
            if let (Some(_), Err(Stop::UnknownTool(name))) = (inner, &called) {
                let message = format!("There is no tool `{name}`. Find its name with `search_tool`.");
                called = Err(Stop::Denied(StopReason::own(UNKNOWN_TOOL, message)));
            }
            conclude(&mut record, &called);
            called
        };
        match called.await {
            Ok(cleared) => cleared.into_reply(),
            // This client expects a task, and would not read a result.
            Err(stop) if params.get("task").is_some_and(|task| !task.is_null()) => stop.into_error(),
            Err(stop) => adapt::reply(stop.into_tool_reply(), method::CALL_TOOL, Era::Legacy, client.profile.revision),
        }
    }

    async fn decide_and_forward(
        &self,
        mut snapshot: Arc<Snapshot>,
        client: &Client,
        (name, arguments, params): (&str, &Raw, &Object),
        link: &Link,
        record: &mut Record,
    ) -> Result<Cleared, Stop> {
        let mut asking = Asking::default();
        loop {
            if snapshot.visibility.has_projects() && snapshot.visibility.depends_on_folder(client, name) {
                Box::pin(self.roots.learn_root(client, link)).await;
            }
            let mut view = snapshot.common_view(client);
            if view.tool(name).is_none_or(|route| snapshot.may_differ_by_caller(route)) {
                (snapshot, view) = Box::pin(self.look_further(snapshot, client, name, link)).await;
            }
            let route = find(&snapshot, &view, client, name, arguments, record)?;
            let attempt = Attempt::new(client, &snapshot, Target::Tool(route), arguments, self.clock.now());
            let Some(mut permit) = self.decider.permit(&attempt, &mut asking, link, record).await? else {
                snapshot = self.snapshot.load_full();
                continue;
            };

            let forwarded = match &route.provider {
                Provider::Server(offer) => {
                    let (patch, tool) = (&[("name", Some(&*route.tool.quoted_name))], Some(&route.tool.definition));
                    let outgoing = Outgoing { method: method::CALL_TOOL, params, patch, tool, trace: &[] };
                    self.forward(client, &view, &permit, (offer, Some(&route.tool)), outgoing, link).await
                }
                Provider::BuiltIn(family) => {
                    Box::pin(self.answer_built_in(*family, &route.tool, &attempt, &view)).await
                }
            };
            record.monitored(&snapshot, client);
            self.decider.finish(&mut permit, forwarded.as_ref().map(Cleared::reply), &self.clock).await;
            return forwarded.map(|cleared| final_answer(cleared, route.terminal));
        }
    }

    async fn answer_built_in(
        &self,
        family: Family,
        tool: &Tool,
        call: &Attempt<'_, '_>,
        view: &View,
    ) -> Result<Cleared, Stop> {
        let mut outlet = self.outlets.outlet(call.client, view, None, tool.is_memory);
        let run = self.built_ins.run_built_in(family, &tool.name, call, &mut outlet);
        let stopped = || Stop::ServerFailed { message: "Mews was stopped".into(), may_have_run: true };
        let result = Reply::Result(self.tasks.cut_off.run_until_cancelled(run).await.ok_or_else(stopped)??);
        let cleared = outlet.reply(result).await?;
        Ok(cleared.adapted(|reply| adapt::reply(reply, method::CALL_TOOL, Era::Legacy, call.client.profile.revision)))
    }

    /// For a tool that is not among those that everyone sees: it may be in a listing of the caller's own,
    /// or its server may be starting for the first time.
    async fn look_further(
        &self,
        mut snapshot: Arc<Snapshot>,
        client: &Client,
        name: &str,
        link: &Link,
    ) -> (Arc<Snapshot>, Arc<View>) {
        let common = snapshot.common_view(client);
        let known = common.tool(name).and_then(|route| Some(&route.offer()?.server.name));
        let may_have_it = |server: &Server| match (known, common.name_of(&server.name)) {
            (Some(only), _) => *only == server.name,
            (None, None) => false,
            (None, Some(alias)) => {
                let begins_with = |own| names::may_belong_to(name, own, server.resolved.prefix);
                client.server.is_some() || begins_with(alias) || begins_with(&server.name)
            }
        };
        let is_starting = |snapshot: &Snapshot| {
            let mut unlisted =
                snapshot.sources.iter().filter(|source| source.offer.is_none() && may_have_it(&source.server));
            unlisted.any(|source| source.server.is_being_discovered())
        };
        let deadline = tokio::time::Instant::now() + FIRST_CONNECTION;
        while is_starting(&snapshot)
            && snapshot.common_view(client).tool(name).is_none()
            && tokio::time::Instant::now() < deadline
        {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            snapshot = self.snapshot.load_full();
        }
        let view = self.views.own_view(&snapshot, client, Some(link), may_have_it, Purpose::Request).await;
        (snapshot, view)
    }
}

/// Some JSON libraries match keys in any letter case, and would read `Name` where the policies read `name`.
fn refuse_look_alike_keys(params: &Object) -> Result<(), Stop> {
    const JUDGED: [&str; 7] = ["name", "arguments", "argument", "uri", "taskId", "ref", "type"];
    let looks_alike = |key: &str| {
        let folded = || key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
        key != "_meta"
            && !JUDGED.contains(&key)
            && JUDGED.iter().any(|judged| folded().eq(judged.to_lowercase().chars()))
    };
    match params.members().find(|(key, _)| looks_alike(key)) {
        Some((key, _)) => Err(malformed(format_args!("`{key}` has the wrong letter case"))),
        None => Ok(()),
    }
}

fn malformed(problem: impl std::fmt::Display) -> Stop {
    Stop::Malformed(Reply::error(code::INVALID_PARAMS, problem))
}

pub fn required<'a>(params: &'a Object, key: &str) -> Result<Cow<'a, str>, Stop> {
    refuse_look_alike_keys(params)?;
    params.string(key).ok_or_else(|| malformed(format_args!("`{key}` must be a string")))
}

fn object_or_empty(arguments: Option<Raw>) -> Result<Raw, Stop> {
    match arguments {
        Some(given) if given.json().kind() == Kind::Object => Ok(given),
        Some(given) if !given.json().is_null() => Err(malformed("`arguments` must be an object")),
        _ => Ok(Object::EMPTY.raw().clone()),
    }
}

fn find<'a>(
    snapshot: &Snapshot,
    view: &'a View,
    client: &Client,
    name: &str,
    arguments: &Raw,
    record: &mut Record,
) -> Result<&'a Route, Stop> {
    let Some(route) = view.tool(name) else {
        record.concerns_unknown(snapshot, name);
        return Err(Stop::UnknownTool(snapshot.secrets.remove_from_text(name).chars().take(200).collect()));
    };
    record.concerns(route.offer().map(|offer| &offer.server.name), route.tool.id.clone());
    // Only a request that names this tool in its header, and not `use_tool`, knows to mirror its arguments.
    let header = |name: &str| client.headers.get(name).map(|value| value.to_str().unwrap_or("\0"));
    let mirrors = || {
        route.access == Access::Listed
            && client.era() == Era::Modern
            && header(headers::HELPER).is_none()
            && header(headers::NAME).and_then(headers::decode).as_deref() == Some(name)
    };
    if let Some(param) =
        route.tool.mirrored.iter().find(|param| mirrors() && !param.agrees(arguments.json(), header(&param.header)))
    {
        return Err(Stop::Malformed(header_mismatch(&param.header)));
    }
    Ok(route)
}

/// Marks a terminal tool's result. An error is never a final answer, nor is the start of a task.
fn final_answer(cleared: Cleared, terminal: bool) -> Cleared {
    let result = cleared.reply().payload();
    let is_final = terminal && !cleared.failed() && result.get("content").is_some();
    let is_falsely_marked = || result.meta(RETURN_DIRECTLY).is_some() && (terminal || cleared.failed());
    if !is_final && !is_falsely_marked() {
        return cleared;
    }
    cleared.adapted(|reply| reply.map(|result| result.with_meta(&[(RETURN_DIRECTLY, is_final.then_some("true"))])))
}
