//! `mews memory import`. The source is only ever opened for reading, and by this process: Mews may be elsewhere.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mews_contract::{Conflict, ImportInfo};
use mews_notes::{NewNote, Reading, Skipped, holds_notes, may_hold_notes};
use serde::{Deserialize, Serialize};
use serde_json::json;
use walkdir::WalkDir;

use super::{Scope, scope_name};
use crate::client::{Answer, Client};
use crate::output::{self, Output, brief, count, one_line};

const MAX_FILE_BYTES: u64 = 2 << 30;
const BATCH_NOTES: usize = 1024;
const BATCH_BYTES: usize = 2 << 20;
const SHOWN: usize = 5;

#[derive(Args)]
pub struct Import {
    /// A folder or a file
    path: PathBuf,
    #[command(flatten)]
    scope: Scope,
    /// Show the preview, and import nothing
    #[arg(long, alias = "preview")]
    dry_run: bool,
}

#[derive(Serialize)]
struct Batch<'a> {
    name: &'a str,
    notes: &'a [NewNote],
}

#[derive(Default, Serialize, Deserialize)]
struct Counts {
    added: usize,
    updated: usize,
    unchanged: usize,
    conflicts: Vec<Conflict>,
}

impl Import {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let root = self.path.canonicalize().with_context(|| format!("cannot read {}", self.path.display()))?;
        let name = root.display().to_string();
        let Reading { mut notes, skipped } = read(&root)?;
        if notes.is_empty() {
            bail!(
                "{name} holds no notes. A folder is read for its Markdown; name a JSON file by itself.{}",
                describe_skipped(&skipped)
            );
        }
        if self.scope.is_given() {
            for note in &mut notes {
                (note.project_id, note.project_type) = (self.scope.project_id.clone(), self.scope.project_type.clone());
            }
        }
        let found = notes.len();
        drop_repeats(&mut notes);

        let mut preview = Counts { unchanged: found - notes.len(), ..Counts::default() };
        let bar = progress("Comparing", notes.len());
        for notes in batches(&notes) {
            let counts: Counts = client.post("memory/imports/preview", &Batch { name: &name, notes }).await?.read()?;
            preview.added += counts.added;
            preview.updated += counts.updated;
            preview.unchanged += counts.unchanged;
            preview.conflicts.extend(counts.conflicts);
            bar.inc(notes.len() as u64);
        }
        drop(bar);
        let report = |import: Option<&ImportInfo>, text: String| {
            out.show(&Answer::of(&json!({"preview": preview, "skipped": skipped, "import": import})), || Ok(text))
        };
        if !out.json {
            output::say(
                describe_preview(&name, &notes, &preview)
                    + &describe_conflicts(&preview.conflicts)
                    + &describe_skipped(&skipped),
            )?;
        }
        let changes = preview.added + preview.updated;
        if changes == 0 || self.dry_run {
            return report(None, if changes == 0 { "No change." } else { "Nothing was imported." }.into());
        }

        out.confirm(format_args!("Import {}?", count(changes, "note")))?;
        let import = upload(client, &name, &notes).await?;
        let (added, id) = (count(import.added as usize, "note"), &import.id);
        report(
            Some(&import),
            format!("Added {added} and updated {}. To undo: mews memory rollback {id}", import.updated),
        )
    }
}

async fn upload(client: &Client, name: &str, notes: &[NewNote]) -> Result<ImportInfo> {
    let bar = progress("Importing", notes.len());
    let mut import: Option<ImportInfo> = None;
    for notes in batches(notes) {
        let path = import.as_ref().map_or("memory/imports".into(), |import| format!("memory/imports/{}", import.id));
        let answer = client.post(&path, &Batch { name, notes }).await.map_err(|error| match &import {
            Some(ImportInfo { id, .. }) => error.context(format!(
                "the import stopped part way (run it again to finish, or `mews memory rollback {id}`)"
            )),
            None => error,
        })?;
        import = Some(answer.part("import")?);
        bar.inc(notes.len() as u64);
    }
    bar.finish();
    import.context("there is nothing to import")
}

