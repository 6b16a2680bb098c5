//! Warnings: what has been set for an index and is not in effect in one of its collections. The index
//! shows those of its live collection.

use penstock_wire::{CollectionId, JobId};

use super::Catalog;
use crate::{
    db::{input_row, statements},
    error::Result,
};

/// The warnings that the index `i` shows.
pub(super) const WARNINGS: &str = "
    ARRAY(SELECT message FROM warnings WHERE collection_id = i.collection_id ORDER BY subject LIMIT 100)";

input_row! {
    pub(super) struct Warning<'a> {
        /// What it is about. A later warning about the same takes its place.
        subject: &'a str,
        message: &'a str,
        job_id: Option<JobId>,
    }
}

impl<'a> Warning<'a> {
    /// A warning that holds for as long as its collection does.
    pub fn new(message: &'a str) -> Self {
        Self { subject: message, message, job_id: None }
    }
}

statements! {
    pub(super) fn upsert(collection: CollectionId, warnings: Vec<Warning>) = "
        INSERT INTO warnings (collection_id, subject, message, job_id)
        SELECT DISTINCT {collection}, * FROM {warnings}
        ON CONFLICT (collection_id, subject) DO UPDATE SET message = excluded.message, job_id = excluded.job_id";

    pub(super) fn delete(collection: CollectionId, subjects: Vec<&String>) =
        "DELETE FROM warnings WHERE collection_id = {collection} AND subject = ANY ({subjects})";
}

impl Catalog {
    pub async fn add_warnings(&self, collection: CollectionId, messages: &[String]) -> Result<()> {
        self.db
            .query(upsert(collection, messages.iter().map(|it| Warning::new(it)).collect()))
            .await
    }
}
