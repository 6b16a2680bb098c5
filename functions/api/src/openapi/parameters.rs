//! Helpers with which extractors describe their parameters.

use aide::{
    generate::{self, GenContext},
    openapi::{Operation, Parameter, ParameterSchemaOrContent},
    operation::{ParamLocation, add_parameters, parameters_from_schema},
};
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::Value;

/// Adds each field of `T` as a parameter. A field's doc comment becomes its description.
pub(crate) fn add_fields<T: JsonSchema>(
    context: &mut GenContext,
    operation: &mut Operation,
    location: ParamLocation,
) {
    let object = T::json_schema(&mut context.schema);
    add(context, operation, location, object);
}

/// Adds one parameter, which is optional unless it is in the path.
pub(crate) fn add_one(
    context: &mut GenContext,
    operation: &mut Operation,
    location: ParamLocation,
    name: &str,
    schema: Value,
) {
    let required = Vec::from_iter((location == ParamLocation::Path).then_some(name));
    let object = json_schema!({"properties": {name: schema}, "required": required});
    add(context, operation, location, object);
}

fn add(
    context: &mut GenContext,
    operation: &mut Operation,
    location: ParamLocation,
    object: Schema,
) {
    let mut parameters = parameters_from_schema(context, object, location);
    for parameter in &mut parameters {
        if let ParameterSchemaOrContent::Schema(schema) = &mut parameter.parameter_data_mut().format
        {
            simplify(&mut schema.json_schema);
        }
    }
    add_parameters(context, operation, parameters);
}

/// Removes from a field's schema what is not true of a parameter: the `null` of an `Option`, and
/// the width of a Rust number, unless a client needs all 64 bits. The description goes too, since
/// the parameter has it.
fn simplify(schema: &mut Schema) {
    let non_null = schema.get("anyOf").and_then(|choices| choices.get(0)).cloned();
    if let Some(Ok(non_null)) = non_null.map(Schema::try_from) {
        *schema = non_null;
    }
    if let Some(non_null) = schema.get("type").and_then(|types| types.get(0)).cloned() {
        schema.insert("type".to_owned(), non_null);
    }
    if schema.get("format").is_some_and(|format| format != "int64") {
        schema.remove("format");
    }
    schema.remove("description");
}

/// Returns the names of the query parameters that `describe` adds to an operation.
pub(crate) fn query_names(describe: fn(&mut GenContext, &mut Operation)) -> Vec<String> {
    let mut operation = Operation::default();
    generate::in_context(|context| describe(context, &mut operation));
    let parameters = operation.parameters.into_iter().filter_map(|parameter| parameter.into_item());
    let in_query = parameters.filter(|parameter| matches!(parameter, Parameter::Query { .. }));
    in_query.map(|parameter| parameter.parameter_data().name).collect()
}
