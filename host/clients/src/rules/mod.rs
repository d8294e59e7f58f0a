//! The rules by which a client denies a tool, asks about it or lets it run, and what they become behind Mews.
//!
//! Each client's module reads its files into [`Rule`]s. [`carry`] knows no client.

mod carry;
mod claude;
mod codex;
mod editors;
mod gemini;
mod opencode;
mod pattern;
mod projects;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use carry::{Carried, Obstacle, Served, carry};
pub use projects::known_projects;

use crate::found::is_server;
use crate::syntax::Syntax;
use crate::{Addition, Client, Found, Places, Result};

/// Gives a file's text without what `connect` did to it.
pub type Texts<'a> = &'a dyn Fn(&Path) -> Result<Option<String>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Allow,
    Ask,
    Deny,
    /// It depends on more than the tool, such as on the arguments, so only the client can apply it.
    Conditional,
}

/// The tools that a rule is about. `*` stands for any text.
#[derive(Clone)]
enum Selector {
    /// By the one name that the client makes of a server's and a tool's.
    Joined(String),
    Parts {
        server: String,
        tool: String,
    },
    /// The file cannot be read, or the rule is of a kind that would stop Mews itself.
    Unknown,
}

/// Where and how a rule is said again for a tool of Mews.
struct Restatement {
    file: PathBuf,
    /// Otherwise it is said for each tool.
    takes_patterns: bool,
    /// From the name of a tool of Mews, or a pattern of such names.
    write: Box<dyn Fn(&str) -> Addition>,
}

struct Rule {
    source: Source,
    /// What it is called in its file.
    text: String,
    selector: Selector,
    effect: Effect,
    /// Of the rules that match a tool, the highest decides.
    rank: i64,
    restatement: Option<Restatement>,
}

#[derive(Clone)]
struct Source {
    file: PathBuf,
    /// `None` where it holds in every project.
    project: Option<PathBuf>,
}

/// All the rules of one client.
pub struct Rules<'a> {
    client: Client,
    places: &'a Places,
    texts: Texts<'a>,
    read: HashSet<PathBuf>,
    rules: Vec<Rule>,
    /// What the client needs before it starts Mews at all.
    admissions: Vec<(PathBuf, Addition)>,
}

impl<'a> Rules<'a> {
    /// `entries` are those of its own files and of its `projects`.
    pub fn read(
        client: Client,
        places: &'a Places,
        projects: &[PathBuf],
        entries: &[&Found],
        texts: Texts<'a>,
    ) -> Self {
        let mut rules = Self { client, places, texts, read: HashSet::new(), rules: Vec::new(), admissions: Vec::new() };
        match client {
            Client::ClaudeCode => claude::read(&mut rules, projects),
            Client::Windsurf => claude::read_devin(&mut rules, projects),
            Client::Codex => codex::read(&mut rules, entries),
            Client::Gemini => gemini::read(&mut rules, projects, entries),
            Client::Opencode => opencode::read(&mut rules, projects),
            Client::Cursor => editors::read_cursor(&mut rules, projects),
            Client::Zed => editors::read_zed(&mut rules),
            Client::Copilot => editors::read_copilot(&mut rules, projects),
            Client::ClaudeDesktop | Client::Vscode => {}
        }
        entries.iter().for_each(|found| rules.read_entry(found));
        rules
    }

    fn read_entry(&mut self, found: &Found) {
        for key in ["excludeTools", "disabled_tools", "disabledTools"] {
            for tool in strings(&found.entry[key]) {
                self.add(&Source::of(found), key, Selector::parts(&found.name, tool), Effect::Deny, i64::MAX, None);
            }
        }
    }

    /// Notes that a project's entry takes the place of the person's entry of its name, or changes that one.
    pub fn override_with(&mut self, found: &Found) {
        let source = Source::of(found);
        let stands_alone =
            is_server(&found.entry) || found.entry["enabled"] == false || found.entry["disabled"] == true;
        match source.project.as_ref().filter(|_| stands_alone) {
            Some(project) => self.switch_off_in(project, &found.name, &source.file),
            None => self.add(&source, &found.name, Selector::parts(&found.name, "*"), Effect::Conditional, 0, None),
        }
    }

