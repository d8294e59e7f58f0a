//! `mews plugin new`: a project from the files in `templates/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use include_dir::{Dir, include_dir};
use serde_json::json;

use crate::output::{Output, payload, say};

/// The WIT and the SDK are links in it. No file is named Cargo.toml, since `cargo package` would skip its folder.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

#[derive(Args)]
pub struct New {
    /// The plugin's name, which is also its new folder
    name: String,
    #[arg(long, value_enum, default_value = "policy")]
    world: World,
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum World {
    /// Decides which servers start, which tools are shown and which calls run
    Policy,
    /// Finds what to hide in results
    Mask,
    /// Offers servers to install
    Catalog,
    /// An MCP server inside the gateway
    Server,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "py")]
    Python,
}

struct Layout {
    /// In `templates/`.
    folder: &'static str,
    /// Where the example and the contract go.
    source: &'static str,
    wit: &'static str,
    tools: &'static str,
    /// Further files and folders: where they are in `templates/`, and where they go.
    parts: &'static [(&'static str, &'static str)],
}

impl World {
    /// Its name, and the description and hooks of its example.
    fn example(self) -> (&'static str, &'static str, &'static [&'static str]) {
        match self {
            Self::Policy => ("policy", "Denies calls that name a protected branch", &["call-policy"]),
            Self::Mask => ("mask", "Hides employee ids", &["masking"]),
            Self::Catalog => ("catalog", "The servers of our team", &["catalog-entries", "catalog-launch"]),
            Self::Server => ("server", "Counts words", &["tools"]),
        }
    }
}

impl Language {
    fn layout(self) -> Layout {
        match self {
            Self::Rust => Layout {
                folder: "rust",
                source: "src/lib.rs",
                wit: "sdk/wit",
                tools: "Rust from rustup, which adds the Wasm target on the first `make`",
                parts: &[
                    ("rust/package.toml", "Cargo.toml"),
                    ("rust/lock.toml", "Cargo.lock"),
                    ("rust/config.toml", ".cargo/config.toml"),
                    ("rust/sdk.toml", "sdk/Cargo.toml"),
                    ("rust/sdk", "sdk/src"),
                ],
            },
            Self::Js => Layout {
                folder: "js",
                source: "plugin.js",
                wit: "wit/deps/mews",
                tools: "Node and npm, which installs jco on the first `make`",
                parts: &[
                    ("world.wit", "wit/world.wit"),
                    ("js/package.json", "package.json"),
                    ("js/jsconfig.json", "jsconfig.json"),
                ],
            },
            Self::Python => Layout {
                folder: "python",
                source: "app.py",
                wit: "wit/deps/mews",
                tools: "Python 3 and pip, which installs componentize-py on the first `make`",
                parts: &[("world.wit", "wit/world.wit"), ("python/requirements.txt", "requirements.txt")],
            },
        }
    }
}

impl New {
    pub fn run(self, out: Output) -> Result<ExitCode> {
        let name = &self.name;
        mews_config::validate_name(name)?;
        ensure!(name.starts_with(char::is_alphabetic), "a new plugin's name starts with a letter.");
        let files = self.files();
        fs::create_dir(name).with_context(|| format!("cannot make the folder {name}"))?;
        for (path, text) in &files {
            let path = Path::new(name).join(path);
            let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        if out.json {
            let paths: Vec<_> = files.iter().map(|(path, _)| path).collect();
            payload(&json!({"folder": name, "files": paths}).to_string())?;
        } else {
            let source = self.lang.layout().source;
            say(format_args!("Wrote {name}/. Its code is {source}. Next:\n"))?;
            say(format_args!("  cd {name}\n  make\n  mews plugin test {name}.wasm\n  mews plugin add {name}.wasm"))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn files(&self) -> Vec<(PathBuf, String)> {
        let (world, description, hooks) = self.world.example();
        let Layout { folder, source, wit, tools, parts } = self.lang.layout();
        let extension = source.rsplit('.').next().unwrap_or_default();
        let common = [
            (format!("{folder}/{world}.{extension}"), source),
            (format!("{folder}/Makefile"), "Makefile"),
            (format!("{folder}/gitignore"), ".gitignore"),
            (format!("cases/{world}.yaml"), "cases.yaml"),
            ("README.md".to_owned(), "README.md"),
            ("wit".to_owned(), wit),
        ];
        let mut files = Vec::new();
        for (from, to) in common.iter().map(|(from, to)| (from.as_str(), *to)).chain(parts.iter().copied()) {
            copy(Path::new(from), to.into(), &mut files);
        }

        let exports: Vec<_> = hooks.iter().map(|hook| format!("    export mews:plugin/{hook}@0.1.0;")).collect();
        let blanks = [
            ("{{world}}", world),
            ("{{description}}", description),
            ("{{exports}}", &exports.join("\n")),
            ("{{source}}", source),
            ("{{wit}}", wit),
            ("{{tools}}", tools),
            ("plugin-name", &self.name),
        ];
        let filled =
            |text: &str| blanks.iter().fold(text.to_owned(), |text, (blank, value)| text.replace(blank, value));
        files.into_iter().map(|(path, text)| (path, filled(text))).collect()
    }
}

fn copy(from: &Path, to: PathBuf, files: &mut Vec<(PathBuf, &'static str)>) {
    let entry = TEMPLATES.get_entry(from).expect("the template is embedded");
    files.extend(entry.as_file().and_then(|file| Some((to.clone(), file.contents_utf8()?))));
    for child in entry.children() {
        copy(child.path(), to.join(child.path().file_name().unwrap_or_default()), files);
    }
}
