//! Plans, which the operator edits.

use penstock_wire::OrganizationId;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Store, statement::sql};

/// A limit that is absent does not apply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Plan {
    pub name: String,
    pub monthly_writes: Option<i64>,
    /// Texts sent to the embeddings provider, for documents and for searches.
    pub monthly_embeddings: Option<i64>,
    pub documents: Option<i64>,
    pub indexes: Option<i64>,
    pub rate_limit_per_minute: Option<i32>,
    /// In place of the deployment's backlog cap.
    pub backlog: Option<i64>,
}

impl Store {
    /// Creates the plan or replaces all its limits. Its organizations feel it at once.
    pub async fn set_plan(&self, plan: &Plan) -> Result<()> {
        let set = sql("
            INSERT INTO plans VALUES ($1, $2, $3, $4, $5, $6, $7)
            ON CONFLICT (name) DO UPDATE SET
                monthly_writes = $2, documents = $3, indexes = $4, rate_limit_per_minute = $5,
                backlog = $6, monthly_embeddings = $7")
        .bind(plan.name.as_str())
        .bind(plan.monthly_writes)
        .bind(plan.documents)
        .bind(plan.indexes)
        .bind(plan.rate_limit_per_minute)
        .bind(plan.backlog)
        .bind(plan.monthly_embeddings);
        self.query(set).await.map(drop)
    }

    pub async fn plans(&self) -> Result<Vec<Plan>> {
        let read = |row: tokio_postgres::Row| Plan {
            name: row.get("name"),
            monthly_writes: row.get("monthly_writes"),
            monthly_embeddings: row.get("monthly_embeddings"),
            documents: row.get("documents"),
            indexes: row.get("indexes"),
            rate_limit_per_minute: row.get("rate_limit_per_minute"),
            backlog: row.get("backlog"),
        };
        Ok(self
            .query(sql("SELECT * FROM plans ORDER BY name"))
            .await?
            .into_iter()
            .map(read)
            .collect())
    }

    pub async fn delete_plan(&self, name: &str) -> Result<()> {
        self.check_plan(Some(name)).await?;
        let delete = sql("DELETE FROM plans WHERE name = $1
                            AND NOT EXISTS (SELECT FROM organizations WHERE plan = $1) RETURNING true");
        let in_use = || Error::Invalid("organizations are still on this plan".to_owned());
        self.query_row(delete.bind(name)).await?.map(drop).ok_or_else(in_use)
    }

    /// With no plan, no quota applies.
    pub async fn assign_plan(&self, id: OrganizationId, plan: Option<&str>) -> Result<()> {
        self.check_plan(plan).await?;
        let assign = sql("UPDATE organizations SET plan = $2
                          WHERE id = $1 AND deleted_at IS NULL RETURNING true");
        let assigned = self.query_row(assign.bind(id.0).bind(plan)).await?;
        assigned.map(drop).ok_or(Error::NotFound("organization"))
    }

    /// The foreign key would refuse it too, less clearly.
    pub(crate) async fn check_plan(&self, name: Option<&str>) -> Result<()> {
        let Some(name) = name else { return Ok(()) };
        let found = self.query_row(sql("SELECT FROM plans WHERE name = $1").bind(name)).await?;
        found.map(drop).ok_or(Error::NotFound("plan"))
    }
}
