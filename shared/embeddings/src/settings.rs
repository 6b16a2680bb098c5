use std::{path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use penstock_runtime::settings::seconds;
use secrecy::SecretString;

#[derive(Debug, Clone, Args)]
pub struct EmbeddingsSettings {
    /// An OpenAI-compatible endpoint for fields with `embed`, such as https://api.openai.com/v1
    #[arg(long, env = "EMBEDDINGS_URL", hide_env_values = true, value_name = "URL")]
    pub embeddings_url: Option<String>,

    /// Its key, if it needs one
    #[arg(long, env = "EMBEDDINGS_API_KEY", hide_env_values = true, value_name = "KEY")]
    pub embeddings_api_key: Option<SecretString>,

    /// The models that tenants may name, separated by commas [default: any that the key opens]
    #[arg(long, env = "EMBEDDINGS_MODELS", value_delimiter = ',', value_name = "MODELS")]
    pub embeddings_models: Vec<String>,

    /// A PEM file of certificate authorities to trust for it, beside the public ones
    #[arg(long, env = "EMBEDDINGS_CA_BUNDLE", value_name = "FILE")]
    pub embeddings_ca_bundle: Option<PathBuf>,

    /// The most texts in one of the worker's calls to it
    #[arg(long, env = "EMBEDDINGS_BATCH_SIZE", default_value_t = 32, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=256))]
    pub embeddings_batch_size: u16,

    /// How long one call may take. The worker also stops at its import timeout
    #[arg(long, env = "EMBEDDINGS_TIMEOUT", default_value = "10", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub embeddings_timeout: Duration,
}
