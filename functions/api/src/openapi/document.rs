//! Generates the OpenAPI document from the dialects' routes.

use std::{collections::BTreeMap, mem};

use aide::{
    generate::{self, GenContext},
    openapi::Operation,
    operation::ParamLocation,
};
use penstock_wire::{Problem, Refusal};
use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value, json};

use super::parameters;
use crate::{
    auth::permission::Permission,
    routing::{
        dialect::{Dialect, DialectDescription},
        route::{BodyKind, OperationName, RequestBody, Route},
    },
};

const INTRODUCTION: &str = "\
    The write path in front of Typesense. A write is stored in PostgreSQL and answered with a 202, \
    and its receipt says when it is searchable.\n\n\
    Any body may be sent with `Content-Encoding: gzip`. Errors are RFC 9457 problem documents with \
    a stable `code`. Later releases may add fields and codes.";

pub(crate) fn generate(dialects: &[&dyn Dialect]) -> Value {
    let (mut components, mut paths, mut tags) = (Components::new(), json!({}), Vec::new());
    let mut security_schemes = Map::new();
    for dialect in dialects {
        let description = dialect.description();
        security_schemes.extend(description.security_schemes.clone());
        for route in dialect.routes() {
            let Some(name) = route.name else { continue };
            let tag = json!({"name": route.tag});
            tags.extend((!tags.contains(&tag)).then_some(tag));
            paths[&route.path][route.method.as_str().to_lowercase()] =
                generate::in_context(|cx| components.operation(cx, &description, &route, name));
        }
    }
    // A type that is in both a request and an answer keeps its looser form, which is the request's.
    let schemas = [components.answer_schemas, components.request_schemas].into_iter();
    let schemas: BTreeMap<_, _> =
        schemas.flat_map(|mut found| found.take_definitions(true)).collect();
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Penstock",
            "version": env!("CARGO_PKG_VERSION"),
            "description": INTRODUCTION,
            "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
        },
        "servers": [{"url": "/"}],
        "tags": tags,
        "paths": paths,
        "components": {
            "securitySchemes": security_schemes,
            "responses": components.error_responses,
            "schemas": schemas,
        },
    })
}

/// The definitions that operations refer to. Requests and answers have a generator each, because an
/// `Option` may be left out of a request but is always present in an answer.
struct Components {
    request_schemas: SchemaGenerator,
    answer_schemas: SchemaGenerator,
    error_responses: BTreeMap<String, Value>,
}

impl Components {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into())
            .with_transform(RecursiveTransform(flatten_enum));
        Self {
            request_schemas: settings.clone().into(),
            answer_schemas: settings.for_serialize().into(),
            error_responses: BTreeMap::new(),
        }
    }

    /// Describes one route. Each generator is swapped into aide's context for its part.
    fn operation(
        &mut self,
        context: &mut GenContext,
        dialect: &DialectDescription,
        route: &Route,
        name: OperationName,
    ) -> Value {
        let notes =
            route.note.map(str::to_owned).into_iter().chain(permission_note(route.permission));
        let mut operation = Operation {
            operation_id: Some(name.id.to_owned()),
            summary: Some(name.summary.to_owned()),
            description: notes.reduce(|first, second| format!("{first} {second}")),
            tags: vec![route.tag.to_owned()],
            ..Operation::default()
        };
        mem::swap(&mut context.schema, &mut self.request_schemas);
        if route.path.contains("{index}") {
            let schema = json!({
                "description": "A slug or an id.",
                "type": "string", "pattern": "^[a-z0-9][a-z0-9_-]{0,63}$", "examples": ["sample"],
            });
            parameters::add_one(context, &mut operation, ParamLocation::Path, "index", schema);
        }
        (route.parameters)(context, &mut operation);
        mem::swap(&mut context.schema, &mut self.request_schemas);

        mem::swap(&mut context.schema, &mut self.answer_schemas);
        let successes = (route.responses)(context, &mut operation);
        mem::swap(&mut context.schema, &mut self.answer_schemas);

        let mut described = json!(operation);
        let schemes =
            dialect.security_schemes.keys().filter(|_| route.permission != Permission::Public);
        described["security"] = schemes.map(|scheme| json!({scheme: []})).collect();
        if let Some(body) = route.body {
            described["requestBody"] = self.request_body(body);
        }
        for (status, mut response) in successes {
            response.description = success_description(status).to_owned();
            described["responses"][status.unwrap_or(200).to_string()] = json!(response);
        }
        for (status, codes) in error_codes(route, &operation) {
            described["responses"][status.to_string()] =
                self.error_response(dialect, status, &codes);
        }
        described
    }

    fn request_body(&mut self, body: RequestBody) -> Value {
        let (schema, example) = ((body.schema)(&mut self.request_schemas), (body.example)());
        let mut content = json!({"application/json": {"schema": schema, "example": example}});
        if body.kind == BodyKind::JsonOrLines {
            let lines = json!({"type": "string", "description": "One item on each line."});
            content["application/x-ndjson"] = json!({"schema": lines});
        }
        json!({"required": body.kind != BodyKind::Optional, "content": content})
    }

    /// Defines the response for these codes of one status, and returns a reference to it.
    fn error_response(
        &mut self,
        dialect: &DialectDescription,
        status: u16,
        codes: &[&str],
    ) -> Value {
        let schema = self.answer_schemas.subschema_for::<Problem>();
        let mut response = json!({
            "description": format!("`{}`", codes.join("` or `")),
            "content": {dialect.error_media_type: {"schema": schema}},
        });
        if matches!(status, 429 | 503) {
            let seconds = json!({"required": true, "schema": {"type": "integer"}});
            response["headers"] = json!({"Retry-After": seconds});
        }
        let name = format!("{}{}", dialect.error_name_prefix, codes.join("_or_"));
        let reference = json!({"$ref": format!("#/components/responses/{name}")});
        self.error_responses.insert(name, response);
        reference
    }
}

