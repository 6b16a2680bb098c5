//! A JSON response whose type names its status and its schema, for the OpenAPI document.

use std::marker::PhantomData;

use aide::{OperationOutput, generate::GenContext, openapi};
use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, IntoResponseParts, Response},
};
use penstock_wire::limits;
use schemars::JsonSchema;
use serde::Serialize;

use super::problem::{Problem, Result};

/// A response with the status `STATUS` and a body that `T` describes. For a plain 200, a handler
/// returns axum's `Json`.
pub(crate) struct JsonResponse<T, const STATUS: u16 = 200>(Response, PhantomData<fn() -> T>);

pub(crate) type Created<T> = JsonResponse<T, 201>;

impl<T: Serialize, const STATUS: u16> JsonResponse<T, STATUS> {
    pub fn new(headers: impl IntoResponseParts, body: T) -> Self {
        let status = StatusCode::from_u16(STATUS).unwrap_or_default();
        Self((status, headers, Json(body)).into_response(), PhantomData)
    }
}

impl<T> JsonResponse<T> {
    /// An answer with another body than `T`, for a request that has turned out to be meant for another route.
    pub fn in_place_of_declared(body: impl Serialize) -> Self {
        Self(Json(body).into_response(), PhantomData)
    }

    /// Builds an answer that has no cursor and so cannot be cut short. If it is too large for
    /// Lambda, the caller gets an error with `advice` on how to ask for less.
    pub fn within_size_limit(json: String, advice: &str) -> Result<Self> {
        if json.len() > limits::SEARCH_BYTES {
            return Err(Problem::answer_too_large(advice));
        }
        Ok(Self(([(header::CONTENT_TYPE, "application/json")], json).into_response(), PhantomData))
    }
}

impl<T, const STATUS: u16> IntoResponse for JsonResponse<T, STATUS> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T: JsonSchema, const STATUS: u16> OperationOutput for JsonResponse<T, STATUS> {
    type Inner = T;

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut openapi::Operation,
    ) -> Vec<(Option<u16>, openapi::Response)> {
        let response = Json::<T>::operation_response(context, operation);
        response.map(|response| (Some(STATUS), response)).into_iter().collect()
    }
}
