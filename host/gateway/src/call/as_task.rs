//! A tool that runs only as a task, for a caller that cannot follow that task: Mews does, and gives its result.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mews_callers::Client;
use mews_decision::Stop;
use mews_routing::{Server, Tool, adapt};
use mews_runtime::Tasks;
use mews_upstream::{Outgoing, Requester};
use mews_wire::protocol::TASKS_EXTENSION;
use mews_wire::{Era, Json, Object, Reply, Revision, code, meta, method, quote};
use serde_json::json;

use crate::call::forward::Relay;
use crate::outlet::Outlet;

/// The bounds of the time between two looks at a task, and what it is where the server names none.
const POLL_MS: [i64; 3] = [50, 10_000, 1000];
const MAX_QUESTIONS: usize = 256;

/// A legacy server says so in the tool's definition.
#[inline]
pub fn is_required_by(tool: &Tool, server: Era, client: &Client, params: &Object) -> bool {
    let asks_for_task = || client.era() == Era::Legacy && params.get("task").is_some_and(|task| !task.is_null());
    tool.needs_task && server == Era::Legacy && !asks_for_task()
}

/// A modern server says so by refusing the call. A modern client can declare the extension itself.
#[inline]
pub fn is_demanded_by(reply: &Reply, server: Era, client: &Client) -> bool {
    (server, client.era()) == (Era::Modern, Era::Legacy)
        && reply.error_code() == Some(code::MISSING_CAPABILITY)
        && reply.payload().json().at(&["data", "requiredCapabilities", "extensions", TASKS_EXTENSION]).is_some()
}

/// The caller, as one that follows the tasks of the server's era.
#[derive(Clone)]
struct Follower {
    client: Client,
    project: Option<PathBuf>,
    era: Era,
    capabilities: Object,
}

impl Follower {
    fn new(client: &Client, project: Option<&Path>, era: Era) -> Self {
        let mut capabilities = Object::from_raw(client.profile.capabilities.clone()).unwrap_or_default();
        if era == Era::Modern {
            let extensions =
                capabilities.object("extensions").unwrap_or_default().patched(&[(TASKS_EXTENSION, Some("{}"))]);
            capabilities = capabilities.patched(&[("tasks", None), ("extensions", Some(extensions.as_str()))]);
        }
        Self { client: client.clone(), project: project.map(Path::to_owned), era, capabilities }
    }

    async fn send(
        &self,
        server: &Server,
        outgoing: Outgoing<'_>,
    ) -> Result<mews_upstream::Exchange, mews_upstream::Error> {
        let caller =
            Requester { capabilities: self.capabilities.json(), ..self.client.as_requester(self.project.as_deref()) };
        // The version marks a request as modern, and only those keep the extension.
        let version = quote(Revision::V2026_07_28.as_str());
        let marked =
            (self.era == Era::Modern).then(|| outgoing.params.with_meta(&[(meta::PROTOCOL_VERSION, Some(&version))]));
        server.upstream.send(&caller, Outgoing { params: marked.as_ref().unwrap_or(outgoing.params), ..outgoing }).await
    }
}

fn about<'a>(method: &'a str, task: &'a Object) -> Outgoing<'a> {
    Outgoing { method, params: task, patch: &[], tool: None, trace: &[] }
}

/// Cancels its task when it is dropped before the task's end.
struct Running<'a> {
    tasks: &'a Tasks,
    server: &'a Arc<Server>,
    follower: &'a Follower,
    task: &'a Object,
    is_over: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !self.is_over {
            let (server, follower, task) = (self.server.clone(), self.follower.clone(), self.task.clone());
            self.tasks
                .spawn(async move { follower.send(&server, about(method::CANCEL_TASK, &task)).await?.next().await });
        }
    }
}

