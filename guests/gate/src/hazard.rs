//! The built-in checks: what in a call is worth a person's look.

use mews_policy_kit::arguments::{self, Argument};
use mews_policy_kit::text::{excerpt, listed, name_words};
use mews_sdk::json::Json;

use crate::sql::{self, Reading};
use crate::{commands, secrets};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hazard {
    RecursiveDelete,
    Sudo,
    DownloadToShell,
    DiskOverwrite,
    SqlDrop,
    SqlTruncate,
    SqlDeleteAll,
    PrivateKey,
    EnvFile,
    Unreadable,
}

/// The first hazard of a call.
#[derive(Default)]
pub struct Finding(pub Option<(Hazard, String)>);

impl Finding {
    /// `subject` is quoted in the reason, which is logged: a program or a file, never a whole command with its tokens.
    pub fn note(&mut self, hazard: Option<Hazard>, subject: &str) {
        if let (None, Some(hazard)) = (&self.0, hazard) {
            self.0 = Some((hazard, excerpt(subject)));
        }
    }
}

/// `tool` is asked for the tool's name only when a query could be either SQL or a search.
pub fn find(arguments: Json, tool: &dyn Fn() -> String) -> Finding {
    let mut finding = Finding::default();
    arguments::find(arguments, &mut |argument| match argument {
        _ if finding.0.is_some() => {}
        Argument::Script(script) => {
            commands::check(script, &mut finding);
            // Database tools call their statement `command` or `script` too.
            finding.note(sql::check(script, Reading::Guess), "");
        }
        Argument::Sql(text) => finding.note(sql::check(text, Reading::Sql), ""),
        Argument::Query(text) if sql::check(text, Reading::Sql).is_none() => {}
        Argument::Query(text) => finding.note(reading(&tool()).and_then(|reading| sql::check(text, reading)), ""),
        Argument::Path(path, _) => finding.note(secrets::check(path, true), path),
    });
    finding
}

/// How a tool of this name reads its query, or nothing for a search.
fn reading(tool: &str) -> Option<Reading> {
    let names = |list| name_words(tool).any(|word| listed(list, word));
    if names("sql sqlite mysql postgres postgresql pg") && !names("docs search") {
        Some(Reading::Sql)
    } else if names("search docs documentation lookup find grep research resolve") {
        None
    } else {
        Some(Reading::Guess)
    }
}
