//! `mews memory`.

mod import;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use mews_contract::{ImportInfo, NoteInfo};
use serde::Serialize;
use serde_json::{Value, json};

use crate::client::{Answer, Client, segment};
use crate::output::{self, Output, brief, count, indented, local_time, one_line, table};

#[derive(Subcommand)]
pub enum Command {
    /// List the latest notes
    List {
        #[command(flatten)]
        scope: Scope,
        /// How many to show
        #[arg(long, short = 'n', default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
    },
    /// Search the notes
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        scope: Scope,
        /// How many to show
        #[arg(long, short = 'n', default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
    },
    /// Print a note
    Show { id: String },
    /// Add a note
    Add {
        title: String,
        /// The text [default: standard input]
        #[arg(allow_hyphen_values = true)]
        content: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Change a note's title, text or scope
    Edit {
        id: String,
        #[arg(long)]
        title: Option<String>,
        /// The new text, or - for standard input
        #[arg(long, allow_hyphen_values = true)]
        content: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Delete a note
    #[command(alias = "rm")]
    Remove { id: String },
    /// Print the notes as one Markdown document, which can be imported again
    Export {
        #[command(flatten)]
        scope: Scope,
    },
    /// Copy in a vault, a Markdown folder, an agent's memory files, a knowledge graph or JSON records
    Import(import::Import),
    /// List the imports
    Imports,
    /// Take back an import
    Rollback {
        /// The import's id [default: the latest that is not rolled back]
        id: Option<String>,
    },
}

#[derive(Args, Serialize)]
#[group(multiple = false)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    /// The scope of one project
    #[arg(long = "project", value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    project_id: Option<String>,
    /// The scope of all projects of one type
    #[arg(long, value_name = "TYPE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    project_type: Option<String>,
    /// The scope that every agent sees
    #[arg(long)]
    global: bool,
}

impl Scope {
    fn is_given(&self) -> bool {
        self.global || self.project_id.is_some() || self.project_type.is_some()
    }

    fn applied_to(&self, mut body: Value) -> Value {
        if self.is_given() {
            (body["projectId"], body["projectType"]) = (json!(self.project_id), json!(self.project_type));
        }
        body
    }
}

fn scope_name(project_id: Option<&str>, project_type: Option<&str>) -> String {
    let narrow = project_id.map(|id| format!("project {id}")).or(project_type.map(|kind| format!("type {kind}")));
    one_line(narrow.as_deref().unwrap_or("global"))
}

fn scope_of(note: &NoteInfo) -> String {
    scope_name(note.project_id.as_deref(), note.project_type.as_deref())
}

fn heading(note: &NoteInfo) -> String {
    format!("{}  {}  ({}, from {})", note.id, one_line(&note.title), scope_of(note), one_line(&note.source))
}

fn text_or_input(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    if io::stdin().is_terminal() {
        output::note("Type the note, and end it with Ctrl-D.");
    }
    Ok(io::read_to_string(io::stdin()).context("cannot read standard input")?.trim_start_matches('\u{feff}').into())
}

fn note_path(id: &str) -> String {
    format!("memory/{}", segment(id))
}

