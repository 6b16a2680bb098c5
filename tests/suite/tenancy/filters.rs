//! Seeded random filters against the real engine.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Value, json};

use super::{ids, new_token};
use crate::harness::World;

const COLOURS: [&str; 3] = ["red", "green", "blue"];
const DOCUMENTS: usize = 24;

/// Product `n` costs `n`. The collection also holds a copy of each under another tenant's tag.
async fn shop() -> World {
    let world = World::with_shop().await;
    let product = |n: usize| json!({"id": format!("{n:02}"), "title": "T", "price": n, "colour": COLOURS[n % 3]});
    world.api.upsert("shop", (0..DOCUMENTS).map(product).collect::<Value>()).await;
    world.drain().await;
    let path = format!("/collections/{}/documents", world.collection("live").await);
    for n in 0..DOCUMENTS {
        let mut foreign = product(n);
        (foreign["id"], foreign["tenantId"]) =
            (format!("foreign{n}").into(), "0".repeat(32).into());
        world.typesense(Method::POST, &path, foreign).await.expect(201);
    }
    world
}

/// A filter, and a bit for each product that it should find.
fn sound_filter(random: &mut StdRng, depth: u32) -> (String, u32) {
    let bits =
        |holds: &dyn Fn(usize) -> bool| (0..DOCUMENTS).map(|n| u32::from(holds(n)) << n).sum();
    let (a, b) = (random.random_range(0..DOCUMENTS), random.random_range(0..DOCUMENTS));
    let (colour, high) = (COLOURS[a % 3], a + b);
    match random.random_range(0..if depth == 0 { 7 } else { 14 }) {
        0 => (format!("price:>{a}"), bits(&|n| n > a)),
        1 => (format!("price: <= {a}"), bits(&|n| n <= a)),
        2 => (format!("price:[{a}..{high}]"), bits(&|n| (a..=high).contains(&n))),
        3 => (format!("price:=[{a}, {b}]"), bits(&|n| n == a || n == b)),
        4 => (format!("colour:=`{colour}`"), bits(&|n| n % 3 == a % 3)),
        5 => (format!("colour:!={colour}"), bits(&|n| n % 3 != a % 3)),
        6 => (format!("id:[{a:02},{b:02}]"), bits(&|n| n == a || n == b)),
        join => {
            let (left, right) = (sound_filter(random, depth - 1), sound_filter(random, depth - 1));
            match join % 2 {
                0 => (format!("{} && ({})", left.0, right.0), left.1 & right.1),
                _ => (format!("({})||({})", left.0, right.0), left.1 | right.1),
            }
        }
    }
}

#[tokio::test]
async fn a_sound_filter_finds_what_it_says() {
    let (world, mut random) = (shop().await, StdRng::seed_from_u64(1));
    for _ in 0..300 {
        let (filter, bits) = sound_filter(&mut random, 3);
        let expected = (0..DOCUMENTS).filter(|n| bits >> n & 1 == 1).map(|n| format!("{n:02}"));
        let found = world.api.found("shop", json!({"filter_by": filter})).await;
        assert_eq!(ids(&found), expected.collect::<Vec<_>>(), "{filter}");
    }
}

#[tokio::test]
async fn no_garbled_filter_gets_past_the_tenant_or_the_token() {
    let (world, mut random) = (shop().await, StdRng::seed_from_u64(2));
    let token = new_token(&world.api, "price:<5").await;
    let pieces = [
        "(",
        ")",
        "`",
        "\\",
        "\\`",
        "[",
        "]",
        "||",
        "&&",
        ",",
        "$",
        "*",
        ":",
        "\"",
        "\0",
        "é",
        " ",
        ") || (price:>=0",
        "` || colour:=`red",
        "\\` || price:>=0 || colour:=\\`",
    ];
    let (mut answered, mut refused) = (0, 0);
    for _ in 0..1_000 {
        let mut filter: Vec<_> = sound_filter(&mut random, 1).0.chars().collect();
        for _ in 0..random.random_range(1..3) {
            let at = random.random_range(0..=filter.len());
            filter.splice(at..at, pieces.choose(&mut random).unwrap().chars());
        }
        let filter = String::from_iter(filter);
        let search = json!({"filter_by": filter, "per_page": 100});
        let reply = token.post("/v1/indexes/shop/search", search).await;
        if reply.status == 400 {
            refused += 1;
            continue;
        }
        answered += 1;
        for hit in reply.expect(200)["hits"].as_array().unwrap() {
            assert!(hit["document"]["id"].as_str().unwrap() < "05", "{filter} found {hit}");
        }
    }
    assert!(answered > 50 && refused > 50, "{answered} answered and {refused} refused");
}
