//! Keeps a reply within Lambda's limit, past which the caller would get the gateway's bare 500.

use axum::{
    body::to_bytes,
    http::header::CONTENT_LENGTH,
    response::{IntoResponse, Response},
};

use crate::{dialect::Dialect, problem::Problem};

/// Lambda's 6 MiB, less room for the headers and the JSON around the body.
const ESCAPED_BODY_BYTES: usize = 6 * 1024 * 1024 - 32 * 1024;

/// The response, or a refusal in its route's dialect if Lambda could not deliver it.
pub(super) async fn within_limit(response: Response) -> Response {
    let (mut parts, body) = response.into_parts();
    let body = to_bytes(body, ESCAPED_BODY_BYTES).await.ok();
    if let Some(body) = body.filter(|body| escaped_length(body) <= ESCAPED_BODY_BYTES) {
        return Response::from_parts(parts, body.into());
    }
    let request_id = parts.headers.get("x-request-id").and_then(|id| id.to_str().ok());
    tracing::warn!(request_id, "an answer was too large for Lambda");
    let problem = Problem::invalid(
        "the answer is over Lambda's limit of 6 MB: ask for fewer results or fields, or send a \
         smaller batch. Any writes in this request were accepted",
    );
    let dialect = parts.extensions.get().copied().unwrap_or(Dialect::Penstock);
    let (refusal, body) = dialect.reword(problem.into_response()).into_parts();
    // The other headers stay, since a browser may read nothing without those of CORS.
    parts.status = refusal.status;
    parts.headers.remove(CONTENT_LENGTH);
    parts.headers.extend(refusal.headers);
    Response::from_parts(parts, body)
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