impl Command {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let done =
            |verb: &str, answer: Answer| out.show(&answer, || Ok(format!("{verb} {}", heading(&answer.part("note")?))));
        let find = |scope: &Scope, words: Option<String>, limit: u16| {
            let request = client.request(reqwest::Method::GET, "memory").query(scope).query(&[("limit", limit)]);
            client.answer(request.query(words.map(|words| ("q", words)).as_slice()))
        };
        match self {
            Self::List { scope, limit } => {
                let answer = find(&scope, None, limit).await?;
                out.show(&answer, || describe_list(&answer))
            }
            Self::Search { words, scope, limit } => {
                let answer = find(&scope, Some(words.join(" ")), limit).await?;
                out.show(&answer, || describe_search(&answer))
            }
            Self::Show { id } => {
                let answer = client.get(&note_path(&id)).await?;
                out.show(&answer, || {
                    answer.part::<NoteInfo>("note").map(|note| format!("{}\n\n{}", heading(&note), note.content))
                })
            }
            Self::Add { title, content, scope } => {
                let note = json!({"title": title, "content": text_or_input(content.unwrap_or_else(|| "-".into()))?});
                done("Added", client.post("memory", &scope.applied_to(note)).await?)
            }
            Self::Edit { id, title, content, scope } => {
                ensure!(
                    title.is_some() || content.is_some() || scope.is_given(),
                    "say what to change: --title, --content or a scope."
                );
                // Before the text is typed, which may take long.
                let note: NoteInfo = client.get(&note_path(&id)).await?.part("note")?;
                let is_typed = content.as_deref() == Some("-");
                let content = content.map(text_or_input).transpose()?;
                let change = scope.applied_to(json!({"title": title, "content": content}));
                let answer = client.edit(reqwest::Method::PUT, &note_path(&id), &note.etag, &change).await;
                if let Some(typed) = content.filter(|_| is_typed && answer.is_err()) {
                    output::note(format_args!("This text was not saved:\n{typed}"));
                }
                done("Changed", answer?)
            }
            Self::Remove { id } => {
                let note: NoteInfo = client.get(&note_path(&id)).await?.part("note")?;
                out.confirm(format_args!("Delete the note “{}”?", one_line(&note.title)))?;
                out.show(&client.delete_if(&note_path(&id), &note.etag).await?, || Ok(format!("Removed {id}.")))
            }
            Self::Export { scope } => output::download(client.download("memory/export", &scope).await?).await,
            Self::Import(import) => import.run(client, out).await,
            Self::Imports => {
                let answer = client.get("memory/imports").await?;
                out.show(&answer, || describe_imports(answer.part("imports")?))
            }
            Self::Rollback { id } => roll_back(client, out, id).await,
        }
    }
}

fn describe_list(answer: &Answer) -> Result<String> {
    let notes: Vec<NoteInfo> = answer.part("notes")?;
    if notes.is_empty() {
        return Ok("There are no notes. `mews memory add` and `mews memory import` make some.".into());
    }
    let row = |note: &NoteInfo| {
        [note.id.clone(), brief(&note.title, 50), scope_of(note), local_time(note.updated_at), brief(&note.source, 50)]
    };
    Ok(table(["ID", "TITLE", "SCOPE", "CHANGED", "SOURCE"], notes.iter().map(row)))
}

fn describe_search(answer: &Answer) -> Result<String> {
    let hit = |note: &NoteInfo| format!("{}\n{}", heading(note), indented(note.excerpt.as_deref().unwrap_or_default()));
    let mut blocks: Vec<_> = answer.part::<Vec<NoteInfo>>("notes")?.iter().map(hit).collect();
    match answer.part::<Option<usize>>("more")? {
        _ if blocks.is_empty() => blocks.push("No note matches.".into()),
        Some(more @ 1..) => blocks.push(format!("At least {} more; --limit shows them.", count(more, "note"))),
        _ => {}
    }
    Ok(blocks.join("\n\n"))
}

fn describe_imports(imports: Vec<ImportInfo>) -> Result<String> {
    if imports.is_empty() {
        return Ok("Nothing has been imported.".into());
    }
    let row = |import: ImportInfo| {
        let state = if import.rolled_back_at.is_some() { "rolled back" } else { "" };
        [
            import.id,
            local_time(import.created_at),
            import.added.to_string(),
            import.updated.to_string(),
            import.name,
            state.into(),
        ]
    };
    Ok(table(["ID", "TIME", "ADDED", "UPDATED", "FROM", ""], imports.into_iter().map(row)))
}

async fn roll_back(client: &Client, out: Output, id: Option<String>) -> Result<()> {
    let (id, name) = match id {
        Some(id) => (id.clone(), id),
        None => {
            let imports: Vec<ImportInfo> = client.get("memory/imports").await?.part("imports")?;
            let latest = imports.into_iter().find(|import| import.rolled_back_at.is_none());
            latest.map(|import| (import.id, import.name)).context("there is no import to roll back.")?
        }
    };
    out.confirm(format_args!("Remove the notes that were imported from {}?", one_line(&name)))?;
    let answer = client.post(&format!("memory/imports/{}/rollback", segment(&id)), &json!({})).await?;
    out.show(&answer, || Ok(format!("Rolled back {id}: removed {}.", count(answer.part("removed")?, "note"))))
}
