//! Paths that reach a server other than as a tool's arguments: its project, a client's roots, a file's URI.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mews_wire::{Era, Object, Reply, code, method};
use url::Url;

use super::{Attempt, Stop, Target};
use crate::Gateway;
use crate::mcp::Client;
use crate::mcp::link::Link;
use crate::server::Server;
use crate::snapshot::Snapshot;

const MAX_RESPONSES: usize = 256;
const ROOTS_QUESTION: &str = "mews-roots";
const ROOTS_PATIENCE: Duration = Duration::from_secs(5);
/// Not in `workspaces/`, where agents write: a server may run what it finds in its project.
const EMPTY_PROJECT: &str = "mcp-servers/empty-project";

/// With the least that git takes for a repository, since some servers start in nothing else.
fn make_empty_project(folder: &Path) -> std::io::Result<()> {
    let git = folder.join(".git");
    if git.join("HEAD").exists() {
        return Ok(());
    }
    ["objects", "refs"].iter().try_for_each(|name| std::fs::create_dir_all(git.join(name)))?;
    std::fs::write(git.join("HEAD"), "ref: refs/heads/main\n")
}

async fn ask_for_roots(link: &Link) -> Option<Object> {
    let answer = link.ask_one(ROOTS_QUESTION, method::LIST_ROOTS, Object::EMPTY);
    // A modern client's call is parked meanwhile, and its answer is there before the timer is looked at.
    match tokio::time::timeout(ROOTS_PATIENCE, answer).await {
        Ok(Reply::Result(answer)) => Some(answer),
        _ => None,
    }
}

impl Gateway {
    /// The caller's folder, for a server that runs once for each.
    pub(super) async fn project_for<'c>(
        &self,
        attempt: &Attempt<'_, 'c>,
        server: &Server,
        link: &Link,
    ) -> Result<Option<Cow<'c, Path>>, Stop> {
        if let Target::Tool(_) = attempt.target {
            self.learn_root(attempt.client, link).await;
        }
        self.judged_project(attempt.snapshot, attempt.client, server).await
    }

    pub(crate) async fn judged_project<'a>(
        &self,
        snapshot: &Snapshot,
        client: &'a Client,
        server: &Server,
    ) -> Result<Option<Cow<'a, Path>>, Stop> {
        let Some(folder) = client.folder().filter(|_| server.is_per_project()) else { return Ok(None) };
        snapshot.judge_root(client, server, &folder.to_string_lossy(), self.clock.now()).await?;
        snapshot.judge_launch(client, server, &folder).await?;
        Ok(Some(folder))
    }

    /// A modern client can be asked for its roots only in a call. So that it has tools to call, the servers that need
    /// a folder are listed for it as they are in an empty project.
    pub(crate) fn for_listing<'a>(&self, client: &'a Client) -> Cow<'a, Client> {
        let has_only_roots = client.era() == Era::Modern
            && !client.identity.is_turn()
            && client.answers(method::LIST_ROOTS, &Object::EMPTY)
            && client.folder().is_none();
        let is_needed = || self.snapshot.load().sources.iter().any(|source| source.server.resolved.uses_project());
        if !has_only_roots || !is_needed() {
            return Cow::Borrowed(client);
        }
        let mut stand_in = client.clone();
        stand_in.set_root(self.empty_project());
        stand_in.has_stand_in_folder = true;
        Cow::Owned(stand_in)
    }

    pub(crate) fn empty_project(&self) -> Option<PathBuf> {
        let folder = self.data_folder.join(EMPTY_PROJECT);
        let made = make_empty_project(&folder);
        made.inspect_err(|error| tracing::warn!("cannot make {}: {error}", folder.display())).ok().map(|()| folder)
    }

    /// Asks a client that has named no folder for its first root.
    pub(crate) async fn learn_root(&self, client: &Client, link: &Link) {
        let is_known = client.identity.is_turn() || client.folder().is_some() || client.root().is_some();
        if is_known || !client.answers(method::LIST_ROOTS, &Object::EMPTY) {
            return;
        }
        let folder_of = |root: Object| Url::parse(&root.string("uri")?).ok()?.to_file_path().ok();
        client.set_root(ask_for_roots(link).await.and_then(|answer| answer.objects("roots").find_map(folder_of)));
        if client.session.is_some() && self.snapshot.load().visibility.has_projects() {
            // Its stream tells changes from the lists that it last saw, which were those of no project.
            self.views_changed.send_replace(());
        }
    }

    /// Sees to it that the caller's own process has the client's roots before it gets a request.
    pub(super) async fn share_roots(
        &self,
        client: &Client,
        server: &Server,
        project: Option<&Path>,
        link: &Link,
    ) -> Result<(), mews_upstream::Error> {
        // A turn's session outlives its clients, and a modern client announces nothing.
        let announces_changes = client.era() == Era::Legacy && !client.identity.is_turn();
        if let Some(request) = server.upstream.roots_request(&client.as_caller(project), announces_changes).await? {
            let answer = if client.has_bound_folder(server) { None } else { ask_for_roots(link).await };
            let roots = match answer {
                Some(answer) => Some(self.judge_roots(client, server, answer).await),
                None => None,
            };
            request.supply(roots).await;
        }
        Ok(())
    }

    /// A client's answer without the roots that a policy denies.
    pub(crate) async fn judge_roots(&self, client: &Client, server: &Server, answer: Object) -> Object {
        let Some(all) = answer.get("roots").map(|roots| roots.elements().count()) else { return answer };
        let (snapshot, mut allowed) = (self.snapshot.load_full(), Vec::new());
        for root in answer.objects("roots") {
            let Some(uri) = root.string("uri") else { continue };
            if snapshot.judge_root(client, server, &uri, self.clock.now()).await.is_ok() {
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
    pub(crate) async fn judge_input_responses(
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
