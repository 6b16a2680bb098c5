//! Joins the router's table, the operations and the wire types into one OpenAPI document.

use std::collections::{BTreeMap, BTreeSet};

use penstock_wire::{self as wire, Refusal};
use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value, json};

use super::{
    operation::{Body, Operation},
    operations, parameters,
};
use crate::{
    auth::Guard,
    dialect::{Dialect, TYPESENSE_KEY},
    routes::{self, Route},
};

/// What is not a JSON API of Penstock's own design.
const LEFT_OUT: [&str; 4] = ["/metrics", "/openapi.json", "/console", "/api/v1"];

const INTRODUCTION: &str = "\
    The write path in front of Typesense. A write is stored in PostgreSQL and answered with a 202, \
    and its receipt says when it is searchable.\n\n\
    Any body may be sent with `Content-Encoding: gzip`. Errors are RFC 9457 problem documents with \
    a stable `code`. Later releases may add fields and codes.";

/// The content of docs/openapi.json. Panics unless the routes and the operations match.
#[doc(hidden)]
pub fn openapi() -> Value {
    let mut routes = routes::table();
    routes.retain(|route| !LEFT_OUT.iter().any(|prefix| route.path.starts_with(prefix)));
    let (mut components, mut paths, mut tags) = (Components::new(), json!({}), Vec::new());
    for (tag, operations) in operations::tagged() {
        tags.push(json!({"name": tag}));
        for operation in operations {
            let place = routes.iter().position(|route| name(route) == operation.route);
            let route = routes.remove(place.unwrap_or_else(|| panic!("no {}", operation.route)));
            assert_same_inputs(&route, &operation);
            paths[&route.path][route.method.as_str().to_lowercase()] =
                components.describe(&route, tag, &operation);
        }
    }
    let missing: Vec<_> = routes.iter().map(name).collect();
    assert!(missing.is_empty(), "openapi/operations.rs lacks {missing:?}");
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
            "securitySchemes": {
                "key": {"type": "http", "scheme": "bearer"},
                "typesenseKey": {"type": "apiKey", "in": "header", "name": TYPESENSE_KEY},
            },
            "responses": components.refusals,
            "schemas": components.schemas(),
        },
    })
}

/// A route has to accept exactly the query parameters and the body that are described.
fn assert_same_inputs(route: &Route, operation: &Operation) {
    assert_eq!(route.inputs.body, operation.body.is_some(), "the body of {}", operation.route);
    let Some(accepted) = route.inputs.query else { return };
    let in_query = operation.parameters.iter().filter(|parameter| parameter["in"] == "query");
    let described: BTreeSet<_> = in_query.filter_map(|p| p["name"].as_str()).collect();
    let accepted = BTreeSet::from_iter(accepted.iter().copied());
    assert_eq!(accepted, described, "the query parameters of {}", operation.route);
}

fn name(route: &Route) -> String {
    format!("{} {}", route.method, route.path)
}

/// Two generators, since an `Option` may be left out of a request but is always in an answer.
struct Components {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
    refusals: BTreeMap<String, Value>,
}

impl Components {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into())
            .with_transform(RecursiveTransform(plain_enum));
        Self {
            requests: settings.clone().into(),
            answers: settings.for_serialize().into(),
            refusals: BTreeMap::new(),
        }
    }

    /// A type that goes both ways keeps its looser form, which is the request's.
    fn schemas(&mut self) -> BTreeMap<String, Value> {
        let answers = self.answers.take_definitions(true);
        answers.into_iter().chain(self.requests.take_definitions(true)).collect()
    }

    fn describe(&mut self, route: &Route, tag: &str, operation: &Operation) -> Value {
        let notes = operation.description.map(str::to_owned).into_iter();
        let notes: Vec<_> = notes.chain(route.guard.map(access)).collect();
        let parameters = [parameters::in_path(&route.path), operation.parameters.clone()].concat();
        let mut described = json!({
            "operationId": operation.id,
            "summary": operation.summary,
            "description": notes.join(" "),
            "tags": [tag],
            "security": match route.guard.map(|guard| guard.dialect) {
                None => json!([]),
                Some(Dialect::Typesense) => json!([{"typesenseKey": []}, {"key": []}]),
                Some(_) => json!([{"key": []}]),
            },
            "parameters": parameters,
        });
        if let Some(body) = &operation.body {
            described["requestBody"] = self.request(body);
        }
        described["responses"] = self.responses(route, operation).into();
        described
    }

    fn request(&mut self, body: &Body) -> Value {
        let schema = (body.shape)(&mut self.requests);
        let mut content = json!({"application/json": {"schema": schema, "example": body.example}});
        if body.json_lines {
            let lines = json!({"type": "string", "description": "One item on each line."});
            content["application/x-ndjson"] = json!({"schema": lines});
        }
        json!({"required": body.required, "content": content})
    }

    fn responses(&mut self, route: &Route, operation: &Operation) -> Map<String, Value> {
        let mut success = json!({"description": match operation.status {
            201 => "Created.",
            202 => "Stored durably. `Location` is the job to wait for.",
            _ => "Done.",
        }});
        if let Some(shape) = operation.answer {
            success["content"] = json!({"application/json": {"schema": shape(&mut self.answers)}});
        }
        let mut responses = Map::from_iter([(operation.status.to_string(), success)]);

        let dialect = route.guard.map_or(Dialect::Penstock, |guard| guard.dialect);
        for (status, codes) in refusals(route, operation) {
            responses.insert(status.to_string(), self.refusal(dialect, status, &codes));
        }
        responses
    }

    fn refusal(&mut self, dialect: Dialect, status: u16, codes: &[&str]) -> Value {
        let (prefix, media_type) = match dialect {
            Dialect::Typesense => ("typesense_", "application/json"),
            _ => ("", "application/problem+json"),
        };
        let mut response = json!({
            "description": format!("`{}`", codes.join("` or `")),
            "content": {media_type: {"schema": self.answers.subschema_for::<wire::Problem>()}},
        });
        if matches!(status, 429 | 503) {
            let seconds = json!({"required": true, "schema": {"type": "integer"}});
            response["headers"] = json!({"Retry-After": seconds});
        }
        let name = format!("{prefix}{}", codes.join("_or_"));
        let reference = json!({"$ref": format!("#/components/responses/{name}")});
        self.refusals.insert(name, response);
        reference
    }
}

fn access(guard: Guard) -> String {
    let unbound = if guard.unbound { ", on a key that is not bound to an index" } else { "" };
    format!("Needs the `{}` scope{unbound}.", guard.scope.name())
}

/// The codes of each status.
fn refusals(route: &Route, operation: &Operation) -> BTreeMap<u16, Vec<&'static str>> {
    use Refusal::*;
    let mut refusals = Vec::new();
    if route.guard.is_some() {
        refusals.extend([InvalidRequest, Unauthorized, Forbidden, RateLimited, Unavailable]);
    }
    refusals.extend(route.path.contains('{').then_some(NotFound));
    refusals.extend(operation.body.is_some().then_some(PayloadTooLarge));
    let mut codes = BTreeMap::<_, Vec<_>>::new();
    for (status, code) in refusals.iter().chain(&operation.refusals).map(|r| (r.status(), r.code()))
    {
        codes.entry(status).or_default().push(code);
    }
    codes
}

/// A comment on one variant turns an enum into a `oneOf`, which client generators handle badly.
fn plain_enum(schema: &mut Schema) {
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
