//! A dry run: each batch goes through the server's own rules, in this process.

use std::{borrow::Cow, collections::HashMap};

use anyhow::Result;
use penstock_client::{Counts, Results};
use penstock_domain::{
    plan::{Outcome, plan},
    schema::Schema,
    write::{Operation, Submitted, Write},
};

use super::{
    batches::Batch,
    report::{Failed, Report},
};

pub(super) fn batch(schema: &Schema, batch: Batch, report: &mut Report) -> Result<()> {
    let upsert = |json| Submitted { operation: Operation::Upsert, id: None, json };
    let texts = batch.documents.iter().map(|document| Cow::Borrowed(document.get()));
    let submitted: Vec<_> = texts.map(upsert).collect();
    let writes = submitted.iter().map(|write| Write::read(write, schema));
    let outcomes = plan(schema, writes.collect(), HashMap::new())?.outcomes;
    let total = batch.lines.len() + batch.unusable.len();
    let mut failed = batch.unusable;
    for (line, (id, outcome)) in batch.lines.into_iter().zip(outcomes) {
        if let Outcome::Failed { errors, .. } = outcome {
            failed.push(Failed { line, id, errors });
        }
    }
    report.add(Counts::new(total as i64, 0, failed.len() as i64), Results::default(), failed)
}
