//! A plan in words: what the person will find changed in a client.

use indexmap::IndexSet;
use mews_clients::{Client, Way};
use mews_contract::{Difference, Error, ErrorKind};

use crate::plan::{Fate, Health, Plan, Planned};

fn note(code: &'static str) -> Error {
    Error::new(ErrorKind::Conflict, code)
}

/// `None` if there is nothing to name.
fn about(code: &'static str, names: impl Iterator<Item = String>) -> Option<Error> {
    let names = Vec::from_iter(IndexSet::<String>::from_iter(names));
    (!names.is_empty()).then(|| note(code).with("names", names.join(", ")))
}

fn is_program(one: &Planned) -> bool {
    one.entry.server.as_ref().is_some_and(|server| server.config.command.is_some())
}

/// Why an entry that Mews has stays in the client, where that takes a sentence of its own.
fn reason_to_stay(one: &Planned) -> Option<Error> {
    let found = &one.entry.found;
    let reason = match (&one.fate, one.health?) {
        (Fate::Held(obstacle), _) if obstacle.rule.is_empty() => {
            note("connect_rules_unreadable").with("path", obstacle.file.display())
        }
        (Fate::Held(obstacle), _) => {
            note("connect_rule_stays").with("rule", &obstacle.rule).with("path", obstacle.file.display())
        }
        (Fate::InProjectFile, _) => note("connect_project_file").with("path", found.origin.file.as_ref()?.display()),
        (Fate::Stays, Health::WantsSignIn) => note("connect_sign_in").with("server", one.server.as_ref()?),
        _ => return None,
    };
    Some(reason.with("name", &found.name))
}

pub fn differences(plan: &Plan, language: &str) -> Vec<Difference> {
    let on = || plan.entries.iter().filter(|one| one.entry.is_on);
    let entries = |code, is_meant: fn(&Planned) -> bool| {
        about(code, on().filter(|one| is_meant(one)).map(|one| one.entry.found.name.clone()))
    };
    let moves_any = on().any(Planned::moves);
    let is_app = matches!(plan.client, Client::ClaudeDesktop | Client::Cursor | Client::Vscode | Client::Windsurf);
    let lists_no_projects = matches!(plan.client, Client::Opencode | Client::Cursor | Client::Windsurf);
    let moved_off = plan.entries.iter().filter(|one| matches!(one.fate, Fate::MovesOff));
    let nested = plan.nested.iter();
    let nested =
        nested.map(|(name, project)| note("connect_nested").with("name", name).with("path", project.display()));
    let notes = [
        entries("connect_moved", Planned::goes_through_mews),
        entries("connect_asks_too", |one| one.goes_through_mews() && one.asks),
        entries("connect_asks_once", |one| one.goes_through_mews() && !one.asks),
        entries("connect_environment", |one| one.goes_through_mews() && is_program(one)),
        entries("connect_removed", |one| one.moves() && one.server.is_none()),
        about("connect_moved_off", moved_off.map(|one| one.entry.found.name.clone())),
        about("connect_replaced", plan.replaced.iter().cloned()),
        about("connect_denied", plan.carried.denied.iter().map(|(entry, tool)| format!("{entry}: {tool}"))),
        about("connect_rule_files", plan.carried.additions.keys().map(|file| file.display().to_string())),
        about("connect_gained", plan.gained.iter().cloned()),
        entries("connect_failing", |one| matches!(one.fate, Fate::Stays) && one.health == Some(Health::Failing)),
        entries("connect_twice", |one| matches!(one.fate, Fate::Stays) && one.health == Some(Health::Working)),
        entries("connect_not_imported", |one| one.entry.is_own && !one.moves() && one.health.is_none()),
        (moves_any && is_app).then(|| note("connect_app_choices")),
        (moves_any && lists_no_projects).then(|| note("connect_other_projects")),
        (moves_any && plan.client.ways()[0] == Way::Http).then(|| note("connect_needs_root")),
        Some(note("connect_own_tools")),
    ];
    let notes = notes.into_iter().flatten().chain(nested).chain(on().filter_map(reason_to_stay));
    notes.map(|note| Difference { code: note.code().to_owned(), message: note.message(language) }).collect()
}
