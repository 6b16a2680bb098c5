//! Adding, listing, testing and deleting webhooks, and reading their deliveries.

use penstock_wire::{
    Deliveries, Delivery, EventType, NewWebhook, Refusal, Webhook, WebhookId, Webhooks,
};

use super::page::{self, PageQuery, encode_cursor};
use crate::prelude::*;

pub(super) fn routes() -> Vec<Route> {
    let example =
        || json!({"url": "https://shop.example/hooks/penstock", "events": ["job.failed"]});
    vec![
        Route::new(Method::POST, "/v1/webhooks", UnboundAdmin, create)
            .operation("createWebhook", "Add a webhook")
            .note("Its calls are signed as Standard Webhooks, with the `secret` that only this answer has.")
            .body::<NewWebhook>(Required, example)
            .errors(&[Refusal::QuotaExceeded]),
        Route::new(Method::GET, "/v1/webhooks", UnboundAdmin, list).operation("listWebhooks", "List webhooks"),
        Route::new(Method::GET, "/v1/webhooks/{id}", UnboundAdmin, get).operation("getWebhook", "Get a webhook"),
        Route::new(Method::DELETE, "/v1/webhooks/{id}", UnboundAdmin, delete)
            .operation("deleteWebhook", "Delete a webhook and its pending events"),
        Route::new(Method::POST, "/v1/webhooks/{id}/test", UnboundAdmin, test)
            .operation("testWebhook", "Have a webhook called once")
            .note("The outcome appears among its deliveries."),
        Route::new(Method::GET, "/v1/webhooks/{id}/deliveries", UnboundAdmin, list_deliveries)
            .operation("listDeliveries", "List a webhook's deliveries, newest first"),
    ]
}

async fn create(cx: Context, key: IdempotencyKey, body: Payload) -> Result<Created<Webhook>> {
    let NewWebhook { url, mut events } = body.parse()?;
    let url = cx.api.webhook_guard.check_url(&url).map_err(Problem::invalid)?;
    if events.is_empty() || !events.iter().all(|event| EventType::ALL.contains(event)) {
        let names = EventType::ALL.map(|event| event.to_string()).join(", ");
        return Err(Problem::invalid(format!("events is a list of one or more of {names}")));
    }
    events.sort();
    events.dedup();
    let (key, secret) = (key.for_request(None, &body.0)?, penstock_webhooks::new_secret());
    let webhook = cx
        .store
        .webhooks
        .create(cx.caller.organization, key, url.as_str(), &events, &secret)
        .await?;
    Ok(Created::new((), webhook))
}

async fn list(cx: Context) -> Result<Json<Webhooks>> {
    Ok(Json(Webhooks { webhooks: cx.store.webhooks.list(cx.caller.organization).await? }))
}

async fn get(cx: Context, path: PathId<WebhookId>) -> Result<Json<Webhook>> {
    Ok(Json(cx.store.webhooks.get(cx.caller.organization, path.id).await?))
}

async fn delete(cx: Context, path: PathId<WebhookId>) -> Result<NoContent> {
    cx.store.webhooks.delete(cx.caller.organization, path.id).await?;
    Ok(NoContent)
}

async fn test(cx: Context, path: PathId<WebhookId>) -> Result<JsonResponse<Delivery, 202>> {
    // Reading the webhook first is what checks that it belongs to the caller.
    let webhook = cx.store.webhooks.get(cx.caller.organization, path.id).await?;
    let delivery = ingest::indexes::then_wake(&cx, cx.store.webhooks.test(webhook.id)).await?;
    Ok(JsonResponse::new((), delivery))
}

async fn list_deliveries(
    cx: Context,
    path: PathId<WebhookId>,
    query: Query<PageQuery>,
) -> Result<Json<Deliveries>> {
    let (webhook, limit) =
        (cx.store.webhooks.get(cx.caller.organization, path.id).await?, query.limit()?);
    let found = cx.store.webhooks.deliveries(webhook.id, query.cursor()?, limit + 1).await?;
    let page = page::take(found.iter().map(|logged| logged.delivery.clone()), limit);
    let next = found.get(page.items.len()).map(|logged| encode_cursor(&logged.number));
    Ok(Json(Deliveries { deliveries: page.items, next }))
}
