//! The Rust client.

use std::time::Duration;

use penstock_client::{Client, Counts, Error, FailureCode, Lookup, NewKey, Scope, Submission};
use serde_json::{Value, json};

use super::gateway::{Gateway, Trouble};
use crate::harness::World;

const LONG: Duration = Duration::from_secs(120);

async fn shop() -> (World, Client) {
    let world = World::with_shop().await;
    let client = Client::new(&world.api.url, &world.api.key).unwrap();
    (world, client)
}

async fn troubled(world: &World, script: fn(usize) -> Trouble) -> (Gateway, Client) {
    let gateway = Gateway::start(&world.api, script).await;
    let client = Client::new(&gateway.url, &world.api.key).unwrap();
    (gateway, client)
}

fn products(count: usize) -> Vec<Value> {
    (0..count).map(|n| json!({"id": n, "title": "Kettle"})).collect()
}

fn sizes(submission: &Submission) -> Vec<i64> {
    submission.jobs().map(|job| job.counts.total).collect()
}

#[tokio::test]
async fn many_writes_are_split_and_keep_their_order_and_positions() {
    let (_world, client) = shop().await;
    let mut documents = products(5_000);
    documents.extend([json!({"id": 0, "title": "Later"}), json!({"id": "bad", "title": 7})]);
    let sent = client.upsert("shop", &documents).await.unwrap();

    assert_eq!(sizes(&sent), [5_000, 2]);
    let [failure] = sent.failures()[..] else { panic!("{sent:?}") };
    assert_eq!((failure.position, failure.errors[0].field.as_deref()), (5_001, Some("title")));
    let stored = client.documents::<Value>("shop").unwrap().all().await.unwrap();
    assert_eq!((stored.len(), &stored[0]["title"]), (5_000, &json!("Later")));
}

#[tokio::test]
async fn large_writes_are_split_and_one_past_every_limit_fails_alone() {
    let (_world, client) = shop().await;
    let bytes = [900_000, 900_000, 900_000, 900_000, 900_000, 5_000_000, 1];
    let documents = (0..).zip(bytes).map(|(n, b)| json!({"id": n, "title": "x".repeat(b)}));
    let sent = client.upsert("shop", documents).await.unwrap();

    assert_eq!(sizes(&sent), [4, 1, 1]);
    assert_eq!(sent.counts(), Counts::new(7, 6, 1));
    let failure = sent.failures()[0];
    assert_eq!((failure.position, failure.errors[0].code), (5, FailureCode::DocumentTooLarge));
    assert_eq!(failure.document_id.as_ref().unwrap().as_str(), "5");
}

#[tokio::test]
async fn a_write_whose_answer_was_lost_is_applied_once() {
    let (world, _) = shop().await;
    let (gateway, client) =
        troubled(&world, |n| if n < 2 { Trouble::LoseAnswer } else { Trouble::None }).await;
    let first = client.upsert("shop", products(3)).await.unwrap();
    assert_eq!((first.results().created, world.count("jobs").await), (3, 1));

    let second = client.upsert("shop", products(3)).await.unwrap();
    assert_eq!((second.results().unchanged, world.count("jobs").await), (3, 2));
    let keys: Vec<_> = gateway.writes().into_iter().map(|p| p.idempotency_key.unwrap()).collect();
    assert!(keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3], "{keys:?}");
}

#[tokio::test]
async fn a_removal_whose_answer_was_lost_succeeds() {
    let (world, direct) = shop().await;
    let key = direct.create_key(&NewKey::new("spare", &[Scope::Search])).await.unwrap();
    let (_, client) = troubled(&world, |n| match n {
        0 | 2 => Trouble::LoseAnswer,
        4 => Trouble::Throttle(0),
        _ => Trouble::None,
    })
    .await;
    client.delete_index("shop").await.unwrap();
    client.revoke_key(key.id).await.unwrap();
    assert_eq!((direct.indexes().await.unwrap().len(), direct.keys().await.unwrap().len()), (0, 1));
    // A try that was turned away removed nothing.
    assert_eq!(client.delete_index("shop").await.unwrap_err().code(), Some("not_found"));
}

