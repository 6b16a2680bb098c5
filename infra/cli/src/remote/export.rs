//! `penstock export`

use anyhow::Result;
use clap::Args;
use serde_json::value::RawValue;

use super::{Connection, output};

#[derive(Args)]
pub(crate) struct Export {
    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,

    /// Changes nothing: an export is always JSON Lines
    #[arg(long = "json")]
    _json: bool,

    #[command(flatten)]
    connection: Connection,
}

impl Export {
    pub(super) async fn run(self) -> Result<()> {
        let client = self.connection.patient_client()?;
        let mut pages = client.documents::<Box<RawValue>>(&self.index)?;
        while let Some(page) = pages.next_page().await? {
            let lines = page.iter().flat_map(|document| [document.get(), "\n"]);
            output::raw(&lines.collect::<String>())?;
        }
        Ok(())
    }
}
