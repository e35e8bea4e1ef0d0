//! Tells the model about tools, from the types that their calls are read into.
//!
//! The extension registers the tools without loading the addon, from JSON files that a test keeps
//! equal to these descriptions.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// One description for each variant of `Tools`, an enum with the tag `name` and the content
/// `arguments`. A variant's title is its label, and its `approval` says what it may do.
pub(super) fn describe<Tools: JsonSchema>() -> Vec<Value> {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings
        .with_transform(RecursiveTransform(simplify))
        .into_generator();
    let schema = generator.into_root_schema_for::<Tools>().to_value();

    let describe = |tool: &Value| {
        let name = &tool["properties"]["name"];
        let arguments = &tool["properties"]["arguments"];
        json!({
            "name": name["const"],
            "label": tool["title"],
            "description": tool["description"],
            "approval": tool["approval"],
            "parameters": {
                "type": "object",
                "properties": arguments.get("properties").unwrap_or(&json!({})),
                "required": arguments.get("required").unwrap_or(&json!([])),
                "additionalProperties": false,
            },
        })
    };
    schema["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
        .map(describe)
        .collect()
}

/// Keeps to the part of JSON Schema that every provider of models takes.
fn simplify(schema: &mut Schema) {
    let Some(keys) = schema.as_object_mut() else {
        return;
    };
    keys.retain(|key, _| key != "default" && key != "format");

    // An optional argument is left out, and is never null.
    if let Some(Value::Array(types)) = keys.get("type") {
        keys["type"] = types[0].clone();
    }
    let choices = keys.get("oneOf").and_then(Value::as_array);
    let names: Option<Vec<_>> = choices.and_then(|all| {
        all.iter()
            .map(|choice| choice.get("const").cloned())
            .collect()
    });
    if let Some(names) = names {
        keys.shift_remove("oneOf");
        keys.extend([
            ("type".to_owned(), json!("string")),
            ("enum".to_owned(), json!(names)),
        ]);
    }
    if keys.contains_key("properties") {
        keys.insert("additionalProperties".to_owned(), json!(false));
    }
    if let Some(Value::String(description)) = keys.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
