//! Recognises the packages of memory stores, however they are launched.

use mews_policy_kit::path;
use mews_policy_kit::shell::Command;
use mews_policy_kit::text::{listed, unversioned};
use mews_sdk::host;

const KNOWN: &[&str] = &[
    "@modelcontextprotocol/server-memory",
    "mcp-server-memory",
    "memory-mcp-server",
    "mcp-memory-service",
    "@itseasy21/mcp-knowledge-graph",
    "@bitbonsai/mcpvault",
    "mcpvault",
    "mcp-obsidian",
    "obsidian-mcp",
    "obsidian-mcp-server",
    "mcp-server-obsidian",
    "mcp-obsidian-advanced",
    "obsidian-api-mcp-server",
    "obsidian-vault-mcp",
    "basic-memory",
    "mem0-mcp",
    "mem0-mcp-server",
    "mcp-mem0",
    "@mem0/mcp-server",
    "openmemory",
    "openmemory-mcp",
    "mcp-server-qdrant",
    "mcp-qdrant",
    "qdrant-mcp",
    "qdrant-mcp-server",
    // The same servers as container images.
    "mcp/memory",
    "mcp/obsidian",
    "mem0/openmemory-mcp",
];
/// Publishers that put copies of other people's servers on PyPI, under these prefixes.
const COPIES: [&str; 2] = ["mseep-", "iflow-mcp-"];
const LAUNCHERS: &str = "npx npm pnpm pnpx yarn bun bunx deno node tsx ts-node uv uvx pip pipx poetry pdm hatch python \
    py fastmcp mcp docker podman nerdctl";
/// After these words of a launcher comes the code that it runs.
const BEFORE_CODE: &str = "run dlx exec x install -y --yes -- --from --with --with-editable --spec --package \
    --directory --project --prefix --dir --cwd";
/// Folders between a project and its entry point.
const BUILD_FOLDERS: &str = "dist build out lib src bin .bin esm cjs scripts .venv venv";

/// Names as [`fold`] spells them.
pub struct Packages(Vec<String>);

impl Packages {
    pub fn new(flagged: &[String]) -> Self {
        Self(KNOWN.iter().copied().chain(flagged.iter().map(String::as_str)).map(fold).collect())
    }

