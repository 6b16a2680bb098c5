//! Reads a task from a request.

use aide::OperationInput;
use axum::{
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::Method,
};
use penstock_operator::Task;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::http::{
    body::Payload,
    problem::{Problem, Result},
};

/// The fields of a request's body, with the parameters of its path.
pub(super) struct TaskFields(Map<String, Value>);

impl OperationInput for TaskFields {}

impl<S: Send + Sync> FromRequest<S> for TaskFields {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let body = Payload::read(&parts, body).await?;
        // A caller who sends it would repeat a top-up or a sign-up in the belief that this is safe.
        if parts.headers.contains_key("idempotency-key") {
            return Err(Problem::invalid("Idempotency-Key: the operator's routes do not take one"));
        }
        let is_absent = matches!(body.0.trim_ascii(), b"" | b"null");
        if is_absent && parts.method == Method::PUT {
            return Err(Problem::invalid("this route needs a body: send {} to remove every limit"));
        }
        let mut fields = Self(if is_absent { Map::new() } else { body.parse()? });
        let path = RawPathParams::from_request_parts(&mut parts, state).await;
        for (name, value) in &path.map_err(|error| Problem::invalid(error.body_text()))? {
            fields.add(name, value)?;
        }
        Ok(fields)
    }
}

impl TaskFields {
    pub fn into_task(mut self, name: &str) -> Result<Task> {
        self.add("task", name)?;
        self.parse()
    }

    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        // PostgreSQL cannot store this character in text.
        if self.0.values().any(|value| value.as_str().is_some_and(|text| text.contains('\0'))) {
            return Err(Problem::invalid("a name or a note may not contain a NUL character"));
        }
        serde_json::from_value(Value::Object(self.0)).map_err(Problem::invalid)
    }

    /// Adds what the route says. The body may repeat that, and may not say otherwise.
    fn add(&mut self, name: &str, value: &str) -> Result<()> {
        match self.0.insert(name.to_owned(), value.into()) {
            Some(sent) if sent != value => {
                Err(Problem::invalid(format!("{name}: the path gives another")))
            }
            _ => Ok(()),
        }
    }
}
