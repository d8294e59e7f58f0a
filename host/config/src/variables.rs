//! `${VAR}`, `${VAR:-default}`, `~` and relative paths.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::ResolveError;

/// Variables that hold Mews's own credentials. No server can read them, by any key.
pub const OWN_SECRET_VARIABLES: [&str; 6] = [
    "MEWS_ADMIN_TOKEN",
    "MEWS_SECRET_KEY",
    "MEWS_DATABASE_URL",
    "MEWS_TOKEN",
    "MEWS_BRIDGE_SECRET",
    "MEWS_BACKUP_PASSPHRASE",
];

/// Stands for `${project}` in expanded text. NUL is refused in all input, so no value can forge it.
pub(crate) const PROJECT_MARK: char = '\0';

const MAX_NESTED_DEFAULTS: usize = 8;

/// The surroundings in which a configuration is read.
#[derive(Clone, Default)]
pub struct Variables {
    values: BTreeMap<String, String>,
    home: Option<PathBuf>,
    folder: Option<PathBuf>,
    checkouts: Option<PathBuf>,
}

impl Variables {
    /// This process's environment, with relative paths starting from the folder of `config_file`.
    pub fn from_env(config_file: Option<&Path>) -> Self {
        let values = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let file = config_file.and_then(|file| std::path::absolute(file).ok());
        let folder = file.as_deref().and_then(Path::parent).filter(|folder| folder.is_dir()).map(Path::to_owned);
        Self { values, home: dirs::home_dir(), folder, checkouts: None }
    }

    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.values.insert(name.into(), value.into());
        self
    }

    pub fn with_home(self, home: impl Into<PathBuf>) -> Self {
        Self { home: Some(home.into()), ..self }
    }

    /// Sets the folder from which relative paths start.
    pub fn with_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Sets the folder into which servers' code is cloned.
    pub fn with_checkouts(self, folder: impl Into<PathBuf>) -> Self {
        Self { checkouts: Some(folder.into()), ..self }
    }

    pub(crate) fn checkouts(&self) -> Option<&Path> {
        self.checkouts.as_deref()
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Any variable, Mews's own secrets included.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        self.values.get(name).cloned()
    }

    /// A variable that may be handed to a server or a component.
    pub(crate) fn get_shared(&self, name: &str) -> Result<Option<String>, ResolveError> {
        if OWN_SECRET_VARIABLES.contains(&name) {
            return Err(ResolveError::OwnSecret(name.to_owned()));
        }
        Ok(self.get(name))
    }

    pub(crate) fn shared_names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str).filter(|name| !OWN_SECRET_VARIABLES.contains(name))
    }

    pub(crate) fn expand_home(&self, text: String) -> Result<String, ResolveError> {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                let home = self.home.as_ref().ok_or_else(|| ResolveError::Unset("HOME".into()))?;
                Ok(format!("{}{rest}", home.display()))
            }
            _ => Ok(text),
        }
    }

    pub(crate) fn absolute(&self, text: String) -> Result<PathBuf, ResolveError> {
        let text = self.expand_home(text)?;
        if text.is_empty() {
            return Err(ResolveError::Invalid("a path is empty".into()));
        }
        if text.starts_with(PROJECT_MARK) || Path::new(&text).is_absolute() {
            return Ok(text.into());
        }
        let folder = self.folder().ok_or_else(|| {
            ResolveError::Invalid("a relative path has no config folder to start from: write it in full".into())
        })?;
        Ok(folder.join(text).components().collect())
    }
}

/// Gives a variable's value, or `None` when it is unset.
pub(crate) type Lookup<'a> = dyn FnMut(&str) -> Result<Option<String>, ResolveError> + 'a;

/// Expands the references in `text`. A variable's value is never expanded again.
pub(crate) fn expand(text: &str, lookup: &mut Lookup<'_>) -> Result<String, ResolveError> {
    let expanded = expand_with_project(text, lookup)?;
    if expanded.contains(PROJECT_MARK) {
        let places = "a local server's `args`, `env`, `cwd`, `sandbox` and granted folders";
        return Err(ResolveError::Invalid(format!("${{project}} works only in {places}")));
    }
    Ok(expanded)
}

/// Like [`expand`], and turns `${project}` into [`PROJECT_MARK`].
pub(crate) fn expand_with_project(text: &str, lookup: &mut Lookup<'_>) -> Result<String, ResolveError> {
    expand_nested(without_nul(text)?, lookup, MAX_NESTED_DEFAULTS)
}

fn expand_nested(mut text: &str, lookup: &mut Lookup<'_>, depth: usize) -> Result<String, ResolveError> {
    let malformed =
        || ResolveError::Invalid("write a variable as ${NAME} or ${NAME:-default}, and `${` itself as `$${`".into());
    let mut expanded = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            text = after;
            continue;
        }
        let end = closing_brace(after).ok_or_else(malformed)?;
        let (name, default) = match after[..end].split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (&after[..end], None),
        };
        if !is_variable_name(name) || depth == 0 || (name == "project" && default.is_some()) {
            return Err(malformed());
        }
        expanded.push_str(before);
        text = &after[end + 1..];
        if name == "project" {
            expanded.push(PROJECT_MARK);
            continue;
        }
        match (lookup(name)?, default) {
            (Some(value), default) if !value.is_empty() || default.is_none() => expanded.push_str(without_nul(&value)?),
            (_, Some(default)) => expanded.push_str(&expand_nested(default, lookup, depth - 1)?),
            (_, None) => return Err(ResolveError::Unset(name.to_owned())),
        }
    }
    expanded.push_str(text);
    Ok(expanded)
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().position(|byte| {
        open += isize::from(byte == b'{') - isize::from(byte == b'}');
        open == 0
    })
}

/// Text in which no variable is to be expanded.
pub fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(crate) fn without_nul(text: &str) -> Result<&str, ResolveError> {
    if text.contains('\0') { Err(ResolveError::Invalid("a value holds a NUL character".into())) } else { Ok(text) }
}