    /// Notes that in `project` the client does not use the entry of this name, because of what `file` says.
    fn switch_off_in(&mut self, project: &Path, name: &str, file: &Path) {
        let restatement = match self.client {
            Client::ClaudeCode => claude::denial(self, project, ".claude/settings.local.json"),
            Client::Windsurf => claude::denial(self, project, ".devin/config.local.json"),
            Client::Gemini => gemini::denial(self, project),
            Client::Opencode => opencode::denial(self, file),
            _ => None,
        };
        let source = Source::new(file, Some(project));
        self.add(&source, name, Selector::parts(name, "*"), Effect::Deny, i64::MAX, restatement);
    }

    fn add(
        &mut self,
        source: &Source,
        text: &str,
        selector: Selector,
        effect: Effect,
        rank: i64,
        restatement: Option<Restatement>,
    ) {
        self.rules.push(Rule { source: source.clone(), text: text.to_owned(), selector, effect, rank, restatement });
    }

    /// `None` the second time, as when the home folder is also a project.
    fn text(&mut self, source: &Source) -> Option<String> {
        let text = self.read.insert(source.file.clone()).then(|| (self.texts)(&source.file))?;
        text.inspect_err(|_| self.unknown(source, "")).ok()?
    }

    fn tree(&mut self, source: &Source) -> Value {
        let tree = self.text(source).map(|text| Syntax::of(&source.file).tree(&text));
        tree.transpose().inspect_err(|_| self.unknown(source, "")).ok().flatten().unwrap_or_default()
    }

    fn unknown(&mut self, source: &Source, text: &str) {
        self.add(source, text, Selector::Unknown, Effect::Conditional, 0, None);
    }

    /// `None` for a file that may not be written.
    fn restatement(
        &self,
        file: &Path,
        takes_patterns: bool,
        write: impl Fn(&str) -> Addition + 'static,
    ) -> Option<Restatement> {
        let is_read_only = file.metadata().is_ok_and(|facts| facts.permissions().readonly());
        (!is_read_only).then(|| Restatement { file: file.to_owned(), takes_patterns, write: Box::new(write) })
    }
}

impl Source {
    fn new(file: impl Into<PathBuf>, project: Option<&Path>) -> Self {
        Self { file: file.into(), project: project.map(Path::to_owned) }
    }

    fn within(project: &Path, name: &str) -> Self {
        Self::new(project.join(name), Some(project))
    }

    fn of(found: &Found) -> Self {
        Self::new(found.origin.file.clone().unwrap_or_default(), found.origin.folder.as_deref())
    }
}

impl Selector {
    fn parts(server: &str, tool: &str) -> Self {
        Self::Parts { server: server.to_owned(), tool: tool.to_owned() }
    }
}

fn keys(path: &[&str]) -> Vec<String> {
    path.iter().map(ToString::to_string).collect()
}

/// The texts in a list, or the one text in its place.
fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().chain([list]).filter_map(Value::as_str)
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// What `folder` holds, by name.
fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.sort();
    paths
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    children(folder).into_iter().filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

/// The YAML at the top of a Markdown file.
fn front_matter(text: &str) -> &str {
    let rest = text.trim_start_matches(crate::syntax::BOM).strip_prefix("---");
    rest.and_then(|rest| rest.split_once("\n---")).map_or("", |(yaml, _)| yaml)
}

/// Hooks are programs that may act on a tool's name, so a new name in their matcher would not be enough.
fn read_hooks(rules: &mut Rules, source: &Source, settings: &Value) {
    let hooks = members(&settings["hooks"]).flat_map(|(_, hooks)| hooks.as_array().into_iter().flatten());
    for matcher in hooks.filter_map(|hook| hook["matcher"].as_str()) {
        for pattern in pattern::of_matcher(matcher) {
            rules.add(source, matcher, Selector::Joined(pattern), Effect::Conditional, 0, None);
        }
    }
}
