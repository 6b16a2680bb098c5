//! The API as a Lambda function, behind API Gateway's HTTP API.

use std::{process::ExitCode, sync::Arc};

use lambda_http::{Error, LambdaEvent, lambda_runtime, service_fn};
use penstock_api::{Api, ApiSettings, Event, handle_event, router};
use penstock_aws::FunctionSettings;
use penstock_clusters::Clients;
use penstock_runtime::metrics::Metrics;
use penstock_store::Store;
use penstock_typesense::Typesense;
use penstock_webhooks::WebhookSettings;

#[derive(clap::Parser)]
struct Settings {
    #[command(flatten)]
    function: FunctionSettings,
    #[command(flatten)]
    api: ApiSettings,
    #[command(flatten)]
    webhooks: WebhookSettings,
    /// The secret that holds the operator's key, in place of PENSTOCK_OPERATOR_KEY
    #[arg(long, env = "PENSTOCK_OPERATOR_SECRET_ID")]
    operator_secret_id: Option<String>,
}

// An instance serves one invocation at a time, and more threads would only cost memory.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    penstock_aws::exit_code(run().await)
}

async fn run() -> Result<(), Error> {
    let Settings { function, api, webhooks, operator_secret_id } =
        penstock_aws::configure(|settings: &Settings| &settings.function)?;
    let metrics = Arc::new(Metrics::default());
    let mut api = Api::new(
        Store::new(function.database_url()?, &function.database).await?,
        Clients::new(Typesense::new(function.typesense_key()?, &function.typesense)?),
        function.embeddings()?,
        Arc::new(function.queue()?),
        metrics.clone(),
        api,
    )
    .with_webhook_guard(webhooks.webhook_allow);
    if let Some(id) = operator_secret_id {
        api = api.with_operator_key(penstock_aws::stored_key(&id)?);
    }
    let router = router(Arc::new(api));
    lambda_runtime::run(service_fn(async |event: LambdaEvent<Event>| {
        let reply = handle_event(router.clone(), event.payload, event.context).await;
        function.publish_metrics(&metrics, None);
        Ok::<_, Error>(reply)
    }))
    .await
}
