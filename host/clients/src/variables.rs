//! Each client's way of writing a variable, put in Mews's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mews_config::{OWN_SECRET_VARIABLES, is_variable_name, literal};
use serde_json::Value;

use crate::{Client, Error, Found, Result, file};

pub const PROJECT: &str = "${project}";
/// Longer text in braces is no reference, which keeps the search for its end short.
const MAX_REFERENCE: usize = 4096;
/// Every process has its own.
const NEVER_FILLED: [&str; 3] = ["HOME", "PATH", "USER"];

/// Values to put in the place of variables, by name.
pub type Values = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    /// The server starts without it.
    pub is_optional: bool,
}

/// What a reference stands for.
enum Piece {
    Text(String),
    /// In Mews's own syntax.
    Reference(String),
}

/// The forms that a client expands.
#[derive(Clone, Copy, Default)]
struct Dialect {
    /// `${NAME}` and `${NAME:-default}`.
    shell: bool,
    /// `$NAME`.
    bare: bool,
    /// `${env:NAME}`, `${userHome}`, `${workspaceFolder}` and their kin.
    editor: bool,
    /// `{env:NAME}` and `{file:path}`.
    braces: bool,
}

/// Translates the texts of one entry, and notes what they draw on.
pub struct Translator<'a> {
    found: &'a Found,
    values: &'a Values,
    dialect: Dialect,
    /// As a remote server does, for its URL and headers. No given value takes the place of those.
    pub reads_own_env: bool,
    pub variables: Vec<Variable>,
    pub files: Vec<PathBuf>,
    /// The secrets that were put in, with a name for each.
    pub secrets: Vec<(String, String)>,
}

impl<'a> Translator<'a> {
    pub fn new(found: &'a Found, values: &'a Values) -> Self {
        let none = Dialect::default();
        let dialect = match found.origin.client {
            Some(Client::ClaudeDesktop | Client::Codex | Client::Zed) => none,
            Some(Client::ClaudeCode) => Dialect { shell: true, ..none },
            Some(Client::Gemini | Client::Copilot) => Dialect { shell: true, bare: true, ..none },
            // The file that it shares with Copilot's CLI.
            Some(Client::Vscode) if found.keys[0] == "mcpServers" => Dialect { shell: true, editor: true, ..none },
            Some(Client::Cursor | Client::Vscode | Client::Windsurf) => Dialect { editor: true, ..none },
            Some(Client::Opencode) => Dialect { braces: true, ..none },
            None => Dialect { shell: true, editor: true, braces: true, bare: false },
        };
        Self {
            found,
            values,
            dialect,
            reads_own_env: false,
            variables: Vec::new(),
            files: Vec::new(),
            secrets: Vec::new(),
        }
    }

    /// `own` is the `env` of a program that is given this text, and may expand it by itself, as `mcp-remote` does.
    pub fn text(&mut self, mut rest: &str, own: &Value) -> Result<String> {
        let (mut translated, mut plain) = (String::new(), String::new());
        while let Some(at) = rest.find(['$', '{']) {
            plain.push_str(&rest[..at]);
            let (piece, length) = match self.reference(&rest[at..], own)? {
                Some(reference) => reference,
                None => (Piece::Text(rest[at..=at].into()), 1),
            };
            match piece {
                Piece::Text(text) => plain.push_str(&text),
                Piece::Reference(_) if plain.ends_with('$') => {
                    return Err(Error::translated(
                        "it has a `$` right before a variable, which Mews cannot express",
                        "elle a un `$` juste avant une variable, ce que Mews ne sait pas exprimer",
                        "közvetlenül egy változó előtt `$` áll benne, amit a Mews nem tud kifejezni",
                    ));
                }
                Piece::Reference(reference) => translated.extend([literal(&std::mem::take(&mut plain)), reference]),
            }
            rest = &rest[at + length..];
        }
        Ok(translated + &literal(&(plain + rest)))
    }

