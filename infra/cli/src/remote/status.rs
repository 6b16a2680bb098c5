//! `penstock status`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use penstock_client::{Connector, Index};
use penstock_domain::plural::number;
use serde_json::json;

use super::options::Options;
use crate::output::{self, success_if};

#[derive(Args)]
pub(crate) struct Status {
    /// Only this index
    #[arg(long, short, value_name = "SLUG")]
    index: Option<String>,

    /// Exit with 1 if a write has waited longer than --max-lag, a connector is silent, an audit is held
    /// or a server reaches the wrong Typesense
    #[arg(long)]
    check: bool,

    /// How long a write may wait to become searchable
    #[arg(long, env = "PENSTOCK_MAX_LAG", default_value_t = 300, value_name = "SECONDS")]
    max_lag: u32,
}

impl Status {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        let client = options.connection.client()?;
        let indexes = match &self.index {
            Some(index) => vec![client.index(index).await?],
            None => client.indexes().await?,
        };
        let behind = indexes.iter().filter(|index| index.lag_seconds > self.max_lag.into());
        let behind: Vec<_> = behind.map(|index| &index.slug).collect();
        let silent = indexes.iter().flat_map(|index| &index.connectors).any(|c| c.silent);
        let held = indexes.iter().any(|index| index.audit_held);
        let mismatched = indexes.iter().any(|index| index.cluster_error.is_some());
        let (ok, limit) = (behind.is_empty() && !silent && !held && !mismatched, self.max_lag);
        if options.json {
            output::json(
                &json!({"ok": ok, "maxLagSeconds": limit, "behind": behind, "indexes": indexes}),
            )?;
        } else {
            show(&indexes)?;
            for slug in &behind {
                output::line(format_args!("{slug} is more than {} s behind", self.max_lag))?;
            }
        }
        Ok(success_if(!self.check || ok))
    }
}

pub(super) fn show(indexes: &[Index]) -> Result<()> {
    if indexes.is_empty() {
        return output::line("No indexes yet. `penstock import FILE --index SLUG` makes one.");
    }
    let rows = indexes.iter().map(|index| {
        [
            label(index),
            number(index.documents),
            number(index.backlog),
            format!("{:.0} s", index.lag_seconds),
            number(index.failures),
        ]
    });
    output::headed_table(["INDEX", "DOCUMENTS", "BACKLOG", "LAG", "FAILURES"], rows)?;
    for index in indexes {
        if let Some(error) = &index.cluster_error {
            output::line(format_args!("{}: {error}", index.slug))?;
        }
        if index.paused {
            output::line(format_args!(
                "{}: paused by the operator, so its writes wait",
                index.slug
            ))?;
        }
        if index.asleep {
            output::line(format_args!("{}: asleep until its next search", index.slug))?;
        }
        if let Some(error) =
            index.last_error.as_ref().filter(|_| index.last_error != index.cluster_error)
        {
            output::line(format_args!("{}: the worker's last try failed: {error}", index.slug))?;
        }
        if !index.available {
            output::line(format_args!("{}: lost by Typesense, and being rebuilt", index.slug))?;
        }
        if index.audit_held {
            let reason = "since Typesense holds many documents that are not stored";
            output::line(format_args!("{}: its audit is held, {reason}", index.slug))?;
        }
        if let Some(job) = index.reindex_job_id {
            output::line(format_args!("{}: the reindex {job} is under way", index.slug))?;
        }
        for warning in &index.warnings {
            output::line(format_args!("{}: {warning}", index.slug))?;
        }
        for connector in &index.connectors {
            output::line(format_args!("{}: {}", index.slug, describe(connector)))?;
        }
    }
    Ok(())
}

/// An index's slug, after its name on Typesense's routes if that is another.
fn label(Index { slug, name, .. }: &Index) -> String {
    match name.is_empty() || name == slug.as_str() {
        true => slug.to_string(),
        false => format!("{name} ({slug})"),
    }
}

fn describe(connector: &Connector) -> String {
    let [heartbeat, sync] = [connector.last_heartbeat_at, connector.last_sync_at]
        .map(|time| time.map_or("never".to_owned(), |time| time.format("%F %T UTC").to_string()));
    let silent = if connector.silent { " is silent" } else { "" };
    format!("connector {}{silent}; last heartbeat {heartbeat}, last sync {sync}", connector.name)
}
