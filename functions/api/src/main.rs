//! The API as a Lambda function, behind API Gateway's HTTP API.

use std::{process::ExitCode, sync::Arc};

use axum::http::Uri;
use lambda_http::{Error, Request, RequestExt, Service, service_fn};
use penstock_api::{Api, ApiSettings, router};
use penstock_aws::FunctionSettings;
use penstock_runtime::metrics::Metrics;
use penstock_store::Store;
use penstock_typesense::Typesense;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

#[derive(clap::Parser)]
struct Settings {
    #[command(flatten)]
    function: FunctionSettings,
    #[command(flatten)]
    api: ApiSettings,
}

// An instance serves one invocation at a time, and more threads would only cost memory.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    penstock_aws::exit(run().await)
}

async fn run() -> Result<(), Error> {
    let Settings { function, api } =
        penstock_aws::configure(|settings: &Settings| &settings.function)?;
    let metrics = Arc::new(Metrics::default());
    let router = router(Api {
        store: Store::new(function.database_url()?, &function.database).await?,
        typesense: Typesense::new(function.typesense_key()?, &function.typesense)?,
        embeddings: function.embeddings()?,
        wake: Arc::new(function.queue()?),
        metrics: metrics.clone(),
        settings: api,
    });
    lambda_http::run(service_fn(async |mut request: Request| {
        *request.uri_mut() = as_sent(&request)?;
        let id = request.lambda_context_ref().map(|context| context.request_id.parse());
        if let Some(id) = id.transpose()? {
            request.headers_mut().entry("x-request-id").or_insert(id);
        }
        let response = router.clone().call(request).await?;
        function.publish(&metrics, None);
        Ok::<_, Error>(response)
    }))
    .await
}

/// The gateway decodes a path, and `lambda_http` then tidies it as a browser would. That would turn
/// deleting the document `a#b` into deleting `a`, and deleting `../../x` into deleting an index.
fn as_sent(request: &Request) -> Result<Uri, Error> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'%')
        .remove(b':')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    let mut target = utf8_percent_encode(request.raw_http_path(), ESCAPED).to_string();
    if let Some(query) = request.uri().query() {
        target = format!("{target}?{query}");
    }
    let mut parts = request.uri().clone().into_parts();
    parts.path_and_query = Some(target.try_into()?);
    Ok(Uri::from_parts(parts)?)
}
