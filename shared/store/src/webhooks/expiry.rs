//! Gives up old events, and deletes old deliveries and deleted webhooks, a bounded batch at a time.
//!
//! Each statement here returns a row if it changed anything.

use std::time::Duration;

use penstock_domain::retry::DELIVERY_LIFETIME;

use super::endpoints::DELETE;
use crate::{
    db::{Database, statements},
    error::Result,
};

const ROWS_A_STEP: usize = 5_000;
/// A delivery with an occasion is what keeps that from being announced again, and a quota's lasts a month.
const OCCASION_LIFETIME: Duration = Duration::from_secs(31 * 86_400);

statements! {
    fn give_up(lifetime: Duration) -> Option<()> = "
        UPDATE deliveries SET due_at = NULL, error = coalesce(error, 'it expired before it could be sent')
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM deliveries
            WHERE (due_at IS NULL) = false AND (occasion IS NULL) IN (false, true) AND created_at < clock() - {lifetime}
            LIMIT {ROWS_A_STEP} FOR UPDATE SKIP LOCKED))
        RETURNING true";

    /// One that took long to deliver stays in the log for a term after its last attempt.
    fn delete_ended(has_occasion: bool, term: Duration) -> Option<()> = "
        DELETE FROM deliveries WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM deliveries
            WHERE (due_at IS NULL) = true AND (occasion IS NULL) = (NOT {has_occasion}) AND created_at < clock() - {term}
              AND coalesce(last_attempt_at < clock() - {term}, true)
            LIMIT {ROWS_A_STEP} FOR UPDATE SKIP LOCKED))
        RETURNING true";

    fn mark_those_of_deleted_organizations() -> Option<()> = "
        UPDATE webhooks SET {DELETE}
        WHERE deleted_at IS NULL AND organization_id IN (SELECT id FROM organizations WHERE deleted_at IS NOT NULL)
        RETURNING true";

    fn delete_those_of_deleted_webhooks() -> Option<()> = "
        DELETE FROM deliveries WHERE ctid = ANY (ARRAY(
            SELECT d.ctid FROM webhooks w, LATERAL (SELECT ctid FROM deliveries WHERE webhook_id = w.id LIMIT {ROWS_A_STEP}) d
            WHERE w.deleted_at IS NOT NULL LIMIT {ROWS_A_STEP}))
        RETURNING true";

    fn delete_webhooks() -> Option<()> = "
        DELETE FROM webhooks w WHERE deleted_at IS NOT NULL AND NOT EXISTS (SELECT FROM deliveries WHERE webhook_id = w.id)
        RETURNING true";
}

/// Returns whether more may be left.
pub(crate) async fn delete_some(db: &Database, term: Duration) -> Result<bool> {
    let mut more = false;
    for batch in [
        give_up(DELIVERY_LIFETIME),
        delete_ended(false, term),
        delete_ended(true, term.max(OCCASION_LIFETIME)),
        mark_those_of_deleted_organizations(),
        delete_those_of_deleted_webhooks(),
        delete_webhooks(),
    ] {
        more |= db.transact(batch).await?.is_some();
    }
    Ok(more)
}
