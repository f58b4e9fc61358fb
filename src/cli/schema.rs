//! `ctl schema`: the language and the built-in types, or `ctl.yaml`, as a JSON Schema, for editors.

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{App, environment};
use crate::blueprint::shape::Shape;
use crate::blueprint::{Catalog, Declaration, Described, Function, Schema, grammar};
use crate::run::Result;

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

#[derive(Args)]
pub struct Arguments {
    /// The kind of file to describe
    #[arg(value_enum, default_value_t)]
    file: File,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum File {
    #[default]
    Blueprint,
    #[value(name = environment::FILE, alias = "environments")]
    Environments,
}

pub fn run(app: &App, arguments: &Arguments) -> Result<()> {
    if arguments.file == File::Environments {
        let mut schema = of_shape(&environment::SHAPE);
        (schema["$schema"], schema["title"]) = (json!(DRAFT), json!(environment::FILE));
        schema["definitions"] = json!({"value": {}});
        app.printer.unmasked(&format!("{schema:#}"));
        return Ok(());
    }
    let catalogs = super::types::catalogs(app)?;
    let all = |of: fn(&Catalog) -> &indexmap::IndexMap<String, Described>| -> Vec<(&String, &Described)> {
        catalogs.values().flat_map(of).collect()
    };
    let (nodes, relationships) = (all(|catalog| &catalog.node_types), all(|catalog| &catalog.relationships));
    let mut schema = of_shape(&grammar::BLUEPRINT);
    schema["$schema"] = json!(DRAFT);
    schema["title"] = json!("Cloudify blueprint");
    schema["properties"]["tosca_definitions_version"] = json!({"enum": crate::blueprint::VERSIONS});

    let template = &mut schema["properties"]["node_templates"]["additionalProperties"];
    template["properties"]["type"] = offering(&nodes);
    template["properties"]["relationships"]["items"]["properties"]["type"] = offering(&relationships);
    template["properties"]["depends_on"] = json!({"type": ["array", "null"], "items": {"type": "string"}});
    let properties_by_type = nodes.iter().map(|(name, found)| {
        json!({
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": {"properties": {"properties": of_properties(&found.properties)}},
        })
    });
    template["allOf"] = properties_by_type.collect();

    let mut functions: Value =
        Function::NAMES.iter().map(|name| (*name, json!({"description": usage(name)}))).collect();
    functions[crate::blueprint::names::GET_FILE] = json!({"description": "Takes PATH, once plugin:ctl is imported"});
    let data_types = all(|catalog| &catalog.data_types);
    let data_types = data_types.iter().map(|(name, found)| (name.as_str(), of_properties(&found.properties)));
    schema["definitions"] = data_types.chain([("value", json!({"properties": functions}))]).collect();
    app.printer.unmasked(&format!("{schema:#}"));
    Ok(())
}

fn usage(function: &str) -> Option<String> {
    Some(format!("Takes {}", Function::named(function)?.usage()))
}

/// Any text is valid, since blueprints declare types of their own.
fn offering(types: &[(&String, &Described)]) -> Value {
    let names: Vec<_> = types.iter().filter(|(_, found)| !found.is_alias).map(|(name, _)| name).collect();
    json!({"anyOf": [{"enum": names}, {"type": "string"}]})
}

/// Offers the names, but demands nothing: a function or a `<<` may stand anywhere.
fn of_properties(schema: &Schema) -> Value {
    let describe = |(name, declared): (&String, &Declaration)| {
        let data_type = declared.type_name.as_deref().filter(|name| name.contains('.'));
        let mut property = json!({"allOf": [{"$ref": format!("#/definitions/{}", data_type.unwrap_or("value"))}]});
        if let Some(description) = &declared.description {
            property["description"] = json!(description);
        }
        (name.clone(), property)
    };
    json!({"properties": schema.iter().map(describe).collect::<Value>()})
}

/// An empty value is an absent one, so null is valid throughout.
fn of_shape(shape: &Shape) -> Value {
    let of_type = |name: &str| json!({"type": [name, "null"]});
    let with = |mut schema: Value, key: &str, value: Value| {
        schema[key] = value;
        schema
    };
    match shape {
        Shape::Any => json!({"$ref": "#/definitions/value"}),
        Shape::Text => of_type("string"),
        Shape::Boolean => of_type("boolean"),
        Shape::Integer => of_type("integer"),
        Shape::Number => of_type("number"),
        Shape::Function => with(of_type("object"), "allOf", json!([of_shape(&Shape::Any)])),
        Shape::Mapping => with(of_type("object"), "additionalProperties", of_shape(&Shape::Any)),
        Shape::OneOf(words) => json!({"enum": words}),
        Shape::AtLeast(shape, least) => with(of_shape(shape), "minimum", json!(least)),
        Shape::ListOf(item) => with(of_type("array"), "items", of_shape(item)),
        Shape::MapOf(value) => with(of_type("object"), "additionalProperties", of_shape(value)),
        Shape::Either(shapes) => json!({"anyOf": shapes.iter().map(of_shape).collect::<Value>()}),
        Shape::Record(fields) => json!({
            "type": ["object", "null"],
            "properties": fields.iter().map(|field| (field.name, of_shape(field.shape))).collect::<Value>(),
            "required": fields.iter().filter(|field| field.is_required).map(|field| field.name).collect::<Value>(),
            "additionalProperties": false,
        }),
    }
}
