use clap::Args;
use secrecy::SecretString;
use url::Url;

#[derive(Debug, Clone, Args)]
pub struct ApiSettings {
    /// Where callers reach this API, for the links in its answers [default: each request's host]
    #[arg(long, env = "PENSTOCK_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<Url>,

    /// The bearer token that opens /metrics. Without one, that route does not exist
    #[arg(long, env = "PENSTOCK_METRICS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub metrics_token: Option<SecretString>,

    /// How many of one organization's writes may wait for the worker, unless its plan says otherwise
    #[arg(long, env = "PENSTOCK_BACKLOG_CAP", default_value_t = 5_000_000, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(i64).range(1..))]
    pub backlog_cap: i64,
}
