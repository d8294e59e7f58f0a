//! One client's entry as a server of Mews. Keys that mean nothing here are passed over.

mod scope;

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use mews_config::{Interval, OAuth, ServerConfig, Timeouts, is_secret, is_variable_name, literal};
use serde_json::Value;

use self::scope::Scope;
use crate::variables::{PROJECT, Translator};
use crate::{Client, Error, Found, Result, Values, Variable};

const LONGEST_TIMEOUT_SECONDS: f64 = 365.0 * 24.0 * 3600.0;
/// The default of `timeouts.start`.
const USUAL_START_SECONDS: f64 = 120.0;

pub struct Server {
    pub config: ServerConfig,
    pub scope: Scope,
    pub variables: Vec<Variable>,
    /// The files that values were taken from.
    pub files: Vec<PathBuf>,
}

/// The first of these keys that the entry has.
fn member<'a>(entry: &'a Value, keys: &[&'static str]) -> (&'static str, &'a Value) {
    keys.iter().map(|key| (*key, &entry[key])).find(|(_, value)| !value.is_null()).unwrap_or((keys[0], &Value::Null))
}

fn scalar(key: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        _ => Err(Error::translated(
            format!("`{key}` holds something that is not text"),
            format!("`{key}` contient autre chose que du texte"),
            format!("nem szöveg van benne: `{key}`"),
        )),
    }
}

fn text((key, value): (&str, &Value)) -> Result<Option<String>> {
    if value.is_null() { Ok(None) } else { Ok(Some(scalar(key, value)?).filter(|text| !text.is_empty())) }
}

fn translated(member: (&str, &Value), translator: &mut Translator) -> Result<Option<String>> {
    text(member)?.map(|text| translator.text(&text, &Value::Null)).transpose()
}

fn list((key, value): (&str, &Value)) -> Result<Vec<String>> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items.iter().map(|item| scalar(key, item)).collect(),
        _ => Err(Error::translated(
            format!("`{key}` is not a list"),
            format!("`{key}` n’est pas une liste"),
            format!("nem lista: `{key}`"),
        )),
    }
}

/// A null value stands for none.
fn pairs((key, value): (&str, &Value)) -> Result<Vec<(String, String)>> {
    match value {
        Value::Object(members) => {
            let given = members.iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| Ok((name.clone(), scalar(key, value)?))).collect()
        }
        _ if value.is_null() || value.as_array().is_some_and(Vec::is_empty) => Ok(Vec::new()),
        _ => Err(Error::translated(
            format!("`{key}` does not map names to values"),
            format!("`{key}` n’associe pas des noms à des valeurs"),
            format!("nem név–érték párokból áll: `{key}`"),
        )),
    }
}

/// YAML's other spellings count too.
fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| match value.as_str()?.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    })
}

/// The lines of a `.env` file. As in the editors, nothing in a value is expanded.
fn assignments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let value = value.trim();
        let quoted = ['"', '\''].into_iter().find_map(|quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0));
        let value = quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or_default().trim_end());
        is_variable_name(name.trim()).then_some((name.trim(), value))
    })
}

/// Numbers are read as text.
fn number<T: std::str::FromStr>(value: &Value) -> Option<T> {
    value.as_str()?.parse().ok()
}

fn is_rooted(path: &str) -> bool {
    path.starts_with(['/', '~', '$'])
}

impl Found {
    /// With `values` in the place of the variables that they name. Other variables stay variables.
    pub fn server(&self, values: &Values) -> Result<Server> {
        let (entry, mut translator) = (&self.entry, Translator::new(self, values));
        if flag(&entry["sandboxEnabled"]) == Some(true) {
            return Err(Error::translated(
                "it runs in the editor's sandbox; add it by hand, with a `sandbox` of Mews's",
                "elle tourne dans le bac à sable de l’éditeur ; ajoutez-la à la main, avec un `sandbox` de Mews",
                "a szerkesztő homokozójában fut; adja hozzá kézzel, a Mews `sandbox` beállításával",
            ));
        }
        // Without these it would run unconfined, or run other code.
        if let Some(key) =
            ["sandbox", "git"].into_iter().find(|key| self.origin.client.is_none() && !entry[key].is_null())
        {
            return Err(Error::translated(
                format!("`{key}` is not imported; put the server in the config file of Mews"),
                format!("`{key}` n’est pas importé ; placez le serveur dans le fichier de configuration de Mews"),
                format!("a `{key}` nem importálható; tegye a szervert a Mews konfigurációs fájljába"),
            ));
        }
        let url = text(member(entry, &["httpUrl", "serverUrl", "url"]))?;
        let is_said_to_be_remote = member(entry, &["type", "transport"])
            .1
            .as_str()
            .is_some_and(|kind| !["stdio", "local"].iter().any(|local| kind.eq_ignore_ascii_case(local)));
        let has_command = !entry["command"].is_null() && entry["command"] != "";
        let mut config = match url.filter(|_| is_said_to_be_remote || !has_command) {
            Some(url) => self.remote(&url, &mut translator)?,
            None if has_command => self.local(&mut translator)?,
            None => {
                return Err(Error::translated(
                    "it has neither a command nor a URL, as with an editor's own extensions",
                    "elle n’a ni commande ni URL, comme les extensions propres à un éditeur",
                    "nincs sem parancsa, sem URL-je, mint a szerkesztők saját bővítményeinek",
                ));
            }
        };
        config.enabled =
            !self.is_excluded && flag(&entry["enabled"]) != Some(false) && flag(&entry["disabled"]) != Some(true);
        config.timeouts = Some(self.timeouts()).filter(|timeouts| *timeouts != Timeouts::default());

        // A value that was put in is hidden only if it is still known as a secret.
        for (name, secret) in translator.secrets.iter().filter(|(_, secret)| !secret.is_empty()) {
            let secret = literal(secret);
            let holds_it = |(name, value): &(&String, &String)| !is_secret(name, value) && value.contains(&secret);
            config.secret_env.extend(config.env.iter().filter(holds_it).map(|(name, _)| name.clone()));
            let mut shown = config.args.iter().chain(&config.command).chain(&config.url);
            if shown.any(|shown| shown.contains(&secret)) || config.headers.iter().any(|header| holds_it(&header)) {
                let is_taken = config.env.get(name).is_some_and(|value| *value != secret);
                let name = if is_taken { format!("{name}_IN_ARGS") } else { name.clone() };
                config.env.insert(name.clone(), secret);
                config.secret_env.push(name);
            }
        }
        Ok(Server { config, scope: Scope::of(self), variables: translator.variables, files: translator.files })
    }

