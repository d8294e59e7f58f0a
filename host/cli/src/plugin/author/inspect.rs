//! `mews plugin inspect`.

use std::process::ExitCode;

use anyhow::Result;
use mews_plugins::Component;
use serde_json::{Value, json};

use crate::client::Answer;
use crate::output::{Output, table};
use crate::plugin::operator::describe_manifest;

pub fn run(component: &Component, out: Output) -> Result<ExitCode> {
    let (manifest, sha256) = (component.manifest(), component.digest().to_string());
    out.show(&Answer::of(&json!({"sha256": sha256, "manifest": manifest})), || {
        Ok(format!("{}\n{}", describe_manifest(manifest, &manifest.name, &sha256), settings(&manifest.settings_schema)))
    })?;
    Ok(ExitCode::SUCCESS)
}

fn settings(schema: &Value) -> String {
    let Some(properties) = schema["properties"].as_object().filter(|properties| !properties.is_empty()) else {
        return "Its schema names no setting.".into();
    };
    let row = |(name, property): (&String, &Value)| {
        let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let types = property["type"].as_array().map_or(std::slice::from_ref(&property["type"]), Vec::as_slice);
        [
            name.clone(),
            types.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" or "),
            if required {
                "(required)".into()
            } else {
                property.get("default").map(Value::to_string).unwrap_or_default()
            },
            property["description"].as_str().unwrap_or_default().into(),
        ]
    };
    format!("\n{}", table(["SETTING", "TYPE", "DEFAULT", "DESCRIPTION"], properties.iter().map(row)))
}
