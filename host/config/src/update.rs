//! Servers and agents from the JSON of the REST API, whole or as a change.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    AgentConfig, InputError, ServerConfig,
    document::{Node, plain_key},
    error::shown_key,
    secrets::HIDDEN,
};

type Object = Map<String, Value>;

impl ServerConfig {
    /// Reads an object of server keys, as leniently as the config file does. Errors never repeat a value.
    pub fn from_json(object: &Object) -> Result<Self, InputError> {
        Self::default().updated(object)
    }

    /// Applies a JSON merge patch (RFC 7396): what is omitted is kept, also within `env` and `headers`, and null
    /// clears. A command, argument or URL that comes back as it was shown keeps its secret. A change to another kind
    /// of `type` drops the keys of the old kind.
    pub fn updated(&self, patch: &Object) -> Result<Self, InputError> {
        let mut base = to_object(self);
        let mut server: Self = patched(base.clone(), patch)?;
        if let Some(kind) = server.transport.map(|transport| transport.kind()) {
            let dropped: Vec<_> = self.keys_foreign_to(kind).map(plain_key).collect();
            base.retain(|key, _| !dropped.contains(&plain_key(key)));
            server = patched(base, patch)?;
        }

        restore("command", &mut server.command, self.shown_command().into_iter().zip(&self.command))?;
        restore("args", &mut server.args, self.shown_args().into_iter().zip(&self.args))?;
        restore("git", &mut server.git, self.shown_git().into_iter().zip(&self.git))?;
        restore("url", &mut server.url, self.shown_url().into_iter().zip(&self.url))?;
        self.carry_changed_secrets(&mut server)?;
        Ok(server)
    }

    /// A `secret_env` value may have been written into other keys, where only that variable keeps it hidden.
    fn carry_changed_secrets(&self, changed: &mut Self) -> Result<(), InputError> {
        let Self { command, args, url, headers, env, .. } = changed;
        for (name, old) in self.env.iter().filter(|(name, old)| self.secret_env.contains(name) && !old.is_empty()) {
            let new = env.get(name);
            let texts = command.iter_mut().chain(&mut *args).chain(&mut *url).chain(headers.values_mut());
            for text in texts.filter(|text| new != Some(old) && text.contains(old)) {
                let in_use = || InputError::new(format!("the secret `{}` is still used", shown_key(name))).under("env");
                *text = text.replace(old, new.ok_or_else(in_use)?);
            }
        }
        Ok(())
    }
}

impl AgentConfig {
    /// Reads an object of agent keys. Its token is taken as it is, with no variables.
    pub fn from_json(object: &Object) -> Result<Self, InputError> {
        Self::default().updated(object)
    }

    /// Applies a JSON merge patch (RFC 7396): what is omitted is kept, also within `permissions`, and null clears.
    pub fn updated(&self, patch: &Object) -> Result<Self, InputError> {
        patched(to_object(self), patch)
    }
}

fn to_object(config: &impl Serialize) -> Object {
    match serde_json::to_value(config) {
        Ok(Value::Object(object)) => object,
        _ => unreachable!("servers and agents serialise as objects"),
    }
}

fn patched<T: DeserializeOwned>(mut base: Object, patch: &Object) -> Result<T, InputError> {
    merge(&mut base, patch, "")?;
    Node::from_json(&Value::Object(base))?.read()
}

fn merge(base: &mut Object, patch: &Object, section: &str) -> Result<(), InputError> {
    let identity = |key: &str| match section {
        "env" | "permissions" | "parameters" => key.to_owned(),
        "headers" => key.to_lowercase(),
        _ if plain_key(key) == "transport" => "type".to_owned(),
        _ => plain_key(key),
    };
    let holds_names = matches!(section, "env" | "permissions" | "headers" | "parameters");
    let mut merged: indexmap::IndexMap<_, _> =
        std::mem::take(base).into_iter().map(|(key, value)| (identity(&key), (key, value))).collect();
    let mut seen = std::collections::HashMap::new();

    for (key, change) in patch {
        let identity = identity(key);
        if seen.insert(identity.clone(), change).is_some_and(|earlier| earlier != change) {
            return Err(InputError::new(format!("`{}` is given twice, in two spellings", shown_key(key))));
        }
        let (spelling, value) = merged.entry(identity.clone()).or_insert((String::new(), Value::Null));
        spelling.clone_from(key);
        match change {
            Value::Object(changes) => {
                let mut inner = if let Value::Object(inner) = value.take() { inner } else { Object::new() };
                merge(&mut inner, changes, &identity).map_err(|error| error.under(key))?;
                *value = Value::Object(inner);
            }
            // A value that comes back as it was shown stays what it is.
            _ if holds_names && change == HIDDEN && !value.is_null() => {}
            _ if holds_names && change == HIDDEN => return Err(secret_needed(key)),
            _ => value.clone_from(change),
        }
    }
    // A null setting stays, so that its key is still checked; it reads as the default.
    base.extend(merged.into_values().filter(|(_, value)| !(holds_names && value.is_null())));
    Ok(())
}

fn secret_needed(key: &str) -> InputError {
    InputError::new(format!("write the secret again in place of {HIDDEN}")).under(key)
}

/// Puts back what was hidden in text that a client read and sent again. `before` pairs shown text with the real one.
fn restore<'a>(
    key: &str,
    texts: impl IntoIterator<Item = &'a mut String>,
    before: impl Iterator<Item = (String, &'a String)>,
) -> Result<(), InputError> {
    let hidden: Vec<_> = before.filter(|(shown, real)| shown != *real).collect();
    let mut returned: Vec<_> = texts.into_iter().filter(|text| text.contains(HIDDEN)).collect();
    if hidden.is_empty() || returned.is_empty() {
        return Ok(());
    }
    // With one of them edited or removed, there is no telling which secret belongs where.
    if !returned.iter().map(|text| text.as_str()).eq(hidden.iter().map(|(shown, _)| shown.as_str())) {
        return Err(secret_needed(key));
    }
    returned.iter_mut().zip(hidden).for_each(|(text, (_, real))| text.clone_from(real));
    Ok(())
}