#[tokio::test]
async fn every_try_of_an_audit_carries_one_key() {
    let (world, _) = shop().await;
    let (gateway, client) =
        troubled(&world, |n| if n == 0 { Trouble::LoseAnswer } else { Trouble::None }).await;
    client.audit("shop").await.unwrap();
    let keys: Vec<_> = gateway.writes().into_iter().map(|p| p.idempotency_key.unwrap()).collect();
    assert_eq!(keys[0], keys[1]);
}

#[tokio::test]
async fn retry_after_is_honoured() {
    let (world, _) = shop().await;
    let (gateway, client) =
        troubled(&world, |n| if n == 0 { Trouble::Throttle(1) } else { Trouble::None }).await;
    assert_eq!(client.upsert("shop", products(1)).await.unwrap().results().created, 1);
    let writes = gateway.writes();
    assert!(writes[1].at - writes[0].at >= Duration::from_secs(1));
}

#[tokio::test]
async fn giving_up_midway_keeps_what_was_accepted() {
    let (world, _) = shop().await;
    let (gateway, client) =
        troubled(&world, |n| if n == 0 { Trouble::None } else { Trouble::Throttle(3_600) }).await;
    let ending = client.upsert("shop", products(5_001)).await;
    let Err(Error::Interrupted { accepted, source, .. }) = ending else { panic!("{ending:?}") };
    assert_eq!(sizes(&accepted), [5_000]);
    assert!(matches!(*source, Error::Unexpected { status: 429, .. }), "{source}");
    assert_eq!(gateway.writes().len(), 2, "a pause past the retry time is not sat out");
}

#[tokio::test]
async fn a_refusal_has_its_code_and_is_not_tried_again() {
    let (world, _) = shop().await;
    let (gateway, client) = troubled(&world, |_| Trouble::None).await;
    assert_eq!(client.upsert("other", products(1)).await.unwrap_err().code(), Some("not_found"));
    assert!(matches!(client.upsert("..", products(1)).await, Err(Error::Invalid(_))));
    assert_eq!(gateway.writes().len(), 1);
    assert!(!format!("{client:?}").contains(&world.api.key));
}

#[tokio::test]
async fn a_wait_that_timed_out_can_be_taken_up_again() {
    let (world, client) = shop().await;
    let sent = client.upsert("shop", products(2)).await.unwrap();
    let ending = client.wait(sent, Duration::from_millis(50)).await;
    let Err(Error::Timeout { accepted, .. }) = ending else { panic!("{ending:?}") };
    assert_eq!(accepted.counts(), Counts::new(2, 2, 0));
    let ending = client.upsert_and_wait("shop", products(2), Duration::from_millis(50)).await;
    assert!(matches!(ending, Err(Error::Timeout { .. })), "{ending:?}");

    world.drain().await;
    assert_eq!(client.wait(*accepted, LONG).await.unwrap().counts(), Counts::new(2, 0, 0));
}

#[tokio::test]
async fn what_was_waited_for_is_searchable() {
    let (world, client) = shop().await;
    world.start_worker();
    let done = client.upsert_and_wait("shop", products(2), LONG).await.unwrap();
    assert_eq!(done.counts(), Counts::new(2, 0, 0));
    let answer: Value = client.search("shop", &json!({"q": "ketle"})).await.unwrap();
    assert_eq!(answer["found"], 2);

    let patched = client.patch("shop", [json!({"id": 0, "price": 5})]).await.unwrap();
    let deleted = client.delete("shop", ["1"]).await.unwrap();
    let job = deleted.jobs().next().unwrap().job_id;
    for submission in [patched, deleted] {
        assert_eq!(client.wait(submission, LONG).await.unwrap().counts().complete, 1);
    }
    let left = json!([{"id": "0", "title": "Kettle", "price": 5}]);
    assert_eq!(world.api.searchable("shop").await, left);
    let gone = client.document("shop", "1").await.unwrap();
    assert!(matches!(gone, Lookup::Absent { deleted_by, .. } if deleted_by == Some(job)));
}
