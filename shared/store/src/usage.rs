//! What an organization has used of its plan, and its wallet.

use penstock_domain::plan::Plan;
use penstock_wire::{JobId, LedgerEntry, Meter, OrganizationId, Usage, WriteResult};
use tokio_postgres::Row;

use crate::{
    Error, NewJob, Result, Store,
    statement::{Statement, sql},
};

/// Only writes that change a stored document cost anything.
pub(crate) fn charge<'a>(id: JobId, job: &NewJob, plan: &Plan, queued: usize) -> Statement<'a> {
    let results = plan.outcomes.iter().filter_map(|(_, outcome)| outcome.result());
    let charged = results.filter(|r| matches!(r, WriteResult::Created | WriteResult::Updated));
    sql("SELECT charge($1, $2, $3, $4, $5, $6) AS warning")
        .bind(job.index.organization.0)
        .bind(id.0)
        .bind(charged.count() as i64)
        .bind(plan.growth)
        .bind(queued as i64)
        .bind(job.backlog_cap)
}

impl Store {
    pub async fn usage(&self, id: OrganizationId, backlog_cap: i64) -> Result<Usage> {
        let statement = sql("
            SELECT o.plan, o.wallet, this_month() AS month, held.*,
                   coalesce(u.writes, 0) AS writes, coalesce(u.overage, 0) AS overage,
                   p.monthly_writes AS max_writes, p.documents AS max_documents,
                   p.monthly_embeddings AS max_embeddings,
                   coalesce((SELECT texts FROM embedding_usage
                             WHERE organization_id = $1 AND month = this_month()), 0) AS embeddings,
                   p.indexes AS max_indexes, coalesce(p.backlog, $2) AS max_backlog
            FROM organizations o
            LEFT JOIN plans p ON p.name = o.plan
            LEFT JOIN usage u ON u.organization_id = o.id AND u.month = this_month(),
            LATERAL (
                SELECT count(*) AS indexes, coalesce(sum(t.documents), 0)::bigint AS documents,
                       coalesce(sum(t.backlog), 0)::bigint AS backlog
                FROM indexes i JOIN tallies t ON t.index_id = i.id
                WHERE i.organization_id = $1 AND i.deleted_at IS NULL
            ) held
            WHERE o.id = $1");
        let row = self.query_row(statement.bind(id.0).bind(backlog_cap)).await?;
        let row = row.ok_or(Error::NotFound("organization"))?;
        let meter = |name| Meter { used: row.get(name), limit: row.get(&*format!("max_{name}")) };
        Ok(Usage {
            plan: row.get("plan"),
            month: row.get("month"),
            writes: meter("writes"),
            embeddings: meter("embeddings"),
            documents: meter("documents"),
            indexes: meter("indexes"),
            backlog: meter("backlog"),
            overage: row.get("overage"),
            wallet: row.get("wallet"),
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
        let reserve = sql("SELECT reserve_embeddings($1, $2, $3)");
        let row =
            self.query_row(reserve.bind(id.0).bind(wanted as i64).bind(fewest as i64)).await?;
        Ok(row.map_or(0, |row| row.get::<_, i64>(0) as usize))
    }

    /// Takes back reserved texts that the provider did not embed.
    pub async fn refund_embeddings(&self, id: OrganizationId, texts: usize) -> Result<()> {
        if texts == 0 {
            return Ok(());
        }
        let refund = sql("UPDATE embedding_usage SET texts = greatest(texts - $2, 0)
                          WHERE organization_id = $1 AND month = this_month()");
        self.query(refund.bind(id.0).bind(texts as i64)).await.map(drop)
    }

    /// A negative amount takes back what was given.
    pub async fn top_up(
        &self,
        id: OrganizationId,
        amount: i64,
        note: Option<&str>,
    ) -> Result<LedgerEntry> {
        let statement = sql("
            WITH funded AS (
                UPDATE organizations SET wallet = wallet + $2
                WHERE id = $1 AND deleted_at IS NULL AND wallet + $2 >= 0 RETURNING wallet
            )
            INSERT INTO ledger (organization_id, amount, balance, note)
            SELECT $1, $2, wallet, $3 FROM funded RETURNING *");
        match self.query_row(statement.bind(id.0).bind(amount).bind(note)).await? {
            Some(row) => Ok(entry(&row)),
            None => {
                let wallet = self.usage(id, 0).await?.wallet;
                Err(Error::Invalid(format!("the wallet holds only {wallet} writes")))
            }
        }
    }

    /// Newest first, starting at the entry numbered `from`.
    pub async fn ledger(
        &self,
        id: OrganizationId,
        from: Option<i64>,
        limit: usize,
    ) -> Result<Vec<LedgerEntry>> {
        let page = sql("SELECT * FROM ledger WHERE organization_id = $1 AND number <= $2
                        ORDER BY number DESC LIMIT $3");
        let page = page.bind(id.0).bind(from.unwrap_or(i64::MAX)).bind(limit as i64);
        Ok(self.query(page).await?.iter().map(entry).collect())
    }
}

fn entry(row: &Row) -> LedgerEntry {
    LedgerEntry {
        number: row.get("number"),
        created_at: row.get("created_at"),
        amount: row.get("amount"),
        balance: row.get("balance"),
        job_id: row.get::<_, Option<_>>("job_id").map(JobId),
        note: row.get("note"),
    }
}
