//! The JSON Schema of the config file, for editors.

use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value, json};

use crate::{
    Config,
    document::{camel_case, snake_case},
};

pub fn json_schema() -> Value {
    let generator = SchemaSettings::draft07().with_transform(RecursiveTransform(loosen)).into_generator();
    let mut schema = generator.into_root_schema_for::<Config>().to_value();
    schema["title"] = "Mews".into();
    schema["properties"]["$schema"] = json!({ "type": "string" });
    schema["patternProperties"] = json!({ "^x-": { "description": "Ignored; a place for YAML anchors." } });
    let server = &mut schema["definitions"]["ServerConfig"]["properties"];
    server["transport"] = server["type"].clone();
    schema
}

/// Makes one part of the schema as lenient as the reader is.
fn loosen(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Descriptions state the defaults as people write them.
    schema.shift_remove("default");
    schema.shift_remove("format");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        let both = properties.iter().flat_map(|(key, value)| {
            let snake = snake_case(key);
            [(snake.clone(), value.clone()), (camel_case(&snake), value.clone())]
        });
        *properties = both.collect::<Map<_, _>>();
    }

    let variable = json!({ "type": "string", "pattern": "\\$\\{" });
    let kind = schema.get("type").map(|kind| kind.get(0).unwrap_or(kind));
    match kind.and_then(Value::as_str).map(str::to_owned).as_deref() {
        Some("string") if schema.contains_key("enum") => {
            schema.shift_remove("type");
            let choices = schema.shift_remove("enum");
            schema.insert("anyOf".into(), json!([{ "enum": choices }, variable]));
        }
        Some("string") => schema["type"] = json!(["string", "number", "boolean", "null"]),
        Some(kind @ ("boolean" | "integer")) => {
            schema["type"] = json!([kind, "string", "null"]);
            schema.insert("pattern".into(), variable["pattern"].clone());
        }
        Some(kind @ ("object" | "array")) => schema["type"] = json!([kind, "null"]),
        _ => {}
    }
}
