//! The one declaration of a route, from which both the router and the OpenAPI document are built.
//!
//! A route's parameters and its answer are those in its handler's signature, which aide reads
//! through `OperationInput` and `OperationOutput`. A route holds only pointers to those functions,
//! so building the router generates no schema.

use std::sync::Arc;

use aide::{
    OperationInput, OperationOutput,
    generate::GenContext,
    openapi::{Operation, Response},
    operation::OperationHandler,
};
use axum::{
    handler::Handler,
    http::Method,
    routing::{MethodFilter, MethodRouter, on},
};
use penstock_wire::{Refusal, limits};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use crate::{admission::ticket::Demand, auth::permission::Permission, state::Api};

/// Adds the parameters of a handler's extractors to an operation.
pub(crate) type DescribeParameters = fn(&mut GenContext, &mut Operation);
/// Returns the responses of a handler's return type, each with its status.
type DescribeResponses = fn(&mut GenContext, &mut Operation) -> Vec<(Option<u16>, Response)>;

#[derive(Clone)]
pub(crate) struct Route {
    pub method: Method,
    pub path: String,
    pub permission: Permission,
    /// What Typesense calls this route in the rights of a key, if it has the route too.
    pub action: Option<String>,
    pub handler: MethodRouter<Arc<Api>>,
    pub input_check: InputCheck,
    pub demand: Demand,
    pub parameters: DescribeParameters,
    pub responses: DescribeResponses,
    pub body: Option<RequestBody>,
    /// Absent for a route that the OpenAPI document leaves out.
    pub name: Option<OperationName>,
    pub tag: &'static str,
    pub note: Option<&'static str>,
    pub errors: &'static [Refusal],
}

/// Which inputs that a route does not declare are refused before its handler runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InputCheck {
    /// Query parameters, a body and conditional headers are all refused. This is the default.
    Strict,
    /// The query is left to the handler, as when it holds search parameters.
    AnyQuery,
    /// Nothing is refused, for clients that may put any parameter in the query or the body.
    Off,
}

#[derive(Clone, Copy)]
pub(crate) struct OperationName {
    /// Generated clients name their methods after this, so it never changes.
    pub id: &'static str,
    pub summary: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) struct RequestBody {
    pub kind: BodyKind,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub example: fn() -> Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BodyKind {
    Required,
    Optional,
    /// The body is required, and its items may be sent as JSON Lines instead.
    JsonOrLines,
}

impl Route {
    pub fn new<T: 'static, I: OperationInput, O: OperationOutput>(
        method: Method,
        path: impl Into<String>,
        permission: Permission,
        handler: impl Handler<T, Arc<Api>> + OperationHandler<I, O>,
    ) -> Self {
        let filter = MethodFilter::try_from(method.clone()).expect("routes use standard methods");
        Self {
            method,
            path: path.into(),
            permission,
            action: None,
            handler: on(filter, handler),
            input_check: InputCheck::Strict,
            demand: Demand { is_search: false, body_bytes: limits::REQUEST_BYTES },
            parameters: I::operation_input,
            responses: O::inferred_responses,
            body: None,
            name: None,
            tag: "",
            note: None,
            errors: &[],
        }
    }

    /// Includes the route in the OpenAPI document.
    pub fn operation(self, id: &'static str, summary: &'static str) -> Self {
        Self { name: Some(OperationName { id, summary }), ..self }
    }

    /// Adds a longer description to the summary.
    pub fn note(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }

    /// Declares that the route takes a JSON body with the schema of `T`.
    pub fn body<T: JsonSchema>(self, kind: BodyKind, example: fn() -> Value) -> Self {
        self.body_with(kind, SchemaGenerator::subschema_for::<T>, example)
    }

    /// The same, for a schema that is no type's own.
    pub fn body_with(
        self,
        kind: BodyKind,
        schema: fn(&mut SchemaGenerator) -> Schema,
        example: fn() -> Value,
    ) -> Self {
        let route = Self { body: Some(RequestBody { kind, schema, example }), ..self };
        if kind == BodyKind::JsonOrLines { route.body_limit(limits::INFLATED_BYTES) } else { route }
    }

    /// Sets the size of the largest body, once inflated. The default suits one that is parsed into a
    /// tree, which takes many times the memory of its text. Batches of documents stay text.
    pub fn body_limit(self, body_bytes: usize) -> Self {
        Self { demand: Demand { body_bytes, ..self.demand }, ..self }
    }

    /// Declares that the route searches. It then waits behind no write, and outlives the database.
    pub fn searches(self) -> Self {
        Self { demand: Demand { is_search: true, ..self.demand }, ..self }
    }

    /// Declares the errors that its permission, path, body and `Idempotency-Key` do not imply.
    pub fn errors(self, errors: &'static [Refusal]) -> Self {
        Self { errors, ..self }
    }

    /// Lists the route under a heading of the OpenAPI document.
    pub fn tag(self, tag: &'static str) -> Self {
        Self { tag, ..self }
    }

    pub fn input_check(self, input_check: InputCheck) -> Self {
        Self { input_check, ..self }
    }
}
