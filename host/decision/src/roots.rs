//! Paths that reach a server other than as a tool's arguments: its project, a client's roots, a file's URI.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mews_callers::{Client, Link};
use mews_plugins::Verdict;
use mews_routing::{Current, Server, Snapshot, facts};
use mews_runtime::Clock;
use mews_wire::{Era, Object, Reply, code, method};
use url::Url;

use crate::judge::obey;
use crate::stop::Stop;

const MAX_RESPONSES: usize = 256;
const ROOTS_QUESTION: &str = "mews-roots";
const ROOTS_TIMEOUT: Duration = Duration::from_secs(5);

async fn ask_for_roots(link: &Link) -> Option<Object> {
    let answer = link.ask_one(ROOTS_QUESTION, method::LIST_ROOTS, Object::EMPTY);
    // A modern client's call is parked meanwhile, and its answer is there before the timer is looked at.
    match tokio::time::timeout(ROOTS_TIMEOUT, answer).await {
        Ok(Reply::Result(answer)) => Some(answer),
        _ => None,
    }
}

pub struct Roots {
    pub clock: Clock,
    pub snapshot: Arc<Current>,
}

impl Roots {
    pub async fn judged_project<'a>(
        &self,
        snapshot: &Snapshot,
        client: &'a Client,
        server: &Server,
    ) -> Result<Option<Cow<'a, Path>>, Stop> {
        let Some(folder) = client.folder().filter(|_| server.is_per_project()) else { return Ok(None) };
        self.judge_root(snapshot, client, server, &folder.to_string_lossy()).await?;
        // The server as it would be launched for this project.
        let launch = Arc::new(facts::server_facts(&server.name, &server.resolved.with_project(&folder)));
        obey(snapshot, client.monitored.enforced(snapshot.plugins.admit_server(&launch).await))?;
        Ok(Some(folder))
    }

    /// Only a denial keeps a folder from a server: what asks is put to the calls that work in it.
    async fn judge_root(&self, snapshot: &Snapshot, client: &Client, server: &Server, path: &str) -> Result<(), Stop> {
        let (caller, at) = (snapshot.caller_facts(client), self.clock.now());
        let facts = facts::path_facts(caller, server.facts.clone(), method::LIST_ROOTS, path, at);
        let mut judgement = snapshot.plugins.judge_call(&facts).await;
        judgement.monitored.retain(|verdict| matches!(verdict, Verdict::Deny(_)));
        obey(snapshot, client.monitored.enforced(judgement)).map(drop)
    }

    /// Asks a client that has named no folder for its first root.
    pub async fn learn_root(&self, client: &Client, link: &Link) {
        let is_known = client.identity.is_turn() || client.folder().is_some() || client.root().is_some();
        if is_known || !client.answers(method::LIST_ROOTS, &Object::EMPTY) {
            return;
        }
        let folder_of = |root: Object| Url::parse(&root.string("uri")?).ok()?.to_file_path().ok();
        client.set_root(ask_for_roots(link).await.and_then(|answer| answer.objects("roots").find_map(folder_of)));
        if client.session.is_some() && self.snapshot.load().visibility.has_projects() {
            // Its stream tells changes from the lists that it last saw, which were those of no project.
            self.snapshot.announce();
        }
    }

    /// Sees to it that the caller's own process has the client's roots before it gets a request.
    pub async fn share_roots(
        &self,
        client: &Client,
        server: &Server,
        project: Option<&Path>,
        link: &Link,
    ) -> Result<(), mews_upstream::Error> {
        // A turn's session outlives its clients, and a modern client announces nothing.
        let announces_changes = client.era() == Era::Legacy && !client.identity.is_turn();
        if let Some(request) = server.upstream.roots_request(&client.as_requester(project), announces_changes).await? {
            let answer = if server.has_bound_folder(client) { None } else { ask_for_roots(link).await };
            let roots = match answer {
                Some(answer) => Some(self.judge_roots(client, server, answer).await),
                None => None,
            };
            request.supply(roots).await;
        }
        Ok(())
    }

    /// A client's answer without the roots that a policy denies.
    pub async fn judge_roots(&self, client: &Client, server: &Server, answer: Object) -> Object {
        let Some(all) = answer.get("roots").map(|roots| roots.elements().count()) else { return answer };
        let (snapshot, mut allowed) = (self.snapshot.load_full(), Vec::new());
        for root in answer.objects("roots") {
            let Some(uri) = root.string("uri") else { continue };
            if self.judge_root(&snapshot, client, server, &uri).await.is_ok() {
                allowed.push(root.as_str().to_owned());
            }
        }
        if allowed.len() == all {
            answer
        } else {
            answer.patched(&[("roots", Some(&format!("[{}]", allowed.join(","))))])
        }
    }

    /// The `inputResponses` for a task, which may hold roots too.
    pub async fn judge_input_responses(
        &self,
        client: &Client,
        server: &Server,
        responses: &Object,
    ) -> Result<Object, Stop> {
        if responses.members().nth(MAX_RESPONSES).is_some() {
            let problem = format!("`inputResponses` holds more than the limit of {MAX_RESPONSES} answers");
            return Err(Stop::Malformed(Reply::error(code::INVALID_PARAMS, problem)));
        }
        let mut judged = Vec::new();
        for (key, _) in responses.members().filter(|(_, response)| response.get("roots").is_some()).collect::<Vec<_>>()
        {
            judged.push((self.judge_roots(client, server, responses.object(&key).unwrap_or_default()).await, key));
        }
        Ok(responses
            .patched(&judged.iter().map(|(response, key)| (&**key, Some(response.as_str()))).collect::<Vec<_>>()))
    }
}
