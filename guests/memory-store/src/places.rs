//! The protected places, and where a path stands to them.

use std::cell::RefCell;
use std::rc::Rc;

use mews_policy_kit::path::normalize;
use mews_policy_kit::text::glob;
use mews_sdk::host;

/// Other tools' state, under a home folder.
const TOOL_STATE: &[&str] = &[
    ".claude",
    ".claude.json",
    ".claude.json.backup",
    ".grok",
    ".codex",
    ".gemini",
    ".kimi",
    ".kimi-code",
    ".cursor",
    ".codeium",
    ".opencode",
    ".config/opencode",
    ".local/share/opencode",
    ".local/state/opencode",
];
/// These hold code, not memory.
const OPEN_IN_TOOL_STATE: &[&str] = &["~/.codex/worktrees", "~/.claude/plugins", "~/.opencode/bin"];
/// Ends the name of a copy that Mews made, such as that of a client's file with its keys.
const BACKUP_ENDING: &str = ".mews-backup";
const OPEN_IN_DATA_FOLDER: &[&str] = &["workspaces", "browser", "mcp-servers"];
/// How long calls trust where the places' own links lead. Following them takes a dozen system calls.
const LINKS_TRUSTED_MS: u64 = 1000;
/// Below this depth the search for a vault goes on only through folders that exist.
const USUAL_DEPTH: usize = 12;

pub struct Places {
    home: Option<String>,
    written: Map,
    resolved: RefCell<Option<(u64, Rc<Map>)>>,
}

#[derive(Clone, Default)]
struct Map {
    protected: Vec<String>,
    allowed: Vec<String>,
}

impl Places {
    pub fn new(facts: host::Places) -> Self {
        let mut places = Self { home: facts.home, written: Map::default(), resolved: RefCell::default() };
        let absolute = |paths: Vec<String>| {
            paths.iter().filter_map(|path| places.absolute(path)).map(|path| normalize(&path)).collect()
        };
        let (mut protected, mut allowed) = (facts.foreign_memory_paths, facts.allowed_paths);
        protected.splice(..0, TOOL_STATE.iter().map(|state| format!("~/{state}")));
        allowed.extend(OPEN_IN_DATA_FOLDER.iter().map(|open| format!("{}/{open}", facts.data_folder)));
        allowed.extend(OPEN_IN_TOOL_STATE.iter().map(|&open| open.into()));
        protected.push(facts.data_folder);
        places.written = Map { protected: absolute(protected), allowed: absolute(allowed) };
        places
    }

    /// The path with its home folder spelled out, or nothing if it is relative.
    pub fn absolute(&self, path: &str) -> Option<String> {
        let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        let home = self.home.as_deref();
        let start = match first {
            "" if !rest.is_empty() => "",
            "~" | "$HOME" | "${HOME}" => home?,
            "~root" => "/root",
            _ => {
                let user = first.strip_prefix('~')?;
                return Some(match home.filter(|home| home.rsplit('/').next() == Some(user)) {
                    Some(home) => format!("{home}{rest}"),
                    None => format!("/home/{user}{rest}"),
                });
            }
        };
        Some(format!("{start}{rest}"))
    }

    /// For judging the paths of one call.
    pub fn recent(&self) -> Survey {
        let recent = self.resolved.borrow().clone().filter(|(at, _)| at.abs_diff(host::now()) < LINKS_TRUSTED_MS);
        recent.map_or_else(|| self.current(), |(_, map)| Survey { map, without_vault: String::new() })
    }

    /// Follows the places' own links anew: `~/.claude` often leads into a folder of dotfiles.
    pub fn current(&self) -> Survey {
        let mut map = self.written.clone();
        for place in &self.written.protected {
            map.protected.extend(host::real_path(place).filter(|real| real != place));
        }
        // An exception that is itself a link must not open what it leads to, so only its parent is resolved.
        for (parent, name) in self.written.allowed.iter().filter_map(|place| place.rsplit_once('/')) {
            map.allowed
                .extend(host::real_path(parent).filter(|real| real != parent).map(|real| format!("{real}/{name}")));
        }
        let map = Rc::new(map);
        self.resolved.replace(Some((host::now(), map.clone())));
        Survey { map, without_vault: String::new() }
    }
}

/// Judges paths against the places.
pub struct Survey {
    map: Rc<Map>,
    /// The last path found to be in no vault. The paths of one call tend to share their folders.
    without_vault: String,
}