    /// The reference that `text` starts with, and its length.
    fn reference(&mut self, text: &str, own: &Value) -> Result<Option<(Piece, usize)>> {
        let Dialect { shell, bare, editor, braces } = self.dialect;
        let (has_dollar, after) = text.strip_prefix('$').map_or((false, text), |after| (true, after));
        let Some(inside) = after.strip_prefix('{') else {
            let name = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
            // A password or a script has these too. Gemini CLI leaves them alone, since no such variable is set.
            let is_meant = bare && is_name(name) && !name.contains(char::is_lowercase) && !defines(own, name);
            return Ok(is_meant.then(|| (self.variable(name, None, false), name.len() + 1)));
        };
        let end = inside.bytes().take(MAX_REFERENCE).position(|byte| byte == b'{' || byte == b'}');
        let Some(end) = end.filter(|end| inside.as_bytes()[*end] == b'}') else { return Ok(None) };
        let (inside, folder) = (&inside[..end], self.found.origin.folder.as_deref());
        let has_prefixes = if has_dollar { editor } else { braces };
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let piece = match inside.split_once(':').unwrap_or((inside, "")) {
            ("env", name) if has_prefixes && is_name(name) => self.variable(name, None, false),
            ("file", path) if has_prefixes && !path.is_empty() => {
                let secret = self.read(Path::new(path), self.found.origin.file.as_deref().and_then(Path::parent))?;
                self.secrets.push((format!("FILE_{}", self.files.len()), secret.trim().to_owned()));
                Piece::Text(secret.trim().to_owned())
            }
            _ if !has_dollar => return Ok(None),
            ("input", id) if editor && !id.is_empty() => {
                // The server's own: an unrelated variable, or another file's input, must not answer for it.
                let name = format!("{}_{id}", self.found.name);
                let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
                self.variable(&if is_name(&name) { name } else { format!("_{name}") }, None, true)
            }
            ("userHome", "") if editor => Piece::Reference("${HOME}".into()),
            ("/" | "pathSeparator", "") if editor => Piece::Text("/".into()),
            ("workspaceFolder" | "workspaceRoot", "") if editor => project(folder),
            ("CLAUDE_PROJECT_DIR", _) if shell => project(folder),
            ("workspaceFolderBasename", "") if editor => match folder.and_then(Path::file_name) {
                Some(name) => Piece::Text(name.to_string_lossy().into()),
                None => {
                    return Err(Error::translated(
                        "${workspaceFolderBasename} has no counterpart in Mews",
                        "${workspaceFolderBasename} n’a pas d’équivalent dans Mews",
                        "a ${workspaceFolderBasename} változónak nincs megfelelője a Mewsban",
                    ));
                }
            },
            (kind @ ("command" | "config"), key) if editor && !key.is_empty() && default.is_none() => {
                return Err(Error::translated(
                    format!("only the editor can fill in ${{{kind}:…}}"),
                    format!("seul l’éditeur peut renseigner ${{{kind}:…}}"),
                    format!("ezt csak a szerkesztő tudja kitölteni: ${{{kind}:…}}"),
                ));
            }
            _ if shell && is_name(name) && !defines(own, name) => self.variable(name, default, false),
            _ => return Ok(None),
        };
        Ok(Some((piece, usize::from(has_dollar) + end + 2)))
    }

    fn variable(&mut self, name: &str, default: Option<&str>, is_secret: bool) -> Piece {
        let is_own = self.reads_own_env && defines(&self.found.entry["env"], name);
        match (self.value_of(name, default.is_some()).filter(|_| !is_own), default) {
            (Some(value), _) => {
                if is_secret || mews_config::is_secret(name, value) {
                    self.secrets.push((name.to_owned(), value.to_owned()));
                }
                Piece::Text(value.to_owned())
            }
            (None, Some(default)) => Piece::Reference(format!("${{{name}:-{default}}}")),
            (None, None) => Piece::Reference(format!("${{{name}}}")),
        }
    }

    /// For a key that holds the bare name of a variable.
    pub fn named(&mut self, name: &str) -> Result<String> {
        if !is_name(name) {
            return Err(Error::translated(
                "a key that takes the name of a variable holds something else",
                "une clé qui attend le nom d’une variable contient autre chose",
                "egy változónevet váró kulcsban valami más áll",
            ));
        }
        Ok(match self.variable(name, None, true) {
            Piece::Text(text) => literal(&text),
            Piece::Reference(reference) => reference,
        })
    }

    /// Notes that the server uses this variable.
    pub fn value_of(&mut self, name: &str, is_optional: bool) -> Option<&'a str> {
        if NEVER_FILLED.contains(&name) || OWN_SECRET_VARIABLES.contains(&name) {
            return None;
        }
        match self.variables.iter_mut().find(|known| known.name == name) {
            Some(known) => known.is_optional &= is_optional,
            None => self.variables.push(Variable { name: name.to_owned(), is_optional }),
        }
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The text of a file that the entry names. A relative path starts from `folder`.
    pub fn read(&mut self, path: &Path, folder: Option<&Path>) -> Result<String> {
        let origin = &self.found.origin;
        let in_home = ["~", "${HOME}"].iter().find_map(|home| path.strip_prefix(home).ok());
        let path = in_home.map_or_else(|| folder.unwrap_or(Path::new("")).join(path), |rest| origin.home.join(rest));
        let unreadable = |cause: Error| {
            let (path, french, hungarian) = (path.display(), cause.message_in("fr"), cause.message_in("hu"));
            Error::translated(
                format!("it takes a value from {path}, which cannot be read: {cause}"),
                format!("elle tire une valeur de {path}, qui est illisible : {french}"),
                format!("olvashatatlan fájlból venne értéket ({path}): {hungarian}"),
            )
        };
        if origin.file.is_none() || !path.is_absolute() {
            return Err(unreadable(Error::translated(
                "put that value in the entry itself",
                "mettez cette valeur dans l’entrée elle-même",
                "írja az értéket magába a bejegyzésbe",
            )));
        }
        let missing = || unreadable(Error::translated("it is missing", "il est introuvable", "nem található"));
        let text = file::read(&path).map_err(unreadable)?.ok_or_else(missing)?;
        if text.trim().is_empty() || text.contains('\0') {
            return Err(unreadable(Error::translated(
                "it is empty or damaged; restore it, or take it out of the entry",
                "il est vide ou endommagé ; restaurez-le, ou retirez-le de l’entrée",
                "üres vagy sérült; állítsa vissza, vagy vegye ki a bejegyzésből",
            )));
        }
        self.files.push(path);
        Ok(text)
    }
}

fn project(folder: Option<&Path>) -> Piece {
    folder.map_or(Piece::Reference(PROJECT.into()), |folder| Piece::Text(folder.to_string_lossy().into()))
}

fn is_name(name: &str) -> bool {
    is_variable_name(name) && name != "project"
}

/// Whether `env` gives `name` a value of its own, and does not merely pass it on.
fn defines(env: &Value, name: &str) -> bool {
    env[name].as_str().is_some_and(|value| !value.trim_start_matches(['$', '{']).starts_with(name))
}
