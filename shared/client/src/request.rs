//! Builds requests, and retries each until it gets a final answer or the retry time is spent.

use std::{io::Write, time::Duration};

use flate2::{Compression, write::GzEncoder};
use penstock_wire::clip;
use reqwest::{
    Method, RequestBuilder,
    header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER},
};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::{Client, Error, Result};

const MIN_GZIP_BYTES: usize = 16 * 1024;

/// How the answers of a family of routes are read.
pub(crate) struct Reader<T> {
    pub success: fn(&[u8]) -> serde_json::Result<T>,
    /// Given the status, the body and `Retry-After`. `None` if the body is none of these routes' errors.
    pub refusal: fn(u16, &[u8], Option<Duration>) -> Option<Error>,
}

impl<T: DeserializeOwned> Reader<T> {
    fn native() -> Self {
        Self {
            success: |body| serde_json::from_slice(if body.is_empty() { b"null" } else { body }),
            refusal: |_, body, retry_after| {
                Some(Error::Refused { problem: serde_json::from_slice(body).ok()?, retry_after })
            },
        }
    }
}

impl Client {
    pub(crate) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        self.http.request(method, url)
    }

    /// Starts a request to an index, or to something under it.
    pub(crate) fn index_request(
        &self,
        method: Method,
        index: &str,
        rest: &[&str],
    ) -> Result<RequestBuilder> {
        if matches!(index, "" | "." | "..") {
            return Err(invalid_index(index, "in a URL, it would lead to another route"));
        }
        Ok(self.request(method, &[&["indexes", index], rest].concat()))
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.send_with_retries(request, Reader::native(), |_| ()).await
    }

    /// Sends a request that removes something. A retry that finds it gone is a success if an
    /// earlier try may have removed it.
    pub(crate) async fn send_removal(&self, request: RequestBuilder) -> Result<()> {
        let mut may_be_removed = false;
        let before_retry = |error: &Error| may_be_removed |= error.may_have_taken_effect();
        match self.send_with_retries::<IgnoredAny>(request, Reader::native(), before_retry).await {
            Err(error) if may_be_removed && error.code() == Some("not_found") => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// Sends a request, and calls `before_retry` with each error that leads to another try.
    pub(crate) async fn send_with_retries<T>(
        &self,
        request: RequestBuilder,
        reader: Reader<T>,
        mut before_retry: impl FnMut(&Error),
    ) -> Result<T> {
        let started = Instant::now();
        let mut backoff = Duration::from_millis(200);
        loop {
            let error = match self.attempt(clone_request(&request)?, &reader).await {
                Err(error) if error.is_transient() => error,
                answer => return answer,
            };
            let jittered = backoff.mul_f64(rand::random_range(0.5..=1.0));
            let pause = error.retry_after().unwrap_or_default().max(jittered);
            if started.elapsed().saturating_add(pause) > self.retry_time {
                return Err(error);
            }
            before_retry(&error);
            if let Some(hook) = &self.on_retry {
                hook(&error, pause);
            }
            sleep(pause).await;
            backoff = (backoff * 2).min(Duration::from_secs(10));
        }
    }

    async fn attempt<T>(&self, request: RequestBuilder, reader: &Reader<T>) -> Result<T> {
        let unreachable = |error: reqwest::Error| Error::Unreachable {
            url: self.base.as_str().trim_end_matches('/').to_owned(),
            source: error.without_url().into(),
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let retry_after = response.headers().get(RETRY_AFTER);
        let retry_after = retry_after.and_then(|value| value.to_str().ok()?.trim().parse().ok());
        let retry_after = retry_after.map(Duration::from_secs);
        let body = response.bytes().await.map_err(unreachable)?;

        let unexpected =
            |detail| Error::Unexpected { status: status.as_u16(), detail, retry_after };
        if status.is_success() {
            return (reader.success)(&body).map_err(|error| unexpected(error.to_string()));
        }
        Err((reader.refusal)(status.as_u16(), &body, retry_after)
            .unwrap_or_else(|| unexpected(clip(String::from_utf8_lossy(&body).trim(), 200))))
    }
}

pub(crate) fn clone_request(request: &RequestBuilder) -> Result<RequestBuilder> {
    request.try_clone().ok_or_else(|| Error::Invalid("the request is not valid JSON".to_owned()))
}

/// Adds an `Idempotency-Key`, so that the server applies the request once however often it is
/// tried.
pub(crate) fn idempotent(request: RequestBuilder) -> RequestBuilder {
    request.header("Idempotency-Key", Uuid::now_v7().to_string())
}

/// Sets a JSON body. A large one is compressed and typed as binary.
///
/// API Gateway passes a JSON type on as text. That would ruin gzip, and escaping can double text
/// and so take it past Lambda's limit. A binary type only grows by base64's third.
pub(crate) fn with_json_text(request: RequestBuilder, json: String) -> RequestBuilder {
    if json.len() < MIN_GZIP_BYTES {
        return request.header(CONTENT_TYPE, "application/json").body(json);
    }
    let request = request.header(CONTENT_TYPE, "application/octet-stream");
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    match encoder.write_all(json.as_bytes()).and_then(|()| encoder.finish()) {
        // Text that grows when compressed could pass the limit that it was cut to fit.
        Ok(compressed) if compressed.len() < json.len() => {
            request.header(CONTENT_ENCODING, "gzip").body(compressed)
        }
        _ => request.body(json),
    }
}

pub(crate) fn invalid_index(index: &str, reason: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{:?} cannot name an index: {reason}", clip(index, 80)))
}
