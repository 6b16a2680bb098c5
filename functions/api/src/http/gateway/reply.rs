//! Keeps a reply within Lambda's limit, past which the caller would get the gateway's bare 500.

use axum::{body::to_bytes, response::Response};

use crate::http::{
    problem::{ErrorFormat, Problem},
    request_log::REQUEST_ID,
};

/// Lambda's 6 MiB, less room for the headers and the JSON around the body.
const MAX_ESCAPED_BODY_BYTES: usize = 6 * 1024 * 1024 - 32 * 1024;

/// Returns the response, or an error in its dialect's format if Lambda could not deliver it.
pub(super) async fn within_limit(response: Response) -> Response {
    let (parts, body) = response.into_parts();
    let body = to_bytes(body, MAX_ESCAPED_BODY_BYTES).await.ok();
    if let Some(body) = body.filter(|body| escaped_length(body) <= MAX_ESCAPED_BODY_BYTES) {
        return Response::from_parts(parts, body.into());
    }
    let request_id = parts.headers.get(REQUEST_ID).and_then(|id| id.to_str().ok());
    tracing::warn!(request_id, "an answer was too large for Lambda");
    let problem = Problem::invalid(
        "the answer is over Lambda's limit of 6 MB: ask for fewer results or fields, or send a \
         smaller batch. Any writes in this request were accepted",
    );
    let format = parts.extensions.get().copied().unwrap_or(ErrorFormat::PROBLEM_DOCUMENT);
    format.replace(parts, &problem)
}

/// The length of text as a JSON string, which is how a reply carries its body.
fn escaped_length(text: &[u8]) -> usize {
    let length = |byte: &u8| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
        0..0x20 => 6,
        _ => 1,
    };
    text.iter().map(length).sum()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::escaped_length;

    #[test]
    fn the_escaped_length_is_that_of_the_json_string() {
        for text in ('\0'..='\u{2030}').map(String::from) {
            let quoted = json!(text).to_string();
            assert_eq!(escaped_length(text.as_bytes()), quoted.len() - 2, "{quoted}");
        }
    }
}
