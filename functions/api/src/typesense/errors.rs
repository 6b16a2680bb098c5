//! Typesense's errors: their format, their statuses, and their words where it has the same error.

use penstock_domain::schema::Schema;
use penstock_store::ingest::ReceiptRecord;
use penstock_wire::{FailureCode, FieldType, Kind, Refusal, WriteError};
use serde::de::DeserializeOwned;

use crate::{http::body::parse_strictly, prelude::*};

/// Typesense's clients show an error's `message`, and only from plain `application/json`.
pub(super) const PROBLEM_WITH_MESSAGE: ErrorFormat = ErrorFormat(|problem| {
    let problem = retried(problem).with("message", message(problem));
    problem.response_with(problem.document())
});

pub(super) const MESSAGE: ErrorFormat = ErrorFormat(|problem| {
    let mut response = retried(problem).response_with(json!({"message": message(problem)}));
    match problem.refusal {
        Refusal::Forbidden => *response.status_mut() = StatusCode::UNAUTHORIZED,
        Refusal::ReindexRunning => *response.status_mut() = StatusCode::UNPROCESSABLE_ENTITY,
        _ => {}
    }
    response
});

/// Typesense's clients try again after a 503, which is how Typesense says that it is behind. None
/// does after a 429, which is left for a key's rate limit, as in Typesense.
fn retried(problem: &Problem) -> Problem {
    let mut problem = problem.clone();
    if let Refusal::TooBusy | Refusal::BacklogFull = problem.refusal {
        problem.refusal = Refusal::Unavailable;
    }
    problem
}

fn message(problem: &Problem) -> &str {
    match problem.detail == Problem::not_found("index").detail {
        true => "Collection not found",
        false => &problem.detail,
    }
}

/// Parses a body as a JSON object.
pub(super) fn parse<T: DeserializeOwned>(body: &Payload) -> Result<T> {
    check_syntax(body).and_then(|()| body.parse())
}

/// Parses the body of a rule, a preset or stop words, in which an unknown key is refused.
pub(super) fn parse_setting<T: DeserializeOwned>(body: &Payload) -> Result<T> {
    check_syntax(body).and_then(|()| parse_strictly(body))
}

fn check_syntax(body: &Payload) -> Result<()> {
    serde_json::from_slice::<serde::de::IgnoredAny>(&body.0)
        .map(drop)
        .map_err(|_| Problem::invalid("Bad JSON."))
}

pub(super) fn no_such_document(id: &str) -> Problem {
    Problem::new(Refusal::DocumentNotFound, format!("Could not find a document with id: {id}"))
}

/// Why a write was refused, if it was. One that has only failed in Typesense since has a result.
pub(super) fn of_receipt(receipt: &ReceiptRecord, schema: &Schema) -> Option<Problem> {
    let WriteError { code, field, message } =
        receipt.errors.first().filter(|_| receipt.result.is_none())?;
    let id = receipt.document.as_ref().map_or("", |id| id.as_str());
    let Some(field) = field else { return Some(Problem::invalid(message)) };
    Some(match (code, schema.field(field).map(|field| field.field_type)) {
        (FailureCode::DocumentNotFound, _) => no_such_document(id),
        (FailureCode::DocumentExists, _) => {
            Problem::new(Refusal::AlreadyExists, format!("A document with id {id} already exists."))
        }
        (FailureCode::MissingField, _) => Problem::invalid(format!(
            "Field `{field}` has been declared in the schema, but is not found in the document."
        )),
        (FailureCode::InvalidType, Some(FieldType { kind, list })) => {
            let article = match kind {
                _ if list => "an array of",
                Kind::Int32 | Kind::Int64 | Kind::Object => "an",
                _ => "a",
            };
            Problem::invalid(format!("Field `{field}` must be {article} {}.", kind.name()))
        }
        _ => Problem::invalid(format!("Field `{field}`: {message}.")),
    })
}
