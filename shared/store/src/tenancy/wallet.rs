//! The wallet, which pays for writes beyond the plan, and the ledger of its changes.

use penstock_wire::{LedgerEntry, OrganizationId};

use super::Tenancy;
use crate::{
    db::{decode_fields, statements},
    error::{Error, Result},
};

decode_fields!(LedgerEntry { number, created_at, amount, balance, job_id, note });

statements! {
    /// Returns no row if the wallet would go below zero.
    fn add(id: OrganizationId, amount: i64, note: Option<&str>) -> Option<LedgerEntry> = "
        WITH funded AS (
            UPDATE organizations SET wallet = wallet + {amount}
            WHERE id = {id} AND deleted_at IS NULL AND wallet + {amount} >= 0 RETURNING wallet
        )
        INSERT INTO ledger (organization_id, amount, balance, note)
        SELECT {id}, {amount}, wallet, {note} FROM funded RETURNING *";

    fn list(id: OrganizationId, from: i64, limit: usize) -> Vec<LedgerEntry> = "
        SELECT * FROM ledger WHERE organization_id = {id} AND number <= {from}
        ORDER BY number DESC LIMIT {limit}";
}

impl Tenancy {
    /// Adds writes to the wallet. A negative amount takes some away.
    pub async fn top_up(
        &self,
        id: OrganizationId,
        amount: i64,
        note: Option<&str>,
    ) -> Result<LedgerEntry> {
        // Much more could overflow the balance.
        if amount.unsigned_abs() > 1_000_000_000_000 {
            return Err(Error::invalid("a top-up is at most 1,000,000,000,000 writes"));
        }
        if let Some(entry) = self.db.query(add(id, amount, note)).await? {
            return Ok(entry);
        }
        let wallet = self.usage(id, 0).await?.wallet;
        Err(Error::Invalid(format!("the wallet holds only {wallet} writes")))
    }

    /// A page of the ledger, newest first, starting at the entry numbered `from`.
    pub async fn ledger(
        &self,
        id: OrganizationId,
        from: Option<i64>,
        limit: usize,
    ) -> Result<Vec<LedgerEntry>> {
        self.db.query(list(id, from.unwrap_or(i64::MAX), limit)).await
    }
}
