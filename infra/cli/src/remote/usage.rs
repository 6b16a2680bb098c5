//! `penstock usage`

use anyhow::Result;
use clap::Args;
use penstock_client::{LedgerEntry, Meter};
use penstock_domain::plural::{count, number};
use serde_json::json;

use super::options::Options;
use crate::output;

#[derive(Args)]
pub(crate) struct Usage {
    /// List what went into and out of the wallet, newest first
    #[arg(long)]
    ledger: bool,
}

impl Usage {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let client = options.connection.client()?;
        match (self.ledger, options.json) {
            (true, true) => output::json(&json!({"entries": client.ledger().all().await?})),
            (true, false) => show_ledger(client.ledger().all().await?),
            (false, true) => output::json(&client.usage().await?),
            (false, false) => show(client.usage().await?),
        }
    }
}

fn show(usage: penstock_client::Usage) -> Result<()> {
    let row = |name: &str, Meter { used, limit }| {
        [name.to_owned(), number(used), limit.map_or("none".to_owned(), number)]
    };
    output::table([
        ["", "USED", "LIMIT"].map(String::from),
        row(&format!("Writes since {}", usage.month), usage.writes),
        row(&format!("Embeddings since {}", usage.month), usage.embeddings),
        row("Documents", usage.documents),
        row("Indexes", usage.indexes),
        row("Backlog", usage.backlog),
        row("Bytes of history", usage.history_bytes),
    ])?;
    output::line(format_args!(
        "Plan: {}. The wallet holds {}, and has paid for {} this month.",
        usage.plan.as_deref().unwrap_or("none"),
        count(usage.wallet, "write"),
        number(usage.overage),
    ))
}

fn show_ledger(entries: Vec<LedgerEntry>) -> Result<()> {
    let rows = entries.into_iter().map(|entry| {
        let cause = entry.note.or(entry.job_id.map(|job| job.to_string())).unwrap_or_default();
        [entry.created_at.to_string(), format!("{:+}", entry.amount), number(entry.balance), cause]
    });
    output::headed_table(["TIME", "WRITES", "BALANCE", "FOR"], rows)
}