    /// A value that is no positive number is passed over, as in the clients.
    fn timeouts(&self) -> Timeouts {
        let (entry, timeout) = (&self.entry, &self.entry["timeout"]);
        let seconds = |value: &Value| number::<f64>(value);
        let millis = |value: &Value| seconds(value).map(|millis| millis / 1000.0);
        let (call, start) = match self.origin.client {
            Some(Client::ClaudeDesktop | Client::Cursor | Client::Vscode | Client::Windsurf) => (None, None),
            Some(Client::Codex) => (
                seconds(&entry["tool_timeout_sec"]),
                seconds(&entry["startup_timeout_sec"]).or(millis(&entry["startup_timeout_ms"])),
            ),
            Some(Client::ClaudeCode) => (millis(timeout).filter(|seconds| *seconds >= 1.0), None),
            Some(Client::Opencode) if timeout.is_object() => (millis(&timeout["request"]), millis(&timeout["startup"])),
            Some(Client::Gemini | Client::Opencode) => (millis(timeout), millis(timeout)),
            // Either unit is in use, and nobody means less than a second or writes 1000 for seconds.
            _ => (millis(timeout).filter(|seconds| *seconds >= 1.0).or(seconds(timeout)), None),
        };
        let interval = |seconds: Option<f64>| {
            let seconds = seconds.filter(|seconds| *seconds >= 0.001)?.min(LONGEST_TIMEOUT_SECONDS);
            Some(Interval(Duration::from_millis((seconds * 1000.0).round() as u64)))
        };
        // Mews starts a server before any client waits for it, so a shorter wait would only lose servers.
        let start = interval(start.filter(|seconds| *seconds > USUAL_START_SECONDS));
        Timeouts { idle: interval(call), start, ..Timeouts::default() }
    }

    fn remote(&self, url: &str, translator: &mut Translator) -> Result<ServerConfig> {
        let entry = &self.entry;
        translator.reads_own_env = true;
        let mut config = ServerConfig { url: Some(translator.text(url.trim(), &Value::Null)?), ..Default::default() };
        for (name, value) in pairs(member(entry, &["headers", "http_headers"]))? {
            config.headers.insert(name, translator.text(&value, &Value::Null)?);
        }
        for (name, variable) in pairs(member(entry, &["env_http_headers"]))? {
            config.headers.insert(name, translator.named(&variable)?);
        }
        config.api_key = match text(member(entry, &["bearer_token_env_var"]))? {
            Some(variable) => Some(translator.named(&variable)?),
            None => translated(member(entry, &["apiKey", "api_key"]), translator)?,
        };
        config.oauth = self.oauth(translator)?;
        // Of a remote server's `env`, only what feeds its other keys matters.
        for (name, value) in pairs(member(entry, &["env"]))? {
            if let Some(used) = translator.variables.iter().position(|variable| variable.name == name) {
                translator.variables.remove(used);
                config.env.insert(name, translator.text(&value, &Value::Null)?);
            }
        }
        Ok(config)
    }

