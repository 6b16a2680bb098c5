//! The options that the commands that talk to the API share.

use std::{fmt::Display, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use penstock_client::Client;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use crate::output;

pub(crate) struct Options {
    /// Whether to print JSON.
    pub json: bool,
    pub connection: Connection,
}

impl Options {
    pub(super) fn print(&self, json: impl Serialize, text: impl Display) -> Result<()> {
        if self.json { output::json(&json) } else { output::line(text) }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The API's address
    #[arg(long, global = true, env = "PENSTOCK_URL", default_value = "http://127.0.0.1:7878")]
    url: String,

    /// An API key. Prefer the variable: other users of the machine can see a flag
    #[arg(long, global = true, env = "PENSTOCK_API_KEY", value_name = "KEY")]
    #[arg(hide_env_values = true)]
    api_key: Option<SecretString>,

    /// How long to retry a request through an outage or a rate limit [default: 120 in long work
    /// such as an import, else 2]
    #[arg(long, global = true, env = "PENSTOCK_RETRY_SECONDS", value_name = "SECONDS")]
    retry_seconds: Option<u32>,
}

impl Connection {
    pub(super) fn key(&self) -> Option<&str> {
        self.api_key.as_ref().map(|key| key.expose_secret()).filter(|key| !key.trim().is_empty())
    }

    /// A client that gives up soon, for a question that someone is waiting on.
    pub(super) fn client(&self) -> Result<Client> {
        self.retrying_for(2)
    }

    /// A client that retries through a restart of the server, for work that takes long anyway.
    pub(super) fn long_running_client(&self) -> Result<Client> {
        Ok(self.retrying_for(120)?.on_retry(output::note_retry))
    }

    fn retrying_for(&self, default_seconds: u32) -> Result<Client> {
        let key = self.key().context(
            "no API key: set PENSTOCK_API_KEY to one from `penstock dev` or `penstock org create`",
        )?;
        let seconds = self.retry_seconds.unwrap_or(default_seconds);
        Ok(Client::new(&self.url, key)?.with_retry_time(Duration::from_secs(seconds.into())))
    }
}
