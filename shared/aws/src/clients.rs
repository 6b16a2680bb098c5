//! SDK clients set up from Lambda's environment. `aws-config` would search files, SSO and instance
//! metadata too, none of which a function has, and would add STS to each bundle.

use std::{env, sync::LazyLock, time::Duration};

use aws_sdk_sqs::config::{
    Credentials, Region, SharedHttpClient, retry::RetryConfig, timeout::TimeoutConfig,
};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};

use crate::Error;

static HTTP: LazyLock<SharedHttpClient> = LazyLock::new(|| {
    aws_smithy_http_client::Builder::new()
        // Idle connections are dropped, since they can die unnoticed while Lambda is frozen.
        .pool_idle_timeout(Duration::from_secs(10))
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build_https()
});

/// Builds a client of one SDK. It is a macro because the SDKs' builders share no trait.
macro_rules! client {
    ($sdk:ident, $endpoint:literal) => {{
        // Well inside the 10 s that Lambda allows a function to start.
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(Duration::from_secs(2))
            .operation_timeout(Duration::from_secs(5));
        let mut config = $sdk::Config::builder()
            .region(Region::new(required("AWS_REGION")?))
            .credentials_provider(credentials()?)
            .http_client(HTTP.clone())
            .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(20)))
            .timeout_config(timeouts.build());
        config.set_endpoint_url(variable($endpoint).or_else(|| variable("AWS_ENDPOINT_URL")));
        Ok($sdk::Client::from_conf(config.build()))
    }};
}

pub(crate) fn sqs() -> Result<aws_sdk_sqs::Client, Error> {
    client!(aws_sdk_sqs, "AWS_ENDPOINT_URL_SQS")
}

pub(crate) fn secrets_manager() -> Result<aws_sdk_secretsmanager::Client, Error> {
    client!(aws_sdk_secretsmanager, "AWS_ENDPOINT_URL_SECRETS_MANAGER")
}

/// The credentials of the function's role. Lambda replaces an instance before they expire.
fn credentials() -> Result<Credentials, Error> {
    let (id, secret) = (required("AWS_ACCESS_KEY_ID")?, required("AWS_SECRET_ACCESS_KEY")?);
    Ok(Credentials::new(id, secret, variable("AWS_SESSION_TOKEN"), None, "Lambda"))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn required(name: &'static str) -> Result<String, Error> {
    variable(name).ok_or(Error::MissingSetting(name))
}
