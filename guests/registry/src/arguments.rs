//! Sorts `runtimeArguments`, where publishers also put their program's own. Before the package, a runtime would take
//! one of those for the package to fetch.

use crate::document::{Package, Setting};
use crate::form::{Form, literal};
use crate::runtime::{Runtime, bare, is_plain, listed};

#[derive(Default)]
pub struct Sorted {
    /// The runtime's own, which go before the package.
    pub options: Vec<String>,
    /// The package with its extras, if an option names it apart from its program.
    pub from: Option<String>,
    pub program: Option<String>,
    /// The program's.
    pub rest: Vec<String>,
}

pub fn sort(runtime: &Runtime, package: &Package, form: &mut Form) -> Sorted {
    let (mut sorted, name) = (Sorted::default(), bare(&package.identifier));
    let is_package = |word: &str| fold(bare(word)) == fold(name);
    let mut settings = package.runtime_arguments.iter().enumerate().peekable();
    while let Some((position, setting)) = settings.next() {
        let is_named = setting.r#type == "named";
        let word = if is_named { &setting.name } else { setting.value.as_deref().unwrap_or_default() };
        let (flag, joined) = match word.split_once(['=', ' ']).filter(|_| word.starts_with('-')) {
            Some((flag, value)) => (flag, Some(value)),
            None => (word, None),
        };
        if listed(runtime.dropped, flag) && (flag.starts_with('-') || sorted.rest.is_empty()) {
            continue;
        } else if listed(runtime.switches, flag) {
            let is_asked = setting.format == "boolean";
            sorted.options.extend((!is_asked || !words(position, setting, form).is_empty()).then(|| flag.into()));
        } else if listed(runtime.options, flag) || listed(runtime.from, flag) {
            let value = match joined {
                Some(value) => form.value(flag, &Setting { value: Some(value.into()), ..setting.clone() }),
                None if is_named && setting.value.as_ref().or(setting.default.as_ref()).is_some() => {
                    form.value(flag, setting)
                }
                None => match settings.next_if(|(_, next)| next.r#type != "named") {
                    Some((position, next)) => words(position, next, form).pop(),
                    None => is_named.then(|| form.value(flag, setting)).flatten(),
                },
            };
            match value {
                Some(value) if listed(runtime.from, flag) && is_package(&value) => {
                    sorted.from =
                        Some(format!("{name}{}", extras(&value).or(extras(&package.identifier)).unwrap_or_default()));
                }
                Some(value) if listed(runtime.options, flag) && runtime.accepts(&value) => {
                    sorted.options.extend([flag.into(), value])
                }
                Some(value) => sorted.rest.extend([flag.into(), value]),
                None => {}
            }
        } else if !is_named && sorted.from.is_some() && is_program_of(name, word) {
            sorted.program = Some(word.into());
            break;
        } else if !is_named && is_package(word) {
            break;
        } else {
            sorted.rest.extend(words(position, setting, form));
        }
    }
    // A whole command line is spelled out, and what follows the package in it is the program's.
    sorted.rest.extend(settings.flat_map(|(position, setting)| words(position, setting, form)));
    sorted
}

/// One argument as the words of a command line.
pub fn words(position: usize, setting: &Setting, form: &mut Form) -> Vec<String> {
    if setting.r#type != "named" {
        let numbered = format!("argument_{}", position + 1);
        let name = [&setting.value_hint, &setting.name].into_iter().find(|name| !name.is_empty());
        return Vec::from_iter(form.value(name.unwrap_or(&numbered), setting));
    }
    let flag = literal(&setting.name);
    match (form.value(&setting.name, setting).as_deref(), setting.format == "boolean") {
        (None, _) | (Some("false"), true) => Vec::new(),
        (Some(""), _) | (Some("true"), true) => vec![flag],
        (Some(value), _) => vec![flag, value.into()],
    }
}

fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

/// `[mcp]` of `weather[mcp]==1`.
fn extras(spec: &str) -> Option<&str> {
    let rest = &spec[bare(spec).len()..];
    rest.get(..=rest.find(']')?).filter(|extras| extras.starts_with('[') && is_plain(extras, "[,]"))
}

/// A runtime would run any program on the path, such as `sh`, so it must be named after the package.
fn is_program_of(package: &str, program: &str) -> bool {
    let name = fold(package.rsplit('/').next().unwrap_or(package));
    is_plain(program, "")
        && fold(program).strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}
