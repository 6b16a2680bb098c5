//! What an organization has used of its plan.

use chrono::NaiveDate;
use penstock_wire::{IndexId, JobId, Meter, OrganizationId, Usage};

use super::{Tenancy, plans::Plan};
use crate::{
    db::{One, result_row, statements},
    error::{Error, Result},
};

result_row! {
    struct UsageRow {
        month: NaiveDate,
        wallet: i64,
        overage: i64,
        writes_used: i64,
        embeddings_used: i64,
        documents_used: i64,
        indexes_used: i64,
        backlog_used: i64,
        history_used: i64,
        history_limit: Option<i64>,
        plan: Option<Plan>,
    }
}

result_row! {
    /// What a request that has queued writes has to do next.
    #[derive(Clone, Default)]
    pub struct Charged {
        /// False if a worker is at the index already.
        pub needs_wake_up: bool,
        /// What to tell the caller, if a limit is near.
        pub quota_warning: Option<String>,
    }
}

statements! {
    #[expect(clippy::too_many_arguments, reason = "one for each of the function's")]
    pub(crate) fn charge(
        organization: OrganizationId, index: IndexId, job: JobId, writes: usize, growth: i64,
        queued: usize, is_checked: bool, default_backlog_cap: i64,
    ) -> One<Charged> = "
        SELECT * FROM charge(
            {organization}, {index}, ARRAY[{job}], ARRAY[{writes}], {growth}, {queued}, {is_checked},
            {default_backlog_cap})";

    pub(crate) fn check_documents(organization: OrganizationId, to_be_deleted: i64) =
        "SELECT check_documents({organization}, {to_be_deleted})";

    fn read(id: OrganizationId) -> Option<UsageRow> = "
        SELECT this_month() AS month, o.wallet, p.*, stored.*, h.*, u.writes AS writes_used, u.overage,
               coalesce((SELECT texts FROM embedding_usage
                         WHERE organization_id = o.id AND month = this_month()), 0) AS embeddings_used
        FROM organizations o LEFT JOIN plans p ON p.name = o.plan, usage_this_month(o.id) u, history_usage(o.id) h,
        LATERAL (
            SELECT count(*) AS indexes_used, coalesce(sum(s.documents), 0)::bigint AS documents_used,
                   coalesce(sum(s.backlog), 0)::bigint AS backlog_used
            FROM indexes i, counts_of(i.id) s WHERE i.organization_id = {id} AND i.deleted_at IS NULL
        ) stored
        WHERE o.id = {id}";

    fn reserve(id: OrganizationId, wanted: usize, fewest: usize) -> One<usize> =
        "SELECT reserve_embeddings({id}, {wanted}, {fewest})";

    fn refund(id: OrganizationId, texts: usize) = "
        UPDATE embedding_usage SET texts = greatest(texts - {texts}, 0)
        WHERE organization_id = {id} AND month = this_month()";
}

impl Tenancy {
    /// This month's usage beside the plan's limits. `backlog_cap` applies if the plan sets none.
    pub async fn usage(&self, id: OrganizationId, backlog_cap: i64) -> Result<Usage> {
        let row = self.db.query(read(id)).await?.ok_or(Error::NotFound("organization"))?;
        let limit = |of: fn(&Plan) -> Option<i64>| row.plan.as_ref().and_then(of);
        Ok(Usage {
            month: row.month,
            writes: Meter { used: row.writes_used, limit: limit(|plan| plan.monthly_writes) },
            embeddings: Meter {
                used: row.embeddings_used,
                limit: limit(|plan| plan.monthly_embeddings),
            },
            documents: Meter { used: row.documents_used, limit: limit(|plan| plan.documents) },
            indexes: Meter { used: row.indexes_used, limit: limit(|plan| plan.indexes) },
            backlog: Meter {
                used: row.backlog_used,
                limit: limit(|plan| plan.backlog).or(Some(backlog_cap)),
            },
            history_bytes: Meter { used: row.history_used, limit: row.history_limit },
            overage: row.overage,
            wallet: row.wallet,
            plan: row.plan.map(|plan| plan.name),
        })
    }

    /// Counts texts against the plan before they are embedded: as many of `wanted` as it has room
    /// for, or none if that is under `fewest`. Returns how many it counted.
    pub async fn reserve_embeddings(
        &self,
        id: OrganizationId,
        wanted: usize,
        fewest: usize,
    ) -> Result<usize> {
        self.db.query(reserve(id, wanted, fewest)).await
    }

    /// Gives back reserved texts that the provider did not embed.
    pub async fn refund_embeddings(&self, id: OrganizationId, texts: usize) -> Result<()> {
        if texts == 0 { Ok(()) } else { self.db.query(refund(id, texts)).await }
    }
}
