//! Gives the file tools a turn's folders, and the policies' word on which places in them are protected.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use mews_config::Transport;
use mews_plugins::{Verdict, real_path};
use mews_tools::files::Workspace;

use super::SERVER;
use crate::call::Call;
use crate::{Gateway, judge};

/// The name under which policies see a path that a file tool has met.
const VISIT: &str = "files/visit";

/// These show what is in files that the call does not name.
const READ_MANY: [&str; 2] = ["grep", "git_diff"];

impl Gateway {
    pub(super) async fn workspace(&self, call: &Call<'_>) -> Workspace {
        let (plugins, caller, at) = (call.snapshot.plugins.clone(), call.caller.clone(), call.at);
        let visit = move |path: &str| {
            let (plugins, facts) =
                (plugins.clone(), judge::path_facts(caller.clone(), SERVER.1.clone(), VISIT, path, at));
            async move { plugins.judge_call(&facts).await.verdict }
        };
        // A file that asks when it is read by name stays out of a search, unless the search names it. What asks about
        // any path at all says nothing of a file.
        let mut about_any_path = None;
        if READ_MANY.contains(&&*call.route.tool.name) {
            about_any_path = Some(visit(".").await.refusal().map(|refusal| refusal.reason.code.clone()));
        }
        let named = call.arguments.json().get("path").and_then(|path| path.as_str());
        let named = named
            .zip(call.caller.folders.first())
            .and_then(|(path, first)| real_path(&judge::text(Path::new(first).join(&*path))));
        let refuses = move |path: PathBuf| {
            let path = judge::text(path);
            let (verdict, about_any_path) =
                (visit(&path), about_any_path.clone().filter(|_| named.as_ref() != Some(&path)));
            async move {
                match verdict.await {
                    Verdict::Allow => false,
                    Verdict::Ask(ask) => about_any_path.is_some_and(|code| code != Some(ask.reason.code)),
                    Verdict::Deny(_) => true,
                }
            }
            .boxed()
        };
        Workspace {
            folders: call.caller.folders.iter().map(PathBuf::from).collect(),
            refuses: Arc::new(refuses),
            reaper: call.snapshot.config.security.allows(Transport::Stdio).then(|| self.upstreams.reaper.clone()),
        }
    }
}
