//! Reads and spends an organization's [allowance](penstock_domain::allowance) for free writes.
//!
//! It is read without a lock, so requests that run at the same moment can each take what is left.

use penstock_domain::{
    allowance::{self, FreeStorage, Payloads},
    plan::Plan,
    write::Submitted,
};

use crate::{
    NewJob, Result,
    session::Transaction,
    statement::{Statement, sql},
};

/// Fits a request into what is left of the allowance. `None` if it has to be refused.
pub(crate) async fn fit(
    transaction: &Transaction,
    job: &NewJob<'_>,
    plan: &mut Plan,
    submitted: &[Submitted<'_>],
    is_replay: bool,
) -> Result<Option<FreeStorage>> {
    // A replay that fails again only moves payloads that are stored already, so it loses none.
    let wanted = FreeStorage::of(plan, if is_replay { &[] } else { submitted });
    if wanted.bytes == 0 {
        return Ok(Some(wanted));
    }
    Ok(match remaining_bytes(transaction, job).await? {
        Some(remaining) if wanted.bytes > remaining => {
            let payloads = if is_replay { Payloads::Kept } else { Payloads::Dropped };
            allowance::cut_down(plan, remaining).map(|cut| FreeStorage { payloads, ..cut })
        }
        _ => Some(wanted),
    })
}

/// `None` for an organization whose plan limits neither writes nor documents.
async fn remaining_bytes(transaction: &Transaction, job: &NewJob<'_>) -> Result<Option<i64>> {
    let read = sql("
        SELECT coalesce(p.monthly_writes, p.documents) AS included,
               coalesce(u.overage, 0) AS overage, coalesce(u.free_bytes, 0) AS spent
        FROM organizations o JOIN plans p ON p.name = o.plan
        LEFT JOIN usage u ON u.organization_id = o.id AND u.month = this_month()
        WHERE o.id = $1");
    let rows = transaction.run(vec![read.bind(job.index.organization.0)]).await?.concat();
    Ok(rows.first().and_then(|row| {
        let paid = row.get::<_, Option<i64>>("included")?.saturating_add(row.get("overage"));
        Some(allowance::monthly_bytes(paid) - row.get::<_, i64>("spent"))
    }))
}

pub(crate) fn spend<'a>(job: &NewJob, taken: FreeStorage) -> Option<Statement<'a>> {
    let add = sql("
        INSERT INTO usage AS u (organization_id, month, writes, free_bytes)
        VALUES ($1, this_month(), 0, $2)
        ON CONFLICT (organization_id, month) DO UPDATE SET free_bytes = u.free_bytes + $2");
    (taken.bytes > 0).then(|| add.bind(job.index.organization.0).bind(taken.bytes))
}
