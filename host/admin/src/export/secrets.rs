//! Puts variables in the place of secrets.

use mews_config::{HIDDEN, OWN_SECRET_VARIABLES, ServerConfig, is_secret, is_secret_name, is_variable_name, literal};
use mews_contract::Variable;
use serde_json::Value;
use url::Url;

/// A shorter secret would also be found in ordinary text.
const MIN_REPEATED_LENGTH: usize = 8;
const MIN_OPAQUE_LENGTH: usize = 16;
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];

pub struct Variables {
    /// Text that holds every variable that is already in use.
    in_use: String,
    list: Vec<Variable>,
}

impl Variables {
    pub fn avoiding(in_use: String) -> Self {
        Self { in_use, list: Vec::new() }
    }

    pub fn into_list(self) -> Vec<Variable> {
        self.list
    }

    /// A reference to a new variable. Its name says that it is a secret, so Mews goes on treating it as one, and its
    /// prefix keeps a key of the user's shell, such as `GITHUB_TOKEN`, from being sent to the wrong server.
    fn add(&mut self, place: &str) -> String {
        let words = place.split('.').enumerate().filter(|word| {
            !matches!(word, (0, "mcp_servers" | "plugins") | (2, "env" | "headers" | "oauth" | "settings"))
        });
        let stem = words.fold("MEWS".to_owned(), |stem, (_, word)| format!("{stem}_{word}"));
        let stem = stem.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let is_free = |name: &String| {
            is_secret_name(name)
                && !OWN_SECRET_VARIABLES.contains(&name.as_str())
                && !self.in_use.contains(name)
                && self.list.iter().all(|other| other.name != *name)
        };
        let numbered = (2..).map(|number| format!("{stem}_{number}_SECRET"));
        let name = [stem.clone(), format!("{stem}_SECRET")].into_iter().chain(numbered).find(is_free);
        let name = name.expect("the numbers do not run out");
        let reference = format!("${{{name}}}");
        self.list.push(Variable { name, place: place.to_owned(), is_text: true });
        reference
    }

    pub fn token(&mut self, agent: &str) -> String {
        self.add(&format!("agents.{agent}.token"))
    }