impl Survey {
    /// The protected place that a path is in, as written or through links.
    pub fn place_of(&mut self, path: &str) -> Option<String> {
        forms(path).iter().find_map(|form| Some(form[..self.place_length(form)?].to_owned()))
    }

    /// A protected place under a folder, or one that a pattern with `*` reaches.
    pub fn place_under(&self, path: &str) -> Option<String> {
        let is_under = |form: &str, place: &str| {
            let patterns = form.split_terminator('/').take_while(|pattern| *pattern != "**");
            // As in a shell, `*` passes over hidden names.
            let matches = |(pattern, segment): (&str, &str)| {
                pattern.eq_ignore_ascii_case(segment)
                    || (glob(pattern, segment) && pattern.starts_with('.') == segment.starts_with('.'))
            };
            let goes_inside = || is_within(form, place, true);
            form.starts_with('/') && patterns.zip(place.split('/')).all(matches) && !goes_inside()
        };
        let open = |place: &String| self.map.allowed.contains(place);
        forms(path)
            .iter()
            .find_map(|form| self.map.protected.iter().find(|place| is_under(form, place) && !open(place)).cloned())
    }

    /// How much of a normal path is a protected place. The innermost place or exception decides.
    fn place_length(&mut self, path: &str) -> Option<usize> {
        let listed = self.map.protected.iter().filter(|place| is_within(path, place, true)).map(String::len).max();
        let exception = self.map.allowed.iter().filter(|place| is_within(path, place, false)).map(String::len).max();
        let named = folders(path)
            .filter(|folder| ends_with_segment(folder, "ai-memory") || is_backup(folder))
            .last()
            .map(str::len);
        let by_text = listed.max(named).max(tool_state_in_any_home(path));
        if by_text > exception { by_text } else { self.vault(path).filter(|&vault| Some(vault) > exception) }
    }

    fn vault(&mut self, path: &str) -> Option<usize> {
        if !path.starts_with('/') {
            return None;
        }
        let shared = path
            .bytes()
            .chain([b'/'])
            .zip(self.without_vault.bytes().chain([b'/']))
            .take_while(|(a, b)| a == b)
            .count();
        let unknown = folders(path).enumerate().filter(|(_, folder)| folder.len() >= shared);
        let reachable = unknown.take_while(|&(depth, folder)| depth < USUAL_DEPTH || host::exists(folder));
        let vault = reachable.filter(|(_, folder)| is_vault(folder)).last();
        let length = vault.map(|(_, folder)| folder.len());
        if length.is_none() {
            path.clone_into(&mut self.without_vault);
        }
        length
    }
}

/// What a path may mean. Some servers remove `..` before they follow links, and the system does so after.
fn forms(path: &str) -> Vec<String> {
    let mut forms = vec![normalize(path)];
    forms.extend(host::real_path(&forms[0]));
    if path.contains("..") {
        forms.extend(host::real_path(path));
    }
    forms.dedup();
    forms
}

/// Each ancestor below the root, outermost first, then the path itself.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).filter(|folder| !folder.is_empty()).chain([path])
}

pub fn is_vault(folder: &str) -> bool {
    host::exists(&format!("{folder}/.obsidian"))
}

pub fn is_backup(path: &str) -> bool {
    path.as_bytes()
        .last_chunk::<{ BACKUP_ENDING.len() }>()
        .is_some_and(|end| end.eq_ignore_ascii_case(BACKUP_ENDING.as_bytes()))
}

fn ends_with_segment(path: &str, segment: &str) -> bool {
    path.rsplit('/').next().is_some_and(|last| last.eq_ignore_ascii_case(segment))
}

/// Protected places match in any letter case, as they do on the usual macOS file system.
fn is_within(path: &str, folder: &str, any_case: bool) -> bool {
    let Some((start, rest)) = path.split_at_checked(folder.len()) else { return false };
    (rest.is_empty() || rest.starts_with('/') || folder == "/")
        && if any_case { start.eq_ignore_ascii_case(folder) } else { start == folder }
}

fn tool_state_in_any_home(path: &str) -> Option<usize> {
    let in_home = match path.strip_prefix("/home/").or(path.strip_prefix("/Users/")) {
        Some(user_and_rest) => user_and_rest.split_once('/')?.1,
        None => path.strip_prefix("/root/")?,
    };
    let state = TOOL_STATE.iter().find(|state| is_within(in_home, state, true))?;
    Some(path.len() - in_home.len() + state.len())
}