impl Relay<'_> {
    pub async fn run_as_task(
        &mut self,
        era: Era,
        call: Outgoing<'_>,
        project: Option<&Path>,
        outlet: &mut Outlet<'_>,
    ) -> Result<Reply, Stop> {
        let (follower, limit) = (&Follower::new(self.client, project, era), self.server.resolved.max_timeout);
        let lifetime = json!({"ttl": limit.as_millis() as u64}).to_string();
        let patch: Vec<_> =
            call.patch.iter().copied().chain((era == Era::Legacy).then_some(("task", Some(&*lifetime)))).collect();
        let reply = self.request(follower, Outgoing { patch: &patch, ..call }, outlet).await?;
        let state = reply.payload().object("task").unwrap_or_else(|| reply.payload().clone());
        let Some(id) = state.get("taskId") else { return Ok(reply) };

        let task = &Object::of(&[("taskId", Some(id.text()))]);
        let mut running = Running { tasks: &self.calls.tasks, server: self.server, follower, task, is_over: false };
        match tokio::time::timeout(limit, self.follow(follower, task, outlet)).await {
            Ok(Ok(reply)) => {
                running.is_over = true;
                Ok(reply)
            }
            Ok(Err(Stop::ServerFailed { message, .. })) => Err(Stop::ServerFailed { message, may_have_run: true }),
            Ok(Err(stop)) => Err(stop),
            Err(_) => Err(self.lost(&format!("reached its maximum time of {limit:?}"))),
        }
    }

    async fn follow(&mut self, follower: &Follower, task: &Object, outlet: &mut Outlet<'_>) -> Result<Reply, Stop> {
        let (mut answered, mut looks) = (Vec::new(), 0_u64);
        loop {
            let Reply::Result(state) = self.request(follower, about(method::GET_TASK, task), outlet).await? else {
                return Err(self.lost("is no longer known to it"));
            };
            match (follower.era, state.string("status").as_deref()) {
                (_, Some("working")) => {}
                (_, Some("cancelled")) => return Err(self.lost("was cancelled")),
                // This request brings the task's questions, and waits for its end.
                (Era::Legacy, _) => {
                    let reply = self.request(follower, about(method::TASK_RESULT, task), outlet).await?;
                    return Ok(reply.map(|payload| match payload.meta(meta::RELATED_TASK) {
                        Some(_) => payload.with_meta(&[(meta::RELATED_TASK, None)]),
                        None => payload,
                    }));
                }
                (Era::Modern, Some("input_required")) => {
                    for (key, answer) in self.answers_for(&state, &mut answered, outlet).await? {
                        let update = task.patched(&[(
                            "inputResponses",
                            Some(Object::of(&[(&key, Some(answer.as_str()))]).as_str()),
                        )]);
                        if let Reply::Error(_) =
                            self.request(follower, about(method::UPDATE_TASK, &update), outlet).await?
                        {
                            return Err(self.lost("did not take the client's answer"));
                        }
                    }
                }
                (Era::Modern, _) => {
                    let reply = state.object("result").map(Reply::Result).or(state.object("error").map(Reply::Error));
                    return reply.ok_or_else(|| self.lost("ended without a result"));
                }
            }
            looks += 1;
            let said = state.get("statusMessage").map(Json::text);
            let progress = Object::of(&[("progress", Some(&looks.to_string())), ("message", said)]);
            self.link.progress(outlet.clear(progress).await?).await;
            let [least, most, usual] = POLL_MS;
            let wished = state.get("pollIntervalMs").or(state.get("pollInterval")).and_then(Json::as_i64);
            tokio::time::sleep(Duration::from_millis(wished.unwrap_or(usual).clamp(least, most).unsigned_abs())).await;
        }
    }

    /// The client's answers to a modern task's new questions. An old one may be listed a while after its answer.
    async fn answers_for(
        &self,
        state: &Object,
        asked: &mut Vec<String>,
        outlet: &mut Outlet<'_>,
    ) -> Result<Vec<(String, Object)>, Stop> {
        let (requests, mut answers) = (state.object("inputRequests").unwrap_or_default(), Vec::new());
        let keys: Vec<_> =
            requests.members().map(|(key, _)| key.into_owned()).filter(|key| !asked.contains(key)).collect();
        for key in keys {
            let request = requests.object(&key).unwrap_or_default();
            let (method, params) =
                (request.string("method").unwrap_or_default(), request.object("params").unwrap_or_default());
            asked.push(key.clone());
            if asked.len() > MAX_QUESTIONS || !self.client.answers(&method, &params) {
                return Err(self.lost("asked what this client cannot be asked"));
            }
            let params = adapt::question(outlet.clear(params).await?, self.client.era());
            let Reply::Result(answer) = self.link.ask_one(&key, &method, params).await else {
                return Err(self.lost("asked what the client did not answer"));
            };
            answers.push((key, self.calls.roots.judge_roots(self.client, self.server, answer).await));
        }
        Ok(answers)
    }

    async fn request(
        &mut self,
        follower: &Follower,
        outgoing: Outgoing<'_>,
        outlet: &mut Outlet<'_>,
    ) -> Result<Reply, Stop> {
        let server = self.server;
        let begun = async {
            let mut exchange = follower.send(server, outgoing).await?;
            exchange.next().await.map(|first| (first, exchange))
        };
        match begun.await {
            Ok((first, mut exchange)) => self.until_reply(first, &mut exchange, outlet).await,
            Err(error) => Err(outlet.failure(error).await),
        }
    }

    fn lost(&self, how: &str) -> Stop {
        Stop::ServerFailed {
            message: format!("The task on the server `{}` {how}", self.server.name),
            may_have_run: true,
        }
    }
}