    /// `shown` with a variable for each [`HIDDEN`], or one for all of `text` where that would not read back.
    fn filled(&mut self, place: &str, text: &str, shown: &str) -> String {
        if shown == text {
            return text.to_owned();
        }
        let is_in_a_reference = |(at, _): (usize, &str)| {
            let name = shown[..at].rsplit_once("${").map(|(_, name)| name);
            shown[..at].ends_with('$') || name.is_some_and(|name| name.is_empty() || is_variable_name(name))
        };
        if text.contains(HIDDEN) || shown.contains("****") || shown.match_indices(HIDDEN).any(is_in_a_reference) {
            return self.add(place);
        }
        let mut pieces = shown.split(HIDDEN);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |filled, piece| filled + &self.add(place) + piece)
    }

    fn within(&mut self, place: &str, text: &str) -> String {
        self.filled(place, text, &mews_config::without_secrets(text))
    }

    pub fn server(&mut self, name: &str, original: &ServerConfig) -> ServerConfig {
        let at = |key: &str| format!("mcp_servers.{name}.{key}");
        let mut server = original.clone();
        let is_plain = |name: &String| original.plain_env.contains(name);

        // Values that are secret as a whole come first, since they may stand in other keys too.
        let mut known: Vec<(String, String)> = Vec::new();
        let mut take = |place: String, text: &mut String, is_marked: bool| {
            let secret = without_scheme(text);
            if secret.is_empty() || is_only_references(secret) {
                return;
            }
            let same = known.iter().find(|(other, _)| other == secret).map(|(_, reference)| reference.clone());
            let reference = same.unwrap_or_else(|| self.add(&place));
            if is_marked || secret.len() >= MIN_REPEATED_LENGTH {
                known.push((secret.to_owned(), reference.clone()));
            }
            *text = format!("{}{reference}", &text[..text.len() - secret.len()]);
        };
        for (name, value) in server.env.iter_mut().filter(|(name, _)| !is_plain(name)) {
            let is_marked = original.secret_env.contains(name);
            if is_marked || is_secret(name, value) || is_opaque(value) {
                take(at(&format!("env.{name}")), value, is_marked);
            }
        }
        for (name, value) in &mut server.headers {
            if is_secret(name, value) || is_opaque(without_scheme(value)) {
                take(at(&format!("headers.{name}")), value, false);
            }
        }
        let client_secret = server.oauth.as_mut().and_then(|oauth| oauth.client_secret.as_mut());
        for (key, value) in [("api_key", server.api_key.as_mut()), ("oauth.client_secret", client_secret)] {
            value.into_iter().for_each(|value| take(at(key), value, false));
        }
        for arg in server.args.iter_mut().filter(|arg| is_opaque(arg)) {
            take(at("args"), arg, false);
        }
        for (key, url) in [("url", &original.url), ("git", &original.git)] {
            if let Some(mut token) = url.as_deref().and_then(token_as_user) {
                take(at(key), &mut token, false);
            }
        }
        known.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));

        let ServerConfig { command, args, url, git, env, headers, .. } = &mut server;
        let env = env.iter_mut().filter(|(name, _)| !is_plain(name)).map(|(name, text)| (format!("env.{name}"), text));
        let headers = headers.iter_mut().map(|(name, text)| (format!("headers.{name}"), text));
        let single = [("command", command), ("url", url), ("git", git)];
        let single = single.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text.as_mut()?)));
        for (key, text) in single.chain(env).chain(headers) {
            *text = self.within(&at(&key), &with_references(text, &known));
        }
        // Whether an argument is a secret also depends on the one before it.
        let rest = ServerConfig {
            args: args.iter().map(|arg| with_references(arg, &known)).collect(),
            ..ServerConfig::default()
        };
        *args =
            rest.args.iter().zip(rest.shown_args()).map(|(arg, shown)| self.filled(&at("args"), arg, &shown)).collect();
        server
    }

    /// A plugin's setting. `shown` hides its secrets, and `written` is what the config file has for it, if anything.
    pub fn setting(&mut self, place: &str, value: &Value, shown: &Value, written: &Value) -> Value {
        let with_variables =
            written.as_str().filter(|text| value.is_string() && written != value && text.contains("${"));
        match (value, with_variables) {
            (Value::Array(items), _) => {
                let item = |(at, item)| self.setting(&format!("{place}.{at}"), item, &shown[at], &written[at]);
                items.iter().enumerate().map(item).collect()
            }
            (Value::Object(members), _) => {
                let member = |(key, member): (&String, &Value)| {
                    (key.clone(), self.setting(&format!("{place}.{key}"), member, &shown[key], &written[key]))
                };
                members.iter().map(member).collect()
            }
            (_, Some(text)) if is_only_references(text) => text.into(),
            _ if shown != value || value.as_str().is_some_and(|text| is_secret("", text)) => {
                let reference = self.add(place);
                self.list.last_mut().expect("it was just added").is_text = value.is_string();
                reference.into()
            }
            (_, Some(text)) => text.into(),
            (Value::String(text), None) => literal(text).into(),
            _ => value.clone(),
        }
    }

    /// One of the config file's other sections, as it is written.
    pub fn section(&mut self, place: &str, value: &Value) -> Value {
        match value {
            Value::String(text) if is_only_references(text) => value.clone(),
            // The path of a webhook is usually its credential.
            Value::String(_) if place == "approvals.webhook" => self.add(place).into(),
            Value::String(text) if text.contains("://") => self.within(place, text).into(),
            Value::Array(items) => items.iter().map(|item| self.section(place, item)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| (key.clone(), self.section(&format!("{place}.{key}"), member)))
                .collect(),
            _ => value.clone(),
        }
    }
}

fn without_scheme(credential: &str) -> &str {
    let split = credential.split_once(' ').filter(|(word, _)| SCHEMES.contains(&word.to_lowercase().as_str()));
    split.map_or(credential, |(_, secret)| secret)
}

/// Such as `${USER}:${PASSWORD}`, which says where a secret is and not what it is.
fn is_only_references(text: &str) -> bool {
    let is_reference = |rest: &str| {
        let Some((name, after)) = rest.split_once('}') else { return false };
        is_variable_name(name.trim_end_matches(":-")) && matches!(after, "" | ":")
    };
    text.strip_prefix("${").is_some_and(|rest| rest.split("${").all(is_reference))
}

/// A file is passed around, so what looks like a key stays out of it whatever its name, as a UUID does.
fn is_opaque(value: &str) -> bool {
    let is_one_word = value.len() >= MIN_OPAQUE_LENGTH
        && !value.starts_with('-')
        && value.contains(|c: char| c.is_ascii_digit())
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-+/=".contains(c));
    // Under this name, a value is a secret unless it is a path or reads as words.
    is_secret("", value) || (is_one_word && is_secret("SECRET_ID", value))
}

