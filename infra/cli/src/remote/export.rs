//! `penstock export`

use anyhow::Result;
use clap::Args;
use serde_json::value::RawValue;

use super::options::Options;
use crate::output;

#[derive(Args)]
pub(crate) struct Export {
    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,
}

impl Export {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let client = options.connection.long_running_client()?;
        let mut pages = client.documents::<Box<RawValue>>(&self.index)?;
        while let Some(page) = pages.next_page().await? {
            let lines = page.iter().flat_map(|document| [document.get(), "\n"]);
            output::raw(&lines.collect::<String>())?;
        }
        Ok(())
    }
}
