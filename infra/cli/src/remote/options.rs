//! The options that these commands share.

use std::{fmt::Display, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use penstock_client::Client;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use super::output;

#[derive(Args)]
pub(super) struct Options {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,

    #[command(flatten)]
    pub connection: Connection,
}

impl Options {
    pub(super) fn print(&self, json: impl Serialize, text: impl Display) -> Result<()> {
        if self.json { output::json(&json) } else { output::line(text) }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub(super) struct Connection {
    /// The API's address
    #[arg(long, global = true, env = "PENSTOCK_URL", default_value = "http://127.0.0.1:7878")]
    url: String,

    /// An API key. Prefer the variable: other users of the machine can see a flag
    #[arg(
        long,
        global = true,
        env = "PENSTOCK_API_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    api_key: Option<SecretString>,

    /// How long to retry a request through an outage or a rate limit [default: 120 in an import,
    /// export or replay, else 2]
    #[arg(long, global = true, env = "PENSTOCK_RETRY_SECONDS", value_name = "SECONDS")]
    retry_seconds: Option<u32>,
}

impl Connection {
    pub(super) fn has_key(&self) -> bool {
        self.api_key.as_ref().is_some_and(|key| !key.expose_secret().trim().is_empty())
    }

    /// For a question that someone is waiting on.
    pub(super) fn client(&self) -> Result<Client> {
        self.retrying_for(2)
    }

    /// For long work, which is worth carrying through a restart of the server.
    pub(super) fn patient_client(&self) -> Result<Client> {
        Ok(self.retrying_for(120)?.on_retry(|error, pause| {
            output::note(output::retrying(error, pause));
        }))
    }

    fn retrying_for(&self, default_seconds: u32) -> Result<Client> {
        let key = self.api_key.as_ref().map(|key| key.expose_secret());
        let key = key.filter(|key| !key.trim().is_empty()).context(
            "no API key: set PENSTOCK_API_KEY to one from `penstock dev` or `penstock org create`",
        )?;
        let seconds = self.retry_seconds.unwrap_or(default_seconds);
        Ok(Client::new(&self.url, key)?.with_retry_time(Duration::from_secs(seconds.into())))
    }
}
