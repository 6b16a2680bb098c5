//! `penstock history`

use anyhow::Result;
use chrono::SecondsFormat;
use clap::Args;
use penstock_client::{ChangeAction, DocumentChange, DocumentId};
use penstock_wire::clip;
use serde::Serialize;

use super::{listing, options::Options};
use crate::output;

const SHOWN_CHARACTERS: usize = 300;

#[derive(Args)]
pub(crate) struct History {
    /// The document's id
    id: DocumentId,

    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,

    /// How many changes to show, newest first. With --json, each has the whole document
    #[arg(long, default_value_t = 20)]
    limit: usize,
}

/// The output of `--json`. `json!` would round the documents' large numbers.
#[derive(Serialize)]
struct Listing {
    changes: Vec<DocumentChange>,
    more: bool,
}

impl History {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let pages = options.connection.client()?.history(&self.index, self.id.as_str())?;
        let (changes, more) = listing::first(pages, self.limit, |_| true).await?;
        if options.json {
            return output::json(&Listing { changes, more });
        }
        changes.iter().try_for_each(|change| show(change, ""))?;
        match (more, changes.is_empty()) {
            (true, _) => output::line("There are more: raise --limit to see them."),
            (false, true) => output::line("It was deleted before the index's history starts."),
            (false, false) => Ok(()),
        }
    }
}

/// Prints who made a change and when, and then what it changed, as a diff.
pub(super) fn show(change: &DocumentChange, indent: &str) -> Result<()> {
    let DocumentChange { at, action, job_id, job_kind, key_id, key_name, .. } = change;
    let author = match (key_name, key_id) {
        (Some(name), _) => format!(" by {name:?}"),
        (None, Some(id)) => format!(" by the revoked {id}"),
        (None, None) => String::new(),
    };
    let job = job_id.map(|id| format!(" in {id} ({})", job_kind.as_deref().unwrap_or("expired")));
    // In full, so that it can be given to `restore`.
    let at = at.to_rfc3339_opts(SecondsFormat::Micros, true);
    output::line(format_args!("{indent}{at}  {action}{author}{}", job.unwrap_or_default()))?;

    let line = |sign: char, text: &str| {
        output::line(format_args!("{indent}  {sign} {}", clip(text, SHOWN_CHARACTERS)))
    };
    if let Some(document) = change.document.as_ref().filter(|_| *action != ChangeAction::Updated) {
        line('+', document.get())?;
    }
    for field in &change.diff {
        for (sign, value) in [('-', &field.before), ('+', &field.after)] {
            value.iter().try_for_each(|value| line(sign, &format!("{}: {value}", field.field)))?;
        }
    }
    if change.diff_is_partial {
        line('…', "and more, which --json shows in the documents")
    } else {
        Ok(())
    }
}
