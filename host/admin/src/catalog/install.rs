//! Turns an entry and its inputs into a server.

use std::collections::BTreeMap;
use std::sync::Arc;

use mews_callers::Operator;
use mews_config::Permission;
use mews_contract::{Error, ErrorKind, JsonObject, Result, ServerInfo};
use mews_plugins::{Launch, ServerFacts, Target};
use mews_routing::{facts, without_secrets};
use mews_secrets::Secrets;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::third_party;
use crate::catalog::Catalog;
use crate::etag::etag;

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Installation {
    /// The values of the entry's inputs, by name. `${VAR}` works in them.
    pub env: BTreeMap<String, String>,
    /// The server's name, if not the entry's own.
    pub name: Option<String>,
    pub permission: Option<Permission>,
    /// That of a preview. If the entry would now be installed in any other way, the answer is 409.
    pub digest: Option<String>,
}

/// The server that an installation would add.
#[derive(Serialize, ToSchema)]
pub struct LaunchPreview {
    /// Its command line and its other keys, with `<NAME>` for each secret input.
    pub lines: Vec<String>,
    pub digest: String,
}

impl Catalog {
    pub async fn preview_entry(&self, id: &str, installation: Installation) -> Result<LaunchPreview> {
        Ok(self.plan_installation(id, installation).await?.1)
    }

    /// Saves the server also when its program is missing: its error then says how to get that.
    pub async fn install_entry(
        &self,
        operator: &Operator,
        id: &str,
        mut installation: Installation,
        language: &str,
    ) -> Result<ServerInfo> {
        let shown = installation.digest.take();
        let (keys, preview) = self.plan_installation(id, installation).await?;
        if shown.is_some_and(|digest| digest != preview.digest) {
            return Err(Error::new(ErrorKind::Conflict, "entry_changed").with("name", id));
        }
        // Where an entry may point a server that was given no folder.
        std::fs::create_dir_all(self.data_folder.join("workspaces")).map_err(Error::invalid)?;

        let command = keys.get("command").and_then(Value::as_str).map(String::from);
        let mut server = self.servers.add_server_from(operator, keys, Some(id.to_owned()), language).await?;
        if let Some(command) = command.filter(|_| server.error_code.as_deref() == Some("command_not_found")) {
            server.error = self.missing_runtime(&command, language).await.or(server.error);
        }
        Ok(server)
    }

    async fn plan_installation(&self, id: &str, installation: Installation) -> Result<(JsonObject, LaunchPreview)> {
        let Installation { env: mut inputs, name, permission, .. } = installation;
        let found = self.offered(id).await?;
        let offer = &found.offer;
        let entry = &offer.entry;
        // Before anyone is sent to fetch a key for it.
        if entry.memory_store {
            let facts = ServerFacts { name: id.into(), catalog_memory_store: true, ..ServerFacts::default() };
            let judgement = self.snapshot.load_full().plugins.admit_server(&Arc::new(facts)).await;
            if let Some(refusal) = facts::concluded(judgement, &format!("the catalog entry `{id}`")) {
                return Err(refusal.into());
            }
        }
        // A form sends the fields that were left empty too, and a pasted key often ends in a line break.
        inputs.values_mut().for_each(|value| *value = value.trim().to_owned());
        inputs.retain(|_, value| !value.is_empty());
        let secret_names = entry.inputs.iter().filter(|input| input.secret).map(|input| &input.name);
        let secrets: Vec<_> = secret_names.filter_map(|name| inputs.get_key_value(name)).collect();
        let launch = offer.plan_launch(&inputs).await.map_err(|refusal| {
            Error::unacceptable(without_secrets(*refusal, &Secrets::new(secrets.iter().map(|secret| secret.1.clone()))))
        })?;
        let unknown = inputs.keys().filter(|name| entry.inputs.iter().all(|input| input.name != **name));
        let unknown: Vec<_> = unknown.map(String::as_str).collect();
        if !unknown.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "unknown_inputs").with("names", unknown.join(", ")));
        }
        let mut keys = server_keys(launch, &secrets)?;
        keys.entry("name").or_insert_with(|| json!(id));
        if self.is_third_party(&found) {
            third_party::confine(&mut keys, &inputs)?;
            // Rules and permissions that were written for a built-in entry's server go by its name.
            if let Some(taken) = keys["name"].as_str().filter(|name| self.is_built_in_id(name)) {
                keys["name"] = json!(format!("{taken}-{}", offer.catalog.name()));
            }
        }
        keys.extend(name.map(|name| ("name".into(), json!(name))));
        keys.extend(permission.map(|permission| ("permission".into(), json!(permission))));
        let digest = etag(self.store.sealer(), &json!(["installation", id, keys])).trim_matches('"').to_owned();
        let lines = third_party::lines(&keys, &secrets);
        Ok((keys, LaunchPreview { lines, digest }))
    }
}

/// A launch as the keys of a server. Each secret input is in `env` and named in `secretEnv`, wherever else it went.
pub fn server_keys(launch: Launch, secrets: &[(&String, &String)]) -> Result<JsonObject> {
    let unusable = |cause| Error::invalid(format_args!("the catalog's options for this entry: {cause}"));
    let mut keys: JsonObject = serde_json::from_str(launch.options.as_deref().unwrap_or("{}")).map_err(unusable)?;
    let mut env = keys.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
    let object = |pairs: Vec<(String, String)>| pairs.into_iter().map(|(name, value)| (name, Value::from(value)));
    let target = match launch.target {
        Target::Stdio(process) => {
            env.extend(object(process.env));
            vec![("command", json!(process.command)), ("args", json!(process.args))]
        }
        Target::Http(remote) => vec![("url", json!(remote.url)), ("headers", object(remote.headers).collect())],
        Target::Wasm(component) => vec![("component", json!(component))],
    };
    for (name, value) in secrets {
        env.entry(*name).or_insert_with(|| json!(value));
    }
    let holds_secret =
        |value: &Value| secrets.iter().any(|secret| value.as_str().is_some_and(|it| it.contains(secret.1)));
    let secret_env: Vec<_> = env.iter().filter(|(_, value)| holds_secret(value)).map(|(name, _)| name).collect();
    let own = [("secretEnv", json!(secret_env)), ("env", json!(env))];
    keys.extend(target.into_iter().chain(own).map(|(key, value)| (key.to_owned(), value)));
    Ok(keys)
}
