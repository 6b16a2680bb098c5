//! Tells from an index's jobs whether it is a copy that nothing else has written to.
//!
//! Before a run writes to an index it leaves a [`Mark`]: an empty job whose idempotency key says what
//! is copied. Its writes have a label in their keys too. So any other write since the newest mark was
//! made through Penstock, and the source does not have it. Jobs expire oldest first, so a mark is
//! gone before such a write's job is, and then the index is no longer taken for a copy.

use anyhow::Result;
use penstock_client::{Client, Index, Job, Results};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// What the idempotency key of each of this command's writes starts with.
pub(super) const LABEL: &str = "adopt";

/// What a run has copied to an index, as digests.
#[derive(Debug)]
pub(super) struct Mark {
    /// The source's address.
    pub source: String,
    /// The collection's schema in the source.
    pub schema: String,
    /// The organization's presets, stop words and sets of rules, as the run left them.
    pub settings: String,
}

pub(super) enum History {
    /// Nothing but this command has written to it since this mark.
    Copy(Mark),
    /// Something else has written to it, most recently with this job.
    Written(Box<Job>),
    /// It has no mark and no other write, or they have expired.
    Unknown,
}

/// Whether a change to an index's rules counts as a write.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RuleChanges {
    Count,
    /// For a source with sets of rules. The jobs that apply a set have no label, whoever changed it.
    Ignore,
}

pub(super) fn digest(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..8])
}

impl Mark {
    pub(super) async fn leave(&self, client: &Client, index: &Index) -> Result<()> {
        let Self { source, schema, settings } = self;
        let routes = client.typesense_routes(&format!("{LABEL}:{source}:{schema}:{settings}"));
        Ok(routes.leave_label(&index.id.to_string()).await.map(drop)?)
    }
}

impl History {
    pub(super) async fn of(client: &Client, index: &Index, rules: RuleChanges) -> Result<Self> {
        let mut pages = client.jobs(&index.id.to_string())?;
        while let Some(page) = pages.next_page().await? {
            for job in page {
                let key = job.idempotency_key.as_deref().unwrap_or_default();
                match Vec::from_iter(key.split(':'))[..] {
                    [LABEL, source, schema, settings, _] => {
                        let [source, schema, settings] =
                            [source, schema, settings].map(String::from);
                        return Ok(Self::Copy(Mark { source, schema, settings }));
                    }
                    [LABEL, _] => {}
                    _ if is_write(&job, rules) => return Ok(Self::Written(job.into())),
                    _ => {}
                }
            }
        }
        Ok(Self::Unknown)
    }
}

/// A full sync's deletes do not count, since its pages do.
fn is_write(job: &Job, rules: RuleChanges) -> bool {
    match job.kind.as_str() {
        "rule" => rules == RuleChanges::Count,
        "sync" => false,
        // Naming a version field is one that changes no document.
        "update_by_filter" => job.results.updated > 0,
        _ => job.results != Results::default(),
    }
}
