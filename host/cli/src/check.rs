//! `mews check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use mews_admin::config_file::check::{CheckOptions, Findings, check_config};
use serde_json::json;

use crate::output::{self, Output, count, exit_code, one_line};
use crate::{Embedded, Place, variable};

#[derive(Args, Default)]
pub struct Check {
    /// The file to check [default: the config file]
    file: Option<PathBuf>,
    /// A plugin that Mews has in its database, or on another machine. Its name is the file's unless given
    #[arg(long = "plugin", value_name = "[NAME=]FILE")]
    plugins: Vec<String>,
}

impl Check {
    pub async fn run(self, place: &Place, out: Output, embedded: &'static [Embedded]) -> Result<ExitCode> {
        let findings = self.findings(place, embedded).await?;
        let Findings { errors, warnings } = &findings;
        if out.json {
            output::payload(&json!({"ok": errors.is_empty(), "errors": errors, "warnings": warnings}).to_string())?;
        } else {
            for (level, lines) in [("error", errors), ("warning", warnings)] {
                lines.iter().try_for_each(|line| output::say(format_args!("{level}: {}", one_line(line))))?;
            }
            output::say(format_args!("{}, {}", count(errors.len(), "error"), count(warnings.len(), "warning")))?;
        }
        Ok(exit_code(errors.is_empty()))
    }

    pub async fn findings(self, place: &Place, embedded: &'static [Embedded]) -> Result<Findings> {
        let file = self.file.or_else(|| place.config_file()).context("there is no home folder; name the file")?;
        let data_folder = std::path::absolute(place.data_folder()?)?;
        let own_cache = || Some(data_folder.join("cache")).filter(|cache| cache.is_dir());
        let options = CheckOptions {
            file: std::path::absolute(file)?,
            cache_folder: variable("MEWS_CACHE").map(Into::into).or_else(own_cache),
            data_folder: data_folder.canonicalize().unwrap_or(data_folder),
            plugin_files: self.plugins.iter().map(|plugin| named_file(plugin)).collect(),
            embedded,
        };
        Ok(check_config(options).await?)
    }
}

fn named_file(argument: &str) -> (String, PathBuf) {
    match argument.split_once('=').filter(|(name, _)| mews_config::validate_name(name).is_ok()) {
        Some((name, file)) => (name.into(), file.into()),
        None => (PathBuf::from(argument).file_stem().unwrap_or_default().to_string_lossy().into(), argument.into()),
    }
}
