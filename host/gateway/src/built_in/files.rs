//! Gives the file tools a turn's folders, and the policies' word on which places in them are protected.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use mews_config::Transport;
use mews_decision::Attempt;
use mews_plugins::{Judgement, Refusal, Verdict, real_path};
use mews_routing::{BUILT_IN, facts};
use mews_tools::files::Workspace;

use crate::built_in::BuiltIns;

/// The name under which policies see a path that a file tool has met.
const VISIT: &str = "files/visit";

/// These read or change what is in a file.
const OPEN_FILES: [&str; 5] = ["read_file", "write_file", "edit_file", "grep", "git_diff"];

fn code(refusal: &Refusal) -> (Arc<str>, String) {
    (refusal.plugin.clone(), refusal.reason.code.clone())
}

fn codes(judgement: &Judgement) -> Vec<(Arc<str>, String)> {
    judgement.monitored.iter().chain([&judgement.verdict]).filter_map(Verdict::refusal).map(code).collect()
}

impl BuiltIns {
    pub async fn workspace(&self, tool: &str, call: &Attempt<'_, '_>) -> Workspace {
        let (plugins, caller, at) = (call.snapshot.plugins.clone(), call.facts.clone(), call.at);
        let monitored = call.client.monitored.shared();
        let visit = move |path: &str| {
            let (plugins, facts) =
                (plugins.clone(), facts::path_facts(caller.clone(), BUILT_IN.1.clone(), VISIT, path, at));
            async move { plugins.judge_call(&facts).await }
        };
        // A file that would ask under its own name, such as a key that a search or a link leads to, is refused. The
        // call has already passed what asks about any path at all, and what asks about the path that it names.
        let mut passed = None;
        if OPEN_FILES.contains(&tool) {
            let written = call.arguments.json().get("path").and_then(|path| path.as_str()).unwrap_or(".".into());
            let named =
                call.facts.folders.first().and_then(|first| real_path(&facts::text(Path::new(first).join(&*written))));
            passed = Some(Arc::new((codes(&visit(".").await), codes(&visit(&written).await), named)));
        }
        let refuses = move |path: PathBuf| {
            let path = facts::text(path);
            let (judgement, passed, monitored) = (visit(&path), passed.clone(), monitored.clone());
            async move {
                let stops = |verdict: &Verdict| match (verdict, passed.as_deref()) {
                    (Verdict::Allow, _) | (Verdict::Ask(_), None) => false,
                    (Verdict::Ask(asked), Some((for_any, for_named, named))) => {
                        let asked = code(asked);
                        !for_any.contains(&asked) && (!for_named.contains(&asked) || real_path(&path) != *named)
                    }
                    (Verdict::Deny(_), _) => true,
                };
                let mut judgement = judgement.await;
                judgement.monitored.retain(stops);
                stops(&monitored.enforced(judgement))
            }
            .boxed()
        };
        Workspace {
            folders: call.facts.folders.iter().map(PathBuf::from).collect(),
            refuses: Arc::new(refuses),
            reaper: call.snapshot.config.security.allows(Transport::Stdio).then(|| self.reaper.clone()),
        }
    }
}
