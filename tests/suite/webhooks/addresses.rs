//! Which addresses are called. Every call here is meant for an endpoint of the test's own.

use penstock_webhooks::{CallError, Forbidden, Message, Sender, new_secret};
use penstock_wire::DeliveryId;
use serde_json::json;

use super::{add, deliveries, endpoint::Endpoint, shop, work};
use crate::{
    harness::{World, products, settings},
    hosting::tls::{Authority, behind_tls},
};

async fn call(flags: &[&str], url: &str) -> Result<u16, CallError> {
    let (url, secret) = (url.into(), new_secret().into());
    let message =
        Message { url: &url, secret: &secret, id: DeliveryId::generate(), body: "{}".to_owned() };
    Sender::new(&settings(flags)).unwrap().send(message).await
}

#[tokio::test]
async fn a_private_address_is_refused_when_it_is_added_and_when_it_is_called() {
    let (world, endpoint) = (World::with_shop().await, Endpoint::start().await);
    for url in [
        endpoint.url(),
        endpoint.url().replace("http:", "https:"),
        endpoint.url().replace("127.0.0.1", "localhost"),
    ] {
        assert!(
            add(&world.api, &url)
                .await
                .refused(400, "invalid_request")
                .contains("PENSTOCK_WEBHOOK_ALLOW")
        );
    }
    for events in [json!([]), json!(["job.done"]), json!(["webhook.test"])] {
        let reply = world
            .api
            .post("/v1/webhooks", json!({"url": "https://a.example", "events": events}))
            .await;
        assert!(reply.refused(400, "invalid_request").contains("job.completed"));
    }
    // As if the operator had allowed it earlier.
    let (events, secret) = ([penstock_wire::EventType::JobCompleted], new_secret());
    let webhook = world
        .store
        .webhooks
        .create(world.organization, None, &endpoint.url(), &events, &secret)
        .await;
    world.api.upsert("shop", products(0..1)).await;
    work(&world).await;
    let log = deliveries(&world.api, &webhook.unwrap().id.to_string()).await;
    assert_eq!((endpoint.calls(), &log[0]["error"]), (0, &json!(Forbidden::Address.to_string())));
}

#[tokio::test]
async fn a_name_is_judged_by_the_address_that_would_be_connected_to() {
    let endpoint = Endpoint::start().await;
    let url = endpoint.url().replace("127.0.0.1", "localhost");
    // The name passes, since it may be ::1. The endpoint is at its other address.
    assert!(call(&["--webhook-allow", "::1/128"], &url).await.is_err());
    assert_eq!(endpoint.calls(), 0);
    assert_eq!(call(&["--webhook-allow", "127.0.0.1/32"], &url).await.unwrap(), 204);
}

#[tokio::test]
async fn no_redirect_is_followed() {
    let (world, endpoint) = shop(&["job.completed"]).await;
    endpoint.answer(Some(307));
    world.api.upsert("shop", products(0..1)).await;
    work(&world).await;
    let delivery = &deliveries(&world.api, &endpoint.id).await[0];
    assert_eq!(
        [&delivery["status"], &delivery["responseStatus"]],
        [&json!("pending"), &json!(307)]
    );
    assert_eq!(delivery["attempts"], endpoint.calls());
}

#[tokio::test]
async fn https_needs_a_trusted_certificate_and_an_error_never_quotes_the_url() {
    let (endpoint, authority) = (Endpoint::start().await, Authority::new("Hooks"));
    let url = format!(
        "{}/token-in-the-path",
        behind_tls(&authority, &format!("127.0.0.1:{}", endpoint.port)).await
    );
    let error = call(&["--webhook-allow", "127.0.0.1"], &url).await.unwrap_err().to_string();
    assert!(error.contains("certificate") && !error.contains("token"), "{error}");
    let flags =
        ["--webhook-allow", "127.0.0.1", "--webhook-ca-bundle", authority.bundle().unwrap()];
    assert_eq!(call(&flags, &url).await.unwrap(), 204);

    endpoint.answer(None);
    let hung =
        call(&["--webhook-allow", "127.0.0.1", "--webhook-timeout", "0.2"], &endpoint.url()).await;
    assert!(matches!(hung, Err(CallError::TimedOut)), "{hung:?}");
}
