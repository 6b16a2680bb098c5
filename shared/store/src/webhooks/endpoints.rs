//! Adds, lists and deletes an organization's webhooks.

use chrono::{DateTime, Utc};
use penstock_wire::{EventType, OrganizationId, Webhook, WebhookId, limits};

use super::Webhooks;
use crate::{
    catalog::indexes::lock_organization,
    db::{result_row, statements},
    error::{Error, Result},
    ingest::idempotency::{self, Attempt, Idempotency},
};

/// What deleting a webhook changes. Maintenance removes its deliveries, and then its row.
pub(super) const DELETE: &str = "deleted_at = clock(), url = '', events = '{}', secret = ''";

result_row! {
    struct WebhookRow {
        id: WebhookId,
        url: String,
        events: Vec<EventType>,
        created_at: DateTime<Utc>,
        last_error: Option<String>,
        secret: String,
    }
}

statements! {
    fn insert(id: WebhookId, organization: OrganizationId, url: &str, events: Vec<&EventType>, secret: &str, most: usize)
        -> Option<WebhookRow> = "
        INSERT INTO webhooks (id, organization_id, url, events, secret) SELECT {id}, {organization}, {url}, {events}, {secret}
        WHERE (SELECT count(*) FROM webhooks WHERE organization_id = {organization} AND deleted_at IS NULL) < {most}
        RETURNING *";

    fn list(organization: OrganizationId, only: Option<WebhookId>) -> Vec<WebhookRow> = "
        SELECT * FROM webhooks WHERE organization_id = {organization} AND deleted_at IS NULL AND id = coalesce({only}, id)
        ORDER BY id";

    fn mark_deleted(organization: OrganizationId, id: WebhookId) -> Option<()> = "
        UPDATE webhooks SET {DELETE} WHERE id = {id} AND organization_id = {organization} AND deleted_at IS NULL RETURNING id";
}

impl Webhooks {
    /// Adds a webhook, and returns it with its secret. So does a retry with the same idempotency key.
    pub async fn create(
        &self,
        organization: OrganizationId,
        idempotency: Option<Idempotency<'_>>,
        url: &str,
        events: &[EventType],
        secret: &str,
    ) -> Result<Webhook> {
        let transaction = match idempotency::begin(&self.db, organization, idempotency).await? {
            Attempt::First(transaction) => transaction,
            Attempt::Repeated(id) => {
                return self.find(organization, WebhookId(id)).await.map(WebhookRow::with_secret);
            }
        };
        let id = WebhookId::generate();
        let insert =
            insert(id, organization, url, events.iter().collect(), secret, limits::WEBHOOKS);
        let ((), Some(row)) = transaction.run((lock_organization(organization), insert)).await?
        else {
            let refusal = format!("an organization has at most {} webhooks", limits::WEBHOOKS);
            return transaction.rollback(Err(Error::QuotaExceeded(refusal))).await;
        };
        transaction.commit(idempotency::record(organization, idempotency, id.0)).await?;
        Ok(row.with_secret())
    }

    pub async fn list(&self, organization: OrganizationId) -> Result<Vec<Webhook>> {
        Ok(self.db.query(list(organization, None)).await?.into_iter().map(Webhook::from).collect())
    }

    pub async fn get(&self, organization: OrganizationId, id: WebhookId) -> Result<Webhook> {
        self.find(organization, id).await.map(Webhook::from)
    }

    /// Deletes a webhook. Its pending events are not delivered.
    pub async fn delete(&self, organization: OrganizationId, id: WebhookId) -> Result<()> {
        self.db.query(mark_deleted(organization, id)).await?.ok_or(Error::NotFound("webhook"))
    }

    async fn find(&self, organization: OrganizationId, id: WebhookId) -> Result<WebhookRow> {
        self.db.query(list(organization, Some(id))).await?.pop().ok_or(Error::NotFound("webhook"))
    }
}

impl WebhookRow {
    fn with_secret(self) -> Webhook {
        Webhook { secret: Some(self.secret.clone()), ..self.into() }
    }
}

impl From<WebhookRow> for Webhook {
    fn from(WebhookRow { id, url, events, created_at, last_error, .. }: WebhookRow) -> Self {
        Self { id, url, events, created_at, last_error, secret: None }
    }
}
