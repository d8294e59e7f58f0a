//! `server.json`, as of the schema of 2025-12-11, and the registry's replies that wrap it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct ServerJson {
    pub name: String,
    pub description: String,
    pub title: Option<String>,
    pub repository: Option<Repository>,
    pub packages: Option<Vec<Package>>,
    pub remotes: Option<Vec<Transport>>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Package {
    pub registry_type: String,
    pub registry_base_url: Option<String>,
    pub identifier: String,
    pub version: Option<String>,
    pub transport: Transport,
    #[serde(default)]
    pub runtime_arguments: Vec<Setting>,
    #[serde(default)]
    pub package_arguments: Vec<Setting>,
    #[serde(default)]
    pub environment_variables: Vec<Setting>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Transport {
    pub r#type: String,
    pub url: String,
    pub variables: BTreeMap<String, Setting>,
    pub headers: Vec<Setting>,
}

/// An argument, a variable or a header.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Setting {
    pub r#type: String,
    pub name: String,
    pub value_hint: String,
    pub description: String,
    pub value: Option<String>,
    pub default: Option<String>,
    pub format: String,
    pub is_required: bool,
    pub is_secret: bool,
    pub choices: Vec<String>,
    pub variables: BTreeMap<String, Setting>,
}

/// A `server.json`, with whether its registry calls it deprecated. `None` for one that is deleted.
pub fn unwrap(item: &Value) -> Option<(&Value, bool)> {
    let status = &item["_meta"]["io.modelcontextprotocol.registry/official"];
    let is_current = status["status"] != "deleted" && status["isLatest"] != false;
    is_current.then(|| (item.get("server").unwrap_or(item), status["status"] == "deprecated"))
}