fn permission_note(permission: Permission) -> Option<String> {
    let binding = match permission {
        Permission::Operator => {
            return Some("Needs `PENSTOCK_OPERATOR_KEY`, and is absent without it.".to_owned());
        }
        Permission::UnboundAdmin => ", on a key that is not bound to an index",
        _ => "",
    };
    Some(format!("Needs the `{}` scope{binding}.", permission.scope()?.name()))
}

fn success_description(status: Option<u16>) -> &'static str {
    match status {
        Some(201) => "Created.",
        Some(202) => "Stored durably. `Location` is the job to wait for.",
        _ => "Done.",
    }
}

/// Returns the error codes that a route may answer with, by status.
fn error_codes(route: &Route, operation: &Operation) -> BTreeMap<u16, Vec<&'static str>> {
    use Refusal::*;
    let mut parameters = operation.parameters.iter().filter_map(|parameter| parameter.as_item());
    let is_idempotent = parameters.any(|p| p.parameter_data_ref().name == "Idempotency-Key");
    let mut implied = Vec::new();
    if route.permission == Permission::Operator {
        implied.extend([InvalidRequest, Unauthorized, NotFound, Conflict, Unavailable]);
    } else if route.permission != Permission::Public {
        implied.extend([
            InvalidRequest,
            Unauthorized,
            Forbidden,
            RateLimited,
            TooBusy,
            Unavailable,
        ]);
    }
    implied.extend(route.demand.is_search.then_some(SearchTimedOut));
    implied.extend((route.path.contains('{') && !implied.contains(&NotFound)).then_some(NotFound));
    implied.extend(route.body.map(|_| PayloadTooLarge));
    implied.extend(is_idempotent.then_some(IdempotencyConflict));
    let mut codes = BTreeMap::<_, Vec<_>>::new();
    for refusal in implied.iter().chain(route.errors) {
        codes.entry(refusal.status()).or_default().push(refusal.code());
    }
    codes
}

/// Rewrites a `oneOf` of constants as a plain `enum`. A doc comment on one variant makes schemars
/// write the former, which client generators handle badly.
fn flatten_enum(schema: &mut Schema) {
    let Some(Value::Array(choices)) = schema.get("oneOf") else { return };
    let names = choices.iter().map(|choice| match (choice.get("const"), choice.get("enum")) {
        (Some(name), _) => Some(vec![name.clone()]),
        (_, names) => names?.as_array().cloned(),
    });
    let Some(names) = names.collect::<Option<Vec<_>>>() else { return };
    schema.remove("oneOf");
    schema.insert("type".to_owned(), "string".into());
    schema.insert("enum".to_owned(), names.concat().into());
}