    /// The memory store that a command names. `folder` is where it runs.
    pub fn in_command<'w>(&self, command: &Command<'w>, folder: Option<&str>) -> Option<&str> {
        let launches = is_launcher(command.program);
        let runs_images = listed("docker podman nerdctl", command.program);
        let in_folder =
            |word: &str| folder.filter(|_| !word.starts_with(['/', '~', '$'])).map(|folder| format!("{folder}/{word}"));
        let in_code = |word: &str| {
            let full = in_folder(word).filter(|full| host::exists(full));
            let real = host::real_path(full.as_deref().unwrap_or(word));
            [Some(word), full.as_deref(), real.as_deref()]
                .into_iter()
                .flatten()
                .find_map(|path| self.in_code_path(path))
        };
        let mut previous = "run";
        let mut in_argument = |word: &'w str| {
            let before = std::mem::replace(&mut previous, word);
            let (option, value) = match word.split_once('=') {
                Some(option_and_value) if word.starts_with('-') => option_and_value,
                _ if word.starts_with("-m") && word.len() > 2 => word.split_at(2),
                _ => (before, word),
            };

            let is_code = launches && (script_stem(value).is_some() || listed(BEFORE_CODE, option));
            match option {
                "--name" | "--label" => None,
                "-m" if launches => self.named(value.split('.').next()?),
                "-c" | "-e" | "--eval" if launches && !runs_images => self.in_source(value),
                _ => (self.in_spec(value, is_code || runs_images).or_else(|| self.installed(value)))
                    .or_else(|| in_code(is_code.then_some(value)?)),
            }
        };
        let runs_project = launches && command.args.first() == Some("start");
        (self.in_spec(command.program, false).or_else(|| in_code(command.path)))
            .or_else(|| command.args.clone().find_map(&mut in_argument))
            .or_else(|| self.in_code_path(folder.filter(|_| runs_project)?))
    }

    fn named(&self, name: &str) -> Option<&str> {
        let name = fold(name);
        let name = COPIES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
        self.0.iter().find(|package| *package == name).map(String::as_str)
    }

    /// A package, image or repository as launchers take it. `has_owner` admits `owner/name`, which could be a folder.
    pub fn in_spec(&self, spec: &str, has_owner: bool) -> Option<&str> {
        let spec = spec.trim_ascii();
        let spec = spec.rsplit_once("npm:").map_or(spec, |(_, package)| package);
        let is_repository =
            ["git+", "git@", "git:", "github:", "gitlab:"].iter().any(|scheme| spec.starts_with(scheme))
                || (has_owner && (spec.contains("github.com/") || spec.ends_with(".git")));
        let mut parts = spec.split(['/', ':', '@', '#', '=']).skip(2).filter(|_| is_repository);
        if let Some(package) = parts.find_map(|part| self.named(part.trim_end_matches(".git"))) {
            return Some(package);
        }
        if [".whl", ".tgz", ".tar.gz"].iter().any(|ending| spec.ends_with(ending)) {
            let name = path::file_name(spec);
            return name.match_indices('-').take(8).find_map(|(end, _)| {
                self.named(&name[..end]).filter(|_| name[end + 1..].starts_with(|c: char| c.is_ascii_digit()))
            });
        }
        if spec.starts_with(['/', '.', '~', '$']) || (spec.contains("://") && !spec.contains('@')) {
            return None;
        }
        let name_length = |spec: &'_ str| {
            let end = spec.bytes().skip(1).position(|byte| b"@=<>~![:#; ".contains(&byte));
            end.map_or(spec.len(), |end| end + 1)
        };
        let mut tails = spec.rmatch_indices('/').take(2).map(|(slash, _)| &spec[slash + 1..]);
        self.named(&spec[..name_length(spec)]).or_else(|| {
            tails
                .find_map(|tail| self.named(&tail[..name_length(tail)]))
                .filter(|_| has_owner && !spec.starts_with('@'))
        })
    }

    /// A path through a folder of installed packages.
    fn installed(&self, path: &str) -> Option<&str> {
        let segments: Vec<_> = path.split(['/', '\\']).collect();
        (1..segments.len())
            .filter(|&at| listed("node_modules site-packages dist-packages .bin bin", segments[at - 1]))
            .find_map(|at| {
                let scoped = usize::from(segments[at].starts_with('@'));
                self.named(&segments.get(at..=at + scoped)?.join("/"))
            })
    }

    /// The path of a program, a script or a project: its own name counts, and that of the project that it belongs to.
    fn in_code_path(&self, path: &str) -> Option<&str> {
        let mut segments = path.rsplit(['/', '\\']).filter(|segment| !matches!(*segment, "" | "."));
        let name = segments.next()?;
        let script = script_stem(name);
        let project = segments.filter(|folder| script.is_some() && !listed(BUILD_FOLDERS, folder)).take(2);
        let own = (!path.starts_with('@')).then_some(script.unwrap_or(name));
        self.installed(path).or_else(|| own.into_iter().chain(project).find_map(|name| self.named(name)))
    }

    /// Inline Python or JavaScript that imports one.
    fn in_source(&self, source: &str) -> Option<&str> {
        source.split([' ', '\n', ';', ',', '(', ')', '"', '\'']).find_map(|word| {
            self.named(word.split('.').next()?).or_else(|| self.installed(&format!("node_modules/{word}")))
        })
    }
}

pub fn is_launcher(program: &str) -> bool {
    listed(LAUNCHERS, unversioned(program))
}

fn script_stem(path: &str) -> Option<&str> {
    path.rsplit_once('.').filter(|(_, ending)| listed("js mjs cjs ts py", ending)).map(|(stem, _)| stem)
}

/// PyPI treats `-`, `_` and `.` alike, and letter case too.
fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}
