//! What the router's table does not say about a route.

use penstock_wire::Refusal;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use super::parameters;

pub(super) type Shape = fn(&mut SchemaGenerator) -> Schema;

#[derive(Default)]
pub(super) struct Operation {
    /// The method and the path.
    pub route: &'static str,
    /// Generated clients name their methods after it, so it never changes.
    pub id: &'static str,
    pub summary: &'static str,
    pub description: Option<&'static str>,
    pub parameters: Vec<Value>,
    pub body: Option<Body>,
    pub status: u16,
    pub answer: Option<Shape>,
    /// Beyond those that any route with its guard and body may give.
    pub refusals: Vec<Refusal>,
}

pub(super) struct Body {
    pub shape: Shape,
    pub example: Value,
    pub required: bool,
    pub json_lines: bool,
}

pub(super) fn op(route: &'static str, id: &'static str, summary: &'static str) -> Operation {
    Operation { route, id, summary, status: 204, ..Operation::default() }
}

impl Operation {
    pub fn note(self, description: &'static str) -> Self {
        Self { description: Some(description), ..self }
    }

    pub fn with(mut self, parameters: impl IntoIterator<Item = Value>) -> Self {
        self.parameters.extend(parameters);
        self
    }

    pub fn takes<T: JsonSchema>(self, example: Value) -> Self {
        let shape = SchemaGenerator::subschema_for::<T>;
        Self { body: Some(Body { shape, example, required: true, json_lines: false }), ..self }
    }

    pub fn or_nothing(self) -> Self {
        Self { body: self.body.map(|body| Body { required: false, ..body }), ..self }
    }

    pub fn or_json_lines(self) -> Self {
        Self { body: self.body.map(|body| Body { json_lines: true, ..body }), ..self }
    }

    pub fn gives<T: JsonSchema>(self, status: u16) -> Self {
        Self { status, answer: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub fn refuses(mut self, refusals: &[Refusal]) -> Self {
        self.refusals.extend(refusals);
        self
    }

    pub fn lists<T: JsonSchema>(self) -> Self {
        self.with(parameters::page()).gives::<T>(200)
    }

    pub fn idempotent(self) -> Self {
        self.with([parameters::idempotency_key()]).refuses(&[Refusal::IdempotencyConflict])
    }

    pub fn starts_a_job(self) -> Self {
        self.idempotent().gives::<penstock_wire::Accepted>(202)
    }

    pub fn writes(self) -> Self {
        let refusals = [Refusal::QuotaExceeded, Refusal::SyncClosed, Refusal::BacklogFull];
        self.starts_a_job().with(parameters::write()).refuses(&refusals)
    }
}
