//! Plans: the named sets of limits that the operator puts organizations on.

use penstock_wire::OrganizationId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tenancy;
use crate::{
    db::{result_row, statements},
    error::{Error, Result},
};

result_row! {
    /// A plan's limits. One that is `None` does not apply.
    #[derive(Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct Plan {
        pub name: String,
        pub monthly_writes: Option<i64>,
        /// Texts sent to the embeddings provider, for documents and for searches.
        pub monthly_embeddings: Option<i64>,
        pub documents: Option<i64>,
        pub indexes: Option<i64>,
        pub rate_limit_per_minute: Option<i32>,
        /// Replaces the deployment's cap on pending writes.
        pub backlog: Option<i64>,
        /// An index sleeps once it has gone this many seconds without a search.
        pub sleep_after: Option<i64>,
        /// The size of documents' earlier states. Without it, one follows from the writes and the documents.
        pub history_bytes: Option<i64>,
    }
}

statements! {
    #[expect(clippy::too_many_arguments, reason = "one for each column")]
    fn upsert(
        name: &str, writes: Option<i64>, embeddings: Option<i64>, documents: Option<i64>,
        indexes: Option<i64>, rate_limit: Option<i32>, backlog: Option<i64>, sleep_after: Option<i64>,
        history_bytes: Option<i64>,
    ) = "
        INSERT INTO plans (name, monthly_writes, monthly_embeddings, documents, indexes,
                           rate_limit_per_minute, backlog, sleep_after, history_bytes)
        VALUES ({name}, {writes}, {embeddings}, {documents}, {indexes}, {rate_limit}, {backlog}, {sleep_after},
                {history_bytes})
        ON CONFLICT (name) DO UPDATE SET
            monthly_writes = {writes}, monthly_embeddings = {embeddings}, documents = {documents},
            indexes = {indexes}, rate_limit_per_minute = {rate_limit}, backlog = {backlog},
            sleep_after = {sleep_after}, history_bytes = {history_bytes}";

    fn list() -> Vec<Plan> = "SELECT * FROM plans ORDER BY name";

    fn find(name: &str) -> Option<()> = "SELECT FROM plans WHERE name = {name}";

    fn delete_if_unused(name: &str) -> Option<()> = "
        DELETE FROM plans WHERE name = {name} AND NOT EXISTS (SELECT FROM organizations WHERE plan = {name})
        RETURNING name";

    fn assign(id: OrganizationId, plan: Option<&str>) -> Option<()> =
        "UPDATE organizations SET plan = {plan} WHERE id = {id} AND deleted_at IS NULL RETURNING id";
}

/// Ten years. Much more could not be subtracted from a time.
const LONGEST_SLEEP_AFTER: i64 = 315_360_000;

impl Plan {
    fn check(&self) -> Result<()> {
        let quotas = [
            self.monthly_writes,
            self.monthly_embeddings,
            self.documents,
            self.indexes,
            self.history_bytes,
        ];
        let bounds = [self.rate_limit_per_minute.map(i64::from), self.backlog, self.sleep_after];
        if self.name.is_empty() {
            Err(Error::invalid("a plan needs a name"))
        } else if quotas.iter().flatten().any(|limit| *limit < 0) {
            Err(Error::invalid("a plan's limits cannot be negative"))
        } else if bounds.iter().flatten().any(|limit| *limit < 1) {
            Err(Error::invalid("rateLimitPerMinute, backlog and sleepAfter are at least 1"))
        } else if self.sleep_after > Some(LONGEST_SLEEP_AFTER) {
            Err(Error::invalid("sleepAfter is at most ten years"))
        } else {
            Ok(())
        }
    }
}

impl Tenancy {
    /// Creates a plan or replaces all its limits, which apply to its organizations at once.
    pub async fn set_plan(&self, plan: &Plan) -> Result<()> {
        plan.check()?;
        let Plan { monthly_writes, monthly_embeddings, documents, indexes, backlog, .. } = *plan;
        let (name, rate) = (&plan.name, plan.rate_limit_per_minute);
        let upsert = upsert(
            name,
            monthly_writes,
            monthly_embeddings,
            documents,
            indexes,
            rate,
            backlog,
            plan.sleep_after,
            plan.history_bytes,
        );
        self.db.query(upsert).await
    }

    pub async fn plans(&self) -> Result<Vec<Plan>> {
        self.db.query(list()).await
    }

    pub async fn delete_plan(&self, name: &str) -> Result<()> {
        self.require_plan(Some(name)).await?;
        let deleted = self.db.query(delete_if_unused(name)).await?;
        deleted.ok_or(Error::invalid("organizations are still on this plan"))
    }

    /// Puts an organization on a plan, or on none.
    pub async fn assign_plan(&self, id: OrganizationId, plan: Option<&str>) -> Result<()> {
        self.require_plan(plan).await?;
        self.db.query(assign(id, plan)).await?.ok_or(Error::NotFound("organization"))
    }

    /// Fails if no plan has this name. A foreign key would refuse it too, but less clearly.
    pub(super) async fn require_plan(&self, name: Option<&str>) -> Result<()> {
        let Some(name) = name else { return Ok(()) };
        self.db.query(find(name)).await?.ok_or(Error::NotFound("plan"))
    }
}