    /// A client that the person registered with the server's maker, its redirect, and the scopes that they chose.
    fn oauth(&self, translator: &mut Translator) -> Result<Option<OAuth>> {
        let keys = member(&self.entry, &["oauth", "auth"]).1;
        let mut oauth = OAuth {
            client_id: translated(member(keys, &["clientId", "client_id", "CLIENT_ID"]), translator)?,
            client_secret: translated(member(keys, &["clientSecret", "client_secret", "CLIENT_SECRET"]), translator)?,
            redirect_uri: translated(member(keys, &["redirectUri", "redirect_uri"]), translator)?,
            ..OAuth::default()
        };
        let port = number::<u16>(member(keys, &["callbackPort", "callback_port"]).1).filter(|port| *port > 0);
        oauth.redirect_uri = oauth.redirect_uri.or(match self.origin.client {
            // A client that was registered for OpenCode has its fixed address.
            Some(Client::Opencode) => port
                .or(oauth.client_id.as_ref().map(|_| 19876))
                .map(|port| format!("http://127.0.0.1:{port}/mcp/oauth/callback")),
            _ => port.map(|port| format!("http://localhost:{port}/callback")),
        });
        for scopes in [member(keys, &["scopes", "scope"]), member(&self.entry, &["scopes"])] {
            oauth.scopes.extend(if scopes.1.is_array() { list(scopes)? } else { Vec::from_iter(text(scopes)?) });
        }
        Ok(Some(oauth).filter(|oauth| *oauth != OAuth::default()))
    }

    fn local(&self, translator: &mut Translator) -> Result<ServerConfig> {
        // Zed once nested the launch under `command`.
        let entry = if self.entry["command"].is_object() { &self.entry["command"] } else { &self.entry };
        let (command, args) = (member(entry, &["command", "path"]), list(member(entry, &["args"]))?);
        let mut words = match command.1.as_str() {
            // Some clients hand a lone command to a shell.
            Some(line)
                if args.is_empty() && line.trim().split_once(' ').is_some_and(|(first, _)| !first.contains('/')) =>
            {
                shell_words::split(line).map_err(|_| {
                    Error::translated(
                        "`command` has a quote that is not closed",
                        "`command` a un guillemet non fermé",
                        "a `command` értékében lezáratlan idézőjel van",
                    )
                })?
            }
            Some(program) => vec![program.to_owned()],
            None => list(command)?,
        };
        words.extend(args);
        let env = member(entry, &["env", "environment"]);
        let mut args = words.iter().map(|word| translator.text(word, env.1)).collect::<Result<Vec<_>>>()?;
        if args.is_empty() {
            return Err(Error::translated("`command` is empty", "`command` est vide", "a `command` üres"));
        }
        let mut config = ServerConfig { command: Some(args.remove(0)), args, ..Default::default() };
        config.env = self.env(env, translator)?;

        // Codex names what a server inherits. Docker passes on what `-e NAME` names.
        let listed = entry["env_vars"].as_array().into_iter().flatten();
        let listed = listed.filter_map(|one| one.as_str().or(one["name"].as_str()));
        let is_container = ["docker", "podman"].iter().any(|runner| Path::new(&words[0]).ends_with(runner));
        let passed = words.windows(2).filter(|pair| is_container && (pair[0] == "-e" || pair[0] == "--env"));
        for name in listed.chain(passed.map(|pair| pair[1].as_str())) {
            if is_variable_name(name) && !config.env.contains_key(name) {
                match translator.value_of(name, true) {
                    Some(value) => drop(config.env.insert(name.to_owned(), literal(value))),
                    None => config.inherit_env.push(name.to_owned()),
                }
            }
        }
        config.cwd = translated(member(entry, &["cwd"]), translator)?;
        self.anchor(&mut config);
        Ok(config)
    }

    fn env(&self, written: (&str, &Value), translator: &mut Translator) -> Result<IndexMap<String, String>> {
        let mut env = IndexMap::new();
        if let Some(path) = translated(member(&self.entry, &["envFile"]), translator)? {
            let lines = translator.read(Path::new(&path), self.origin.folder.as_deref())?;
            env.extend(assignments(&lines).map(|(name, value)| (name.to_owned(), literal(value))));
        }
        for (name, value) in pairs(written)? {
            env.insert(name, translator.text(&value, &Value::Null)?);
        }
        Ok(env)
    }

    /// A client starts its servers in the project, so that is where their relative paths start.
    fn anchor(&self, config: &mut ServerConfig) {
        let folder = self.origin.folder.as_deref();
        let project = folder.map_or(PROJECT.to_owned(), |folder| literal(&folder.to_string_lossy()));
        let below =
            |base: &str, path: &str| Path::new(base).join(path).components().collect::<PathBuf>().display().to_string();
        let is_relative = |word: &String| {
            let is_there = |folder: &Path| self.origin.file.is_some() && folder.join(word).exists();
            matches!(word.split('/').next(), Some("." | ".."))
                || (!is_rooted(word) && !word.is_empty() && folder.is_some_and(is_there))
        };
        let program = config.command.as_ref().filter(|program| program.contains('/') && !is_rooted(program));
        config.cwd = match config.cwd.take() {
            Some(cwd) if !is_rooted(&cwd) => Some(below(&project, &cwd)),
            None if program.is_some() || config.args.iter().any(is_relative) => Some(project),
            cwd => cwd,
        };
        if let (Some(program), Some(cwd)) = (program, &config.cwd) {
            config.command = Some(below(cwd, program));
        }
    }
}