/// Drawn on standard error, if that is a terminal.
fn progress(doing: &'static str, total: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} [{bar:30}] {human_pos}/{human_len}").expect("the template is valid");
    let bar = ProgressBar::new(total as u64)
        .with_style(style.progress_chars("=> "))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar
}

fn read(root: &Path) -> Result<Reading> {
    let shown =
        |path: &Path| path.strip_prefix(root.parent().unwrap_or(root)).unwrap_or(path).to_string_lossy().into_owned();
    let mut reading = Reading::default();
    let walk = WalkDir::new(root).sort_by_file_name().into_iter();
    let wanted = walk.filter_entry(|entry| !entry.file_type().is_dir() || may_hold_notes(&shown(entry.path())));
    let mut files = Vec::new();
    for entry in wanted {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.path_is_symlink() && entry.path().is_dir() && may_hold_notes(&shown(entry.path())) => {
                reading.skip(&shown(entry.path()), "a link to a folder; import that folder by itself");
            }
            Ok(entry) => files.extend(holds_notes(&shown(entry.path())).then(|| entry.into_path())),
            Err(error) if error.depth() == 0 => return Err(error.into()),
            Err(error) => reading.skip(
                &shown(error.path().unwrap_or(root)),
                error.io_error().map_or(error.to_string(), ToString::to_string),
            ),
        }
    }
    let bar = progress("Reading", files.len());
    for file in bar.wrap_iter(files.iter()) {
        match contents(file) {
            Ok(bytes) => reading.add_file(&shown(file), &file.to_string_lossy(), &bytes),
            Err(error) => reading.skip(&shown(file), error),
        }
    }
    Ok(reading)
}

fn contents(file: &Path) -> Result<Vec<u8>> {
    let metadata = file.metadata()?;
    ensure!(metadata.is_file(), "not a regular file");
    ensure!(metadata.len() <= MAX_FILE_BYTES, "larger than 2 GiB; divide it, or export without vectors");
    Ok(std::fs::read(file)?)
}

/// Mews previews one batch at a time, so it cannot see that two batches hold the same note.
fn drop_repeats(notes: &mut Vec<NewNote>) {
    let mut seen = HashSet::new();
    let firsts =
        notes.iter().map(|note| seen.insert((&note.title, &note.content, &note.project_id, &note.project_type)));
    let mut firsts = firsts.collect::<Vec<_>>().into_iter();
    notes.retain(|_| firsts.next().unwrap_or_default());
}

fn batches(mut notes: &[NewNote]) -> impl Iterator<Item = &[NewNote]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = notes.iter().take(BATCH_NOTES).take_while(|note| {
            bytes += note.content.len();
            bytes <= BATCH_BYTES
        });
        let batch;
        (batch, notes) = notes.split_at(fitting.count());
        Some(batch).filter(|batch| !batch.is_empty())
    })
}

fn describe_preview(name: &str, notes: &[NewNote], Counts { added, updated, unchanged, .. }: &Counts) -> String {
    let lines = first_few(notes, |note| {
        let scope = scope_name(note.project_id.as_deref(), note.project_type.as_deref());
        format!("{}  ({scope})", brief(&note.title, 70))
    });
    format!("{}: {added} new, {updated} changed, {unchanged} already there{lines}", one_line(name))
}

fn describe_conflicts(conflicts: &[Conflict]) -> String {
    let lines = first_few(conflicts, |note| format!("{}: {}", one_line(&note.source), brief(&note.title, 70)));
    match conflicts.len() {
        0 => String::new(),
        total => format!(
            "\nIn conflict, and left out: {total}. Mews has its own version of each; remove that note to take this one.{lines}"
        ),
    }
}

fn describe_skipped(skipped: &[Skipped]) -> String {
    let lines = first_few(skipped, |skip| format!("{}: {}", one_line(&skip.place), one_line(&skip.reason)));
    if skipped.is_empty() { String::new() } else { format!("\nSkipped {} (--json lists all):{lines}", skipped.len()) }
}

fn first_few<T>(items: &[T], line: impl Fn(&T) -> String) -> String {
    let rest = (items.len() > SHOWN).then(|| format!("and {} more", items.len() - SHOWN));
    items.iter().take(SHOWN).map(line).chain(rest).map(|line| format!("\n  {line}")).collect()
}
