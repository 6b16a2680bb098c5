//! A text fails only when it is to blame.

use serde_json::{Value, json};

use super::{
    fields, index, lamps, load,
    provider::{Answer, KEY},
    shop, shop_with, status,
};
use crate::harness::World;

fn with_poison(place: usize) -> Value {
    let mut documents = lamps(0..100);
    documents[place]["title"] = "poison".into();
    documents
}

async fn only_error(world: &World, job: &Value) -> String {
    let counts = json!({"total": 100, "pending": 0, "complete": 99, "failed": 1});
    assert_eq!(world.api.job(job).await["counts"], counts);
    let receipts = world.api.receipts(job).await;
    let error =
        &receipts.iter().find(|receipt| receipt["status"] == "failed").unwrap()["errors"][0];
    assert_eq!((&error["code"], &error["field"]), (&json!("embedding_failed"), &json!("meaning")));
    error["message"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_refused_text_fails_alone_without_the_providers_words_and_a_replay_asks_again() {
    let refusals = [
        (400, json!({"error": {"message": "too\u{0}long", "type": "invalid_request_error"}})),
        (413, json!({"message": "too long", "code": 413, "type": "Validation"})),
        (422, json!({"error": "too long"})),
    ];
    for (code, body) in refusals {
        let (world, provider) = shop().await;
        provider.script(move |asked| match asked.has("poison") {
            true => Answer::Body(code, body.clone()),
            false => Answer::Vectors,
        });
        let job = load(&world, with_poison(37)).await;
        let fixed = "the embeddings provider refused the text, which may be too long";
        assert_eq!(only_error(&world, &job).await, format!("{fixed} ({code})"));

        provider.heal();
        provider.take_calls();
        let replay = world.api.post("/v1/indexes/shop/failures:replay", "{}").await.expect(202);
        world.drain().await;
        assert_eq!(status(&world, &replay).await, "complete");
        assert_eq!(provider.take_texts(), ["poison"]);
    }
}

#[tokio::test]
async fn a_text_that_breaks_the_provider_is_given_up_alone() {
    let (world, provider) = shop().await;
    provider.script(|asked| match asked.has("poison") {
        true => Answer::Body(500, json!({})),
        false => Answer::Vectors,
    });
    let job = load(&world, with_poison(0)).await;
    assert_eq!(world.api.job(&job).await["counts"]["complete"], 99);
    world.pass(600, 60).await;
    assert!(only_error(&world, &job).await.starts_with("gave up after 10 attempts"));
}

#[tokio::test]
async fn a_provider_that_fails_every_text_fails_no_document() {
    let (world, provider) = shop().await;
    let job = world.api.upsert("shop", lamps(0..2)).await;
    let says = |code| Answer::Body(code, json!({"error": {"message": format!("no to {KEY}")}}));
    let twice = json!({"index": 0, "embedding": vec![0.5; 8]});
    let faults = [
        (says(401), "does not accept the key"),
        (says(404), "has no model \"small\""),
        (says(429), "rate limit"),
        (says(500), "500"),
        (says(302), "302"),
        (says(400), "refused the text"),
        (Answer::Body(200, json!("<html>")), "not a list of vectors"),
        (Answer::Body(200, json!({"data": []})), "one vector for each text"),
        (Answer::Body(200, json!({"data": [twice, twice]})), "one vector for each text"),
    ];
    for (answer, reason) in faults {
        provider.always(answer);
        world.pass(12 * 60, 60).await;
        assert_eq!(world.api.job(&job).await["counts"]["pending"], 2, "{reason}");
        let error = index(&world).await["lastError"].as_str().unwrap().to_owned();
        assert!(error.contains(reason) && !error.contains(KEY), "{error}");
    }
    provider.heal();
    world.pass(10, 10).await;
    assert_eq!(status(&world, &job).await, "complete");
}

#[tokio::test]
async fn retry_after_is_kept_by_every_index_of_that_model() {
    let (world, provider) = shop().await;
    world.api.create_index("outlet", fields("small", 8)).await;
    provider.always(Answer::RetryAfter("300".to_owned()));
    let jobs = [
        world.api.upsert("shop", lamps(0..1)).await,
        world.api.upsert("outlet", lamps(1..2)).await,
    ];
    world.drain().await;
    provider.heal();
    world.pass(200, 100).await;
    assert_eq!(provider.take_calls().len(), 1);
    assert!(world.store.queue.next_due().await.unwrap().is_some());
    world.pass(100, 100).await;
    for job in &jobs {
        assert_eq!(status(&world, job).await, "complete");
    }

    // A date works too, and no pause is longer than an hour.
    provider.always(Answer::RetryAfter("Fri, 01 Jan 2100 00:00:00 GMT".to_owned()));
    let job = load(&world, lamps(2..3)).await;
    provider.heal();
    world.pass(3400, 1700).await;
    assert_eq!(status(&world, &job).await, "pending");
    world.pass(200, 200).await;
    assert_eq!(status(&world, &job).await, "complete");
}

#[tokio::test]
async fn calls_shrink_to_what_the_provider_takes_and_what_came_is_kept() {
    for too_many in [Answer::Hang, Answer::Body(413, json!({}))] {
        let (world, provider) = shop_with(&["--embeddings-timeout", "0.5"]).await;
        provider.script(move |asked| match asked.texts.len() {
            ..=16 => Answer::Vectors,
            _ => too_many.clone(),
        });
        let job = world.api.upsert("shop", lamps(0..40)).await;
        while !(world.worker.embed_turn().await.unwrap()) {
            world.worker.turn().await.unwrap();
        }
        assert_eq!(world.count("vectors").await, 8);
        world.pass(60, 10).await;
        assert_eq!(status(&world, &job).await, "complete");
    }
}

#[tokio::test]
async fn vectors_of_another_size_fail_with_both_sizes() {
    let (world, _provider) = shop().await;
    world.api.create_index("wrong", fields("wide", 8)).await;
    let job = world.api.upsert("wrong", lamps(0..40)).await;
    world.drain().await;
    assert_eq!(world.api.job(&job).await["counts"]["failed"], 40);
    let message = "the model \"wide\" gives vectors of 1536 numbers, and numDim is 8";
    assert_eq!(world.api.receipts(&job).await[0]["errors"][0]["message"], message);
    assert_eq!(world.count("vectors").await, 0);
}
