//! May a server be saved and started?

use mews_policy_kit::shell::{self, Command, WordList};
use mews_policy_kit::{path, text};
use mews_sdk::{Reason, Server};

use crate::messages;
use crate::packages::{Packages, is_launcher};
use crate::places::{Places, Survey, is_vault};

pub fn admit(server: &Server, packages: &Packages, places: &Places) -> Result<(), Reason> {
    if server.catalog_memory_store() {
        return Err(messages::CATALOG_ENTRY.with(&[]));
    }
    let folder = server.cwd().and_then(|cwd| places.absolute(cwd));
    let mut launch = Launch { packages, places, survey: places.current(), folder };
    launch.path("cwd", server.cwd().unwrap_or_default())?;
    launch.path("url", server.url().unwrap_or_default())?;
    server.granted_folders().iter().try_for_each(|folder| launch.path("grants", folder))?;
    // A search path lists where programs may be found, and some tools put their own folder on it.
    for (name, value) in server.env().iter().filter(|(name, _)| name != "PATH") {
        launch.paths(&format!("env.{name}"), value)?;
    }

    let Some(program) = server.command() else { return Ok(()) };
    // Mews itself reads a component, also one in its data folder.
    let program = if server.transport() == "wasm" { path::file_name(program) } else { program };
    let words: WordList = [program].into_iter().chain(server.args().iter().map(String::as_str)).collect();
    let mut verdict = Ok(());
    let mut visit = |command: &Command| {
        if verdict.is_ok() {
            verdict = launch.command(command);
        }
    };
    let mut read = shell::argv(words.words(), &mut visit);
    // Some clients' files hold the whole line in `command`.
    if program.contains(' ') {
        read = read.and(shell::script(&words.words().joined(), &mut visit));
    }
    verdict.and(read.map_err(|_| messages::UNREADABLE.with(&[])))
}

struct Launch<'a> {
    packages: &'a Packages,
    places: &'a Places,
    survey: Survey,
    /// Where relative paths start.
    folder: Option<String>,
}

impl Launch<'_> {
    fn command(&mut self, command: &Command) -> Result<(), Reason> {
        if command.program == "cd" {
            self.folder = command.args.first().map(|folder| self.resolve(folder));
        } else if let Some(package) = self.packages.in_command(command, self.folder.as_deref()) {
            return Err(messages::PACKAGE.with(&[("package", package)]));
        }
        // Proxies such as supergateway take the server's whole command line as one argument.
        if !command.wraps {
            for line in command.args.clone().filter(|word| word.contains(' ')) {
                let words: WordList = line.split_ascii_whitespace().collect();
                let mut args = words.words();
                let path = args.next().unwrap_or_default();
                let inner = Command { path, program: path::file_name(path), args, ..Command::default() };
                if is_launcher(inner.program) {
                    self.command(&inner)?;
                }
            }
        }
        if command.path.contains('/') {
            self.path("command", command.path)?;
        }
        let words = command.assignments.clone().chain(command.args.clone()).chain(command.files.clone());
        words.filter(|word| !word.starts_with("PATH=")).try_for_each(|word| self.paths("args", word))
    }

    /// A word may hold several paths: `--dir=a`, `a,b`, `a:/data`, `type=bind,src=a`, `sqlite:///a`, `["a"]`.
    fn paths(&mut self, field: &str, word: &str) -> Result<(), Reason> {
        self.path(field, word)?;
        self.path(field, word.split_once('=').map_or("", |(_, value)| value))?;
        for part in word.split(['=', ',', ';', '"']) {
            self.path(field, part)?;
            if path::local(part).is_some() || part.contains(":///") {
                part.split(':').try_for_each(|piece| self.path(field, piece))?;
            }
        }
        Ok(())
    }

    fn path(&mut self, field: &str, word: &str) -> Result<(), Reason> {
        let path = path::local(word).filter(|path| !path.starts_with('-') && !path.contains("://"));
        match path.map(|path| self.resolve(&path)).and_then(|path| self.survey.place_of(&path)) {
            // The word itself may hold a secret, so only the place is named.
            Some(place) => {
                let message = if is_vault(&place) { messages::SERVER_VAULT } else { messages::SERVER_PATH };
                Err(message.with(&[("field", field), ("place", &text::excerpt(&place))]))
            }
            None => Ok(()),
        }
    }

    fn resolve(&self, path: &str) -> String {
        let in_folder = || self.folder.as_ref().map_or(path.into(), |folder| format!("{folder}/{path}"));
        self.places.absolute(path).unwrap_or_else(in_folder)
    }
}
