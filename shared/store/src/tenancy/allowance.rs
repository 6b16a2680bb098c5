//! Reads and spends an organization's [allowance](penstock_domain::allowance) for free writes.
//!
//! It is read without a lock, so requests that run at the same moment can each take what is left.

use penstock_domain::allowance::monthly_bytes;
use penstock_wire::OrganizationId;

use crate::db::{result_row, statements};

result_row! {
    pub(crate) struct Allowance {
        /// The writes that the plan includes. `None` if it limits neither writes nor documents.
        included: Option<i64>,
        overage: i64,
        spent_bytes: i64,
    }
}

statements! {
    /// Returns no row for an organization that is on no plan.
    pub(crate) fn read(id: OrganizationId) -> Option<Allowance> = "
        SELECT coalesce(p.monthly_writes, p.documents) AS included, u.overage, u.free_bytes AS spent_bytes
        FROM organizations o JOIN plans p ON p.name = o.plan, usage_this_month(o.id) u
        WHERE o.id = {id}";

    pub(crate) fn spend(id: OrganizationId, bytes: i64) = "
        INSERT INTO usage AS u (organization_id, month, writes, free_bytes)
        VALUES ({id}, this_month(), 0, {bytes})
        ON CONFLICT (organization_id, month, stripe) DO UPDATE SET free_bytes = u.free_bytes + {bytes}";
}

impl Allowance {
    /// What is left this month, or `None` if there is no limit.
    pub fn remaining_bytes(self) -> Option<i64> {
        Some(monthly_bytes(self.included?.saturating_add(self.overage)) - self.spent_bytes)
    }
}
