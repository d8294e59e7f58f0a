//! May a call reach the paths that it names?

use std::cell::LazyCell;

use mews_policy_kit::arguments::{self, Argument, PathUse, file_words};
use mews_policy_kit::path;
use mews_policy_kit::shell::{self, Command};
use mews_policy_kit::text::{excerpt, listed, name_words};
use mews_sdk::json::Json;
use mews_sdk::{Call, Message, Verdict, host};

use crate::messages;
use crate::places::{Places, is_backup, is_vault};

/// Words in the name of a tool that works on everything under a folder.
const SWEEPING_TOOLS: &str = "search find grep rg ripgrep glob tree walk scan index recursive recursively move mv rename \
    copy cp sync delete remove rm rmdir trash zip archive compress pack";
const SWEEPING_PROGRAMS: &str = "find fd rg ag tree mv cp rsync scp rm tar zip";
/// Bounds the work for each relative path. A folder past it is still judged itself.
const MAX_CALL_BASES: usize = 8;
/// No system opens a longer path.
const MAX_PATH: usize = 4096;

/// Whether a call touches everything under a path.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Itself,
    Below,
    /// The tool's name decides.
    AsTool,
}

pub fn judge(call: &Call, places: &Places) -> Verdict {
    let arguments = Json::assume_valid(call.arguments());
    // Folders first, since the key that names one may come after the paths that are relative to it.
    let (mut folders, mut has_paths) = (Vec::new(), false);
    each_path(arguments, &mut |path, usage, _| match usage {
        PathUse::Base if folders.len() < MAX_CALL_BASES => folders.push(path.to_owned()),
        _ => has_paths = true,
    });
    if !has_paths && folders.is_empty() {
        return Verdict::Allow;
    }

    let server_bases = LazyCell::new(|| Bases::of_server(call, places));
    let bases = LazyCell::new(|| server_bases.with(&folders, places));
    let tool_sweeps = LazyCell::new(|| {
        name_words(call.tool().name()).any(|word| listed(SWEEPING_TOOLS, word))
            || arguments.get("recursive").and_then(Json::as_bool) == Some(true)
    });
    let mut survey = places.recent();
    let mut verdict = Verdict::Allow;
    each_path(arguments, &mut |written, usage, reach| {
        if matches!(verdict, Verdict::Deny(_)) {
            return;
        }
        let reason =
            |message: Message, place: &str| message.with(&[("path", &excerpt(written)), ("place", &excerpt(place))]);
        let sweeps = written.contains('*')
            || match (reach, usage) {
                (Reach::Below, _) => true,
                (Reach::AsTool, PathUse::Any) => *tool_sweeps,
                (Reach::AsTool, PathUse::Base) => !has_paths && *tool_sweeps,
                _ => false,
            };
        let meanings = match places.absolute(written) {
            Some(path) => vec![path],
            None if usage == PathUse::Base && reach == Reach::AsTool => server_bases.resolve(written),
            None => bases.resolve(written),
        };
        for path in meanings {
            if let Some(place) = survey.place_of(&path) {
                let message = if is_backup(&place) {
                    messages::CALL_BACKUP
                } else if is_vault(&place) {
                    messages::CALL_VAULT
                } else {
                    messages::CALL_PATH
                };
                verdict = Verdict::Deny(reason(message, &place));
                return;
            }
            if sweeps
                && verdict == Verdict::Allow
                && let Some(place) = survey.place_under(&path)
            {
                verdict = Verdict::Ask(reason(messages::CALL_PARENT, &place));
            }
        }
    });
    verdict
}

fn each_path(arguments: Json, visit: &mut dyn FnMut(&str, PathUse, Reach)) {
    arguments::find(arguments, &mut |argument| match argument {
        Argument::Path(path, usage) => visit(path, usage, Reach::AsTool),
        // `gate` asks about a script that is too deep to read.
        Argument::Script(script) => _ = shell::script(script, &mut |command| command_paths(command, visit)),
        Argument::Sql(_) | Argument::Query(_) => {}
    });
}

fn command_paths(command: &Command, visit: &mut dyn FnMut(&str, PathUse, Reach)) {
    let is_recursive = |word: &str| {
        word == "--recursive" || (word.starts_with('-') && !word.starts_with("--") && word.contains(['r', 'R']))
    };
    let sweeps =
        listed(SWEEPING_PROGRAMS, command.program) || (command.program == "grep" && command.args.has(is_recursive));
    let changes_folder = matches!(command.program, "cd" | "pushd");
    let destination = listed("mv cp rsync scp", command.program).then(|| command.args.clone().last()).flatten();
    for word in file_words(command) {
        // Most words are not paths, and each one that is judged costs system calls.
        let looks_like_path = word.starts_with(['.', '~', '$']) || word.contains('/') || is_backup(word);
        if let Some(path) =
            path::local(word).filter(|_| (looks_like_path || changes_folder) && word != shell::SUBSTITUTION)
        {
            let is_source = sweeps && !destination.is_some_and(|destination| std::ptr::eq(destination, word));
            let usage = if changes_folder { PathUse::Base } else { PathUse::Any };
            visit(&path, usage, if is_source { Reach::Below } else { Reach::Itself });
        }
    }
}

/// Where a relative path may start. Servers differ, and do not say.
#[derive(Clone, Default)]
struct Bases {
    likely: Vec<String>,
    /// These count for a path that exists there and under none of the likely ones.
    possible: Vec<String>,
}

impl Bases {
    /// The folders that a server was given, before the one that it runs in.
    fn of_server(call: &Call, places: &Places) -> Self {
        let server = call.server();
        if server.transport() == "http" {
            return Self::default();
        }
        let own = server.cwd().into_iter().chain(call.folders().iter().map(String::as_str));
        let own = Self { likely: own.filter_map(|folder| places.absolute(folder)).collect(), possible: Vec::new() };
        let values = server.args().iter().map(|arg| arg.split_once('=').map_or(arg.as_str(), |(_, value)| value));
        let given = values.chain(server.granted_folders().iter().map(String::as_str)).filter_map(path::local);
        let given = given
            .flat_map(|folder| places.absolute(&folder).map_or_else(|| own.resolve(&folder), |folder| vec![folder]));
        own.behind(given.filter(|folder| host::exists(&format!("{folder}/."))).collect())
    }

    fn with(&self, folders: &[String], places: &Places) -> Self {
        let mut bases = self.clone();
        // Each may be relative to the one before, as in `cd ~ && cd notes`.
        for folder in folders {
            let mut meanings = places.absolute(folder).map_or_else(|| bases.resolve(folder), |folder| vec![folder]);
            meanings.truncate(MAX_CALL_BASES);
            // A long base would be copied for each relative path.
            meanings.iter_mut().filter(|base| base.len() > MAX_PATH).for_each(|base| *base = path::normalize(base));
            meanings.retain(|base| base.len() <= MAX_PATH);
            bases = bases.behind(meanings);
        }
        bases
    }

    fn behind(&self, likely: Vec<String>) -> Self {
        if likely.is_empty() {
            self.clone()
        } else {
            Self { likely, possible: [&self.likely[..], &self.possible].concat() }
        }
    }

    fn resolve(&self, relative: &str) -> Vec<String> {
        let join = |base: &String| format!("{base}/{relative}");
        let mut paths: Vec<_> = self.likely.iter().map(join).collect();
        if paths.is_empty() {
            paths.push(relative.into());
        } else if !self.possible.is_empty() && !paths.iter().any(|path| host::exists(path)) {
            paths.extend(self.possible.iter().map(join).filter(|path| host::exists(path)));
        }
        paths
    }
}