/// Some hosts take a token in the place of the user.
fn token_as_user(text: &str) -> Option<String> {
    Url::parse(text).ok().filter(|url| url.scheme().starts_with("http") && url.password().is_none())?;
    let authority = text.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.to_owned())
}

/// `known` pairs secrets, the longest first, with their references.
fn with_references(text: &str, known: &[(String, String)]) -> String {
    let Some(((secret, reference), shorter)) = known.split_first().filter(|_| !is_only_references(text)) else {
        return text.to_owned();
    };
    let mut pieces = text.split(secret.as_str()).map(|piece| with_references(piece, shorter));
    let first = pieces.next().unwrap_or_default();
    pieces.fold(first, |before, piece| match before.strip_suffix('$') {
        // `$${` would be the text `${`.
        Some(before) => format!("{before}${{MEWS_DOLLAR:-$}}{reference}{piece}"),
        None => format!("{before}{reference}{piece}"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const KEY: &str = "k3y-of-the-test";

    #[test]
    fn each_secret_of_a_server_becomes_a_variable_and_the_rest_stays() {
        let kept = json!({"command": "npx", "args": ["--token", "${T}", "$${x} $HOME", "mcp-server-s3-latest"], "env": {
            "A": "${A:-$5}", "KEY_FILE": "~/key", "API_KEY": "${U}:${P}", "SORT_TOKEN": "x"}, "plain_env": ["SORT_TOKEN"]});
        for (server, expected) in [
            (kept.clone(), kept),
            (
                json!({"env": {"API_KEY": KEY}, "args": [format!("x={KEY}"), "--password", "pw"]}),
                json!({"env": {"API_KEY": "${MEWS_S_API_KEY}"},
                    "args": ["x=${MEWS_S_API_KEY}", "--password", "${MEWS_S_ARGS_SECRET}"]}),
            ),
            (
                json!({"env": {"DB": "pg://me:pw@db/${NAME}", "ID": "3f2b8c1e-9a4d-4e6f-b7c1-0d5e8a9f2c34"}}),
                json!({"env": {"DB": "pg://me:${MEWS_S_DB_SECRET}@db/${NAME}", "ID": "${MEWS_S_ID_SECRET}"}}),
            ),
            (
                json!({"url": "https://h/a1b/x$a1b", "env": {"PIN": "a1b"}, "secret_env": ["PIN"]}),
                json!({"url": "https://h/${MEWS_S_PIN_SECRET}/x${MEWS_DOLLAR:-$}${MEWS_S_PIN_SECRET}",
                    "env": {"PIN": "${MEWS_S_PIN_SECRET}"}, "secret_env": ["PIN"]}),
            ),
            (
                json!({"headers": {"Authorization": "Bearer pw", "X-Team": "sales"}, "oauth": {"client_secret": "$${x}"}}),
                json!({"headers": {"Authorization": "Bearer ${MEWS_S_AUTHORIZATION}", "X-Team": "sales"},
                    "oauth": {"client_secret": "${MEWS_S_CLIENT_SECRET}"}}),
            ),
            (json!({"git": format!("https://{KEY}@h/r")}), json!({"git": "https://${MEWS_S_GIT_SECRET}@h/r"})),
            (json!({"api_key": "${K:-pw}"}), json!({"api_key": "${MEWS_S_API_KEY}"})),
            (json!({"args": ["$a1b2c3d4e5f6g7h8i9j0k1"]}), json!({"args": ["${MEWS_S_ARGS_SECRET}"]})),
        ] {
            let read = |keys: &Value| ServerConfig::from_json(keys.as_object().unwrap()).unwrap();
            let exported = Variables::avoiding(String::new()).server("s", &read(&server));
            assert_eq!(json!(exported), json!(read(&expected)));
        }
    }

    #[test]
    fn no_variable_has_the_name_of_another() {
        let mut variables = Variables::avoiding("${MEWS_C_KEY}".into());
        let places = ["a-b.env.KEY", "a_b.env.KEY", "a.env.B_KEY", "admin.env.TOKEN", "c.env.KEY"];
        let names = places.map(|place| variables.add(&format!("mcp_servers.{place}")));
        let expected = ["A_B_KEY", "A_B_KEY_SECRET", "A_B_KEY_2_SECRET", "ADMIN_TOKEN_SECRET", "C_KEY_SECRET"];
        assert_eq!(names, expected.map(|name| format!("${{MEWS_{name}}}")));
    }
}
