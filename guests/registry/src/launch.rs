//! Chooses one of the ways in which a server is published, and builds its launch.

use mews_sdk::catalog::{Process, Remote, Target};

use crate::arguments::{self, Sorted};
use crate::document::{Package, ServerJson, Setting, Transport};
use crate::form::{Field, Form, literal};
use crate::runtime::{DNX, DOCKER, NPX, Runtime, UVX, bare, steers_runtime};

/// A local package with a common runtime, else the hosted server, else a package with a rarer one. `None` if there is
/// none that Mews can start.
pub fn target(server: &ServerJson, form: &mut Form) -> Option<Target> {
    let package = |runtime: &'static Runtime| {
        let is_usable = |package: &&Package| {
            package.registry_type == runtime.kind && package.transport.r#type == "stdio" && runtime.names_one(package)
        };
        Some((runtime, server.packages.iter().flatten().find(is_usable)?))
    };
    let remote = |kind: &str| server.remotes.iter().flatten().find(|remote| remote.r#type == kind);
    match (package(&NPX).or(package(&UVX)), remote("streamable-http").or(remote("sse"))) {
        (None, Some(remote)) => Some(Target::Http(hosted(remote, form))),
        (common, _) => {
            let (runtime, package) = common.or(package(&DOCKER)).or(package(&DNX))?;
            Some(Target::Stdio(process(runtime, package, form)))
        }
    }
}

fn hosted(remote: &Transport, form: &mut Form) -> Remote {
    let needed = Setting { is_required: true, ..Setting::default() };
    let url = form.fill(Field::Url, &remote.url, &remote.variables, &needed).unwrap_or_default();
    let headers =
        pairs(Field::Header, remote.headers.iter(), form).into_iter().map(|(name, value)| (literal(&name), value));
    // Documents ask for the whole header, and people paste the token alone.
    let with_scheme = |(name, value): (String, String)| {
        let is_bare = name.eq_ignore_ascii_case("authorization") && !value.contains(' ') && !value.starts_with("${");
        (name, if is_bare { format!("Bearer {value}") } else { value })
    };
    Remote { url, headers: headers.map(with_scheme).collect() }
}

fn pairs<'a>(field: Field, settings: impl Iterator<Item = &'a Setting>, form: &mut Form) -> Vec<(String, String)> {
    let named = settings.filter(|setting| !setting.name.is_empty());
    named.filter_map(|setting| Some((setting.name.clone(), form.value_in(field, &setting.name, setting)?))).collect()
}

/// The runtime follows from the kind of package: a document's `runtimeHint` names no program to run.
fn process(runtime: &Runtime, package: &Package, form: &mut Form) -> Process {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let variables = package.environment_variables.iter().filter(|setting| is_name(&setting.name));
    let variables: Vec<_> = variables
        .map(|setting| match steers_runtime(&setting.name) {
            true => Setting { value: None, default: None, is_required: false, ..setting.clone() },
            false => setting.clone(),
        })
        .collect();
    let env = pairs(Field::Local, variables.iter(), form);
    let Sorted { options, from, program, rest } = arguments::sort(runtime, package, form);
    let identifier = &package.identifier;
    let pinned = |name: &str, sign: &str| match package.version.as_deref().filter(|version| !version.is_empty()) {
        Some(version) => format!("{name}{}{version}", if version == "latest" { "@" } else { sign }),
        None => name.into(),
    };
    let elsewhere = |usual: &str| {
        let base = package.registry_base_url.as_deref()?.trim_end_matches('/');
        (!base.is_empty() && base != usual && !base.starts_with(&format!("{usual}/"))).then(|| literal(base))
    };
    let (own, what): (Vec<String>, _) = match runtime.command {
        "npx" => {
            let registry = elsewhere("https://registry.npmjs.org").map(|url| format!("--registry={url}"));
            let what = match program {
                Some(program) => vec![format!("--package={}", pinned(identifier, "@")), program],
                None => vec![pinned(identifier, "@")],
            };
            (["-y".into()].into_iter().chain(registry).collect(), what)
        }
        "uvx" => {
            let index = |url: String| format!("--index={}/simple", url.trim_end_matches("/simple"));
            let what = match from {
                Some(from) => {
                    vec!["--from".into(), pinned(&from, "=="), program.unwrap_or_else(|| bare(identifier).into())]
                }
                None => vec![pinned(identifier, "@")],
            };
            (elsewhere("https://pypi.org").map(index).into_iter().collect(), what)
        }
        "docker" => {
            let is_passed = |name: &String| options.windows(2).any(|pair| pair[0] == "-e" && pair[1] == *name);
            let passed =
                env.iter().filter(|(name, _)| !is_passed(name)).flat_map(|(name, _)| ["-e".into(), name.clone()]);
            (["run", "-i", "--rm"].map(String::from).into_iter().chain(passed).collect(), vec![identifier.clone()])
        }
        _ => (Vec::new(), vec![pinned(identifier, "@"), "--yes".into(), "--".into()]),
    };
    let package_args = package.package_arguments.iter().enumerate();
    let package_args = package_args.flat_map(|(position, setting)| arguments::words(position, setting, form)).collect();
    Process { command: runtime.command.into(), args: [own, options, what, rest, package_args].concat(), env }
}
