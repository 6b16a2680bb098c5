//! Describes an operator's route for the OpenAPI document, from the schema of its task.

use aide::{generate::GenContext, openapi::Operation, operation::ParamLocation};
use penstock_operator::Task;
use penstock_store::tenancy::Plan;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use crate::openapi::parameters;

/// The task's fields that are not in the path.
pub(super) fn body(generator: &mut SchemaGenerator, task: &str, path: &str) -> Schema {
    let left_out = Vec::from_iter(path_parameters(path).chain(["task"]));
    without(variant(generator, task), &left_out)
}

pub(super) fn plan(generator: &mut SchemaGenerator) -> Schema {
    without(Plan::json_schema(generator).to_value(), &["name"])
}

pub(super) fn add_path_parameters(
    context: &mut GenContext,
    operation: &mut Operation,
    task: &str,
    path: &str,
) {
    for name in path_parameters(path) {
        let schema = variant(&mut context.schema, task)["properties"][name].take();
        parameters::add_one(context, operation, ParamLocation::Path, name, schema);
    }
}

fn variant(generator: &mut SchemaGenerator, task: &str) -> Value {
    let tasks = Task::json_schema(generator).to_value();
    let mut variants = tasks["oneOf"].as_array().into_iter().flatten();
    let found = variants.find(|variant| variant["properties"]["task"]["const"] == task);
    found.expect("each route names a task").clone()
}

fn path_parameters(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
}

fn without(mut object: Value, names: &[&str]) -> Schema {
    if let Some(properties) = object["properties"].as_object_mut() {
        properties.retain(|name, _| !names.contains(&name.as_str()));
    }
    if let Some(required) = object["required"].as_array_mut() {
        required.retain(|name| !names.iter().any(|left_out| name == left_out));
    }
    object.try_into().expect("a struct's schema is an object")
}
