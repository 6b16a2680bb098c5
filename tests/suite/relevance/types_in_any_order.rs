//! A seeded property test: whatever documents were searchable, in any order of arrival, the same ones
//! match the same filters after a rebuild.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Value, json};

use super::{SEARCH, create, finish, lose_collection, reindex};
use crate::harness::World;

const PATHS: [&str; 8] =
    ["box.a", "box.b", "box.a.a", "parts.a", "parts.b", "free", "free.a", "other"];
const CONDITIONS: [&str; 6] = [">1", "<=1.5", "=2", "=red", "blue", "true"];

/// Mostly numbers, so that many documents are accepted, and now and then any other shape.
fn value(random: &mut StdRng, depth: u32) -> Value {
    match random.random_range(0..16) {
        0..=6 => json!(random.random_range(0..4)),
        7..=9 => json!(f64::from(random.random_range(0..4)) + 0.5),
        10 => json!(["red", "blue"][random.random_range(0..2)]),
        11 => json!(true),
        12 if depth > 0 => {
            (0..random.random_range(0..3)).map(|_| value(random, depth - 1)).collect()
        }
        13 if depth > 0 => object(random, depth - 1),
        _ => Value::Null,
    }
}

fn object(random: &mut StdRng, depth: u32) -> Value {
    ["a", "b"][..random.random_range(1..=2)]
        .iter()
        .map(|key| (*key, value(random, depth)))
        .collect()
}

fn document(random: &mut StdRng, id: usize) -> Value {
    let mut document = json!({"id": id.to_string()});
    for key in ["box", "parts", "free", "other"] {
        document[key] = match key {
            _ if random.random_bool(0.5) => continue,
            "box" => object(random, 2),
            "parts" => json!([object(random, 1), object(random, 1)]),
            _ => value(random, 2),
        };
    }
    document
}

/// The ids that each filter finds, or its refusal, which is also what a type that differs would change.
async fn answers(world: &World) -> Vec<(String, Option<Vec<String>>)> {
    let filters =
        PATHS.iter().flat_map(|path| CONDITIONS.map(|condition| format!("{path}:{condition}")));
    let mut answers = Vec::new();
    for filter in ["id:*".to_owned()].into_iter().chain(filters) {
        let answer = world.api.post(SEARCH, json!({"filter_by": filter, "per_page": 250})).await;
        assert!([200, 400].contains(&answer.status), "{filter}: {}", answer.text);
        let mut ids = answer.json["hits"].as_array().map(|hits| {
            Vec::from_iter(
                hits.iter().map(|hit| hit["document"]["id"].as_str().unwrap().to_owned()),
            )
        });
        ids.iter_mut().for_each(|ids| ids.sort());
        answers.push((filter, ids));
    }
    answers
}

#[tokio::test]
async fn a_rebuild_changes_no_filters_answer() {
    let fields = json!([
        {"name": "box", "type": "object", "optional": true},
        {"name": "parts", "type": "object[]", "optional": true},
        {"name": ".*", "type": "auto"},
    ]);
    for seed in 0..6 {
        let (world, mut random) = (World::new().await, StdRng::seed_from_u64(seed));
        create(&world, fields.clone()).await;
        let mut documents = Vec::from_iter((0..40).map(|id| document(&mut random, id)));
        documents.shuffle(&mut random);
        let mut jobs = Vec::new();
        for request in documents.chunks(random.random_range(1..5)) {
            jobs.push(world.api.upsert("shop", json!(request)).await);
            // The worker is sometimes behind, and sometimes in the middle of a rebuild.
            for _ in 0..random.random_range(0..5) {
                world.worker.turn().await.unwrap();
            }
        }
        let mut accepted = 0;
        for job in &jobs {
            let ended = finish(&world, job).await;
            assert_eq!(
                ended["counts"]["failed"],
                job["counts"]["failed"],
                "seed {seed}: {:?}",
                world.api.receipts(job).await
            );
            accepted += ended["counts"]["complete"].as_u64().unwrap() as usize;
        }
        world.pass(4, 2).await;

        let before = answers(&world).await;
        assert!(
            accepted >= 3 && before[0].1.as_ref().unwrap().len() == accepted,
            "seed {seed}: {accepted}"
        );
        assert_eq!(
            reindex(&world, json!({"fields": fields})).await["status"],
            "complete",
            "seed {seed}"
        );
        assert_eq!(answers(&world).await, before, "seed {seed}, with the types found afresh");
        lose_collection(&world).await;
        assert_eq!(answers(&world).await, before, "seed {seed}, after a loss");
    }
}
