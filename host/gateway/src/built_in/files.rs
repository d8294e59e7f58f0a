//! Gives the file tools a turn's folders, and the policies' word on which places in them are protected.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use mews_config::Transport;
use mews_plugins::Verdict;
use mews_tools::files::Workspace;

use super::SERVER;
use crate::call::Call;
use crate::{Gateway, judge};

/// The name under which policies see a path that a file tool has met.
const VISIT: &str = "files/visit";

impl Gateway {
    pub(super) fn workspace(&self, call: &Call<'_>) -> Workspace {
        let (plugins, caller, at) = (call.snapshot.plugins.clone(), call.caller.clone(), call.at);
        let refuses = move |path: PathBuf| {
            let (plugins, facts) =
                (plugins.clone(), judge::path_facts(caller.clone(), SERVER.1.clone(), VISIT, &judge::text(path), at));
            async move { matches!(plugins.judge_call(&facts).await.verdict, Verdict::Deny(_)) }.boxed()
        };
        Workspace {
            folders: call.caller.folders.iter().map(PathBuf::from).collect(),
            refuses: Arc::new(refuses),
            reaper: call.snapshot.config.security.allows(Transport::Stdio).then(|| self.upstreams.reaper.clone()),
        }
    }
}
