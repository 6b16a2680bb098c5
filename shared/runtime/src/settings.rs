//! Settings that the command line and both Lambda functions share. Each is a flag and a variable.

use std::{path::PathBuf, time::Duration};

use clap::{ArgAction, Args, value_parser};
use tracing::Level;

#[derive(Debug, Clone, Args)]
pub struct DatabaseSettings {
    /// The most connections that this process opens to PostgreSQL
    #[arg(long, env = "DATABASE_POOL_SIZE", default_value_t = 16, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    pub database_pool_size: u16,

    /// Whether requests that arrive together may share a lookup of their key, and a transaction
    #[arg(long, env = "DATABASE_SHARE_CALLS", default_value_t = true, value_name = "BOOL")]
    #[arg(action = ArgAction::Set)]
    pub database_share_calls: bool,

    /// A PEM file of certificate authorities to trust for PostgreSQL, beside the public ones
    #[arg(long, env = "DATABASE_CA_BUNDLE", value_name = "FILE")]
    pub database_ca_bundle: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, Args)]
pub struct TypesenseSettings {
    /// The cluster `default`: one Typesense node, or several separated by commas
    #[arg(long, env = "TYPESENSE_URL", value_delimiter = ',', value_name = "URL")]
    pub typesense_url: Vec<String>,

    /// A PEM file of certificate authorities to trust for Typesense, beside the public ones
    #[arg(long, env = "TYPESENSE_CA_BUNDLE", value_name = "FILE")]
    pub typesense_ca_bundle: Option<PathBuf>,
}

#[derive(Debug, Clone, Args)]
pub struct LogSettings {
    /// error, warn, info or debug
    #[arg(long, env = "PENSTOCK_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    pub log_level: Level,
}

/// Parses a positive number of seconds, fractions allowed, up to ten years.
pub fn seconds(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(seconds) if (0.001..=3.2e8).contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("expected a positive number of seconds".to_owned()),
    }
}
