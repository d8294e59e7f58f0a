//! The other ways to write a path, so that none of them gets past a rule that asks or denies.

use mews_policy_kit::path::normalize;
use mews_sdk::Call;

/// Where `~` and relative paths start.
pub struct Whereabouts<'a> {
    pub home: Option<&'a str>,
    pub call: Option<&'a Call<'a>>,
}

impl Whereabouts<'_> {
    /// Each absolute path that `path` may mean, and the same with `~` where it lies in the home folder.
    pub fn each_spelling(&self, path: &str, visit: &mut dyn FnMut(&str)) {
        let mut spell = |absolute: &str| {
            let normal = normalize(absolute);
            visit(&normal);
            self.home.and_then(|home| below(&normal, home)).inspect(|rest| visit(&format!("~{rest}")));
        };
        if let Some(absolute) = self.absolute(path) {
            return spell(&absolute);
        }
        let Some(call) = self.call else { return };
        let server = call.server();
        let folders = call.folders().iter().chain(server.granted_folders()).chain(server.args()).map(String::as_str);
        for folder in folders.chain(server.cwd()).filter_map(|folder| self.absolute(folder)) {
            spell(&format!("{folder}/{path}"));
        }
    }

    fn absolute(&self, path: &str) -> Option<String> {
        match ["~", "$HOME", "${HOME}"].iter().find_map(|home| below(path, home)) {
            Some(rest) => self.home.map(|home| format!("{home}{rest}")),
            None => path.starts_with('/').then(|| path.into()),
        }
    }
}

fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/')).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}
