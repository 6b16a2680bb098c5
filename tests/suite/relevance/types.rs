//! Penstock decides every type, so no document depends on the order in which Typesense sees them.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::harness::{Call, Fault, Gate, Reply};

fn object(name: &str) -> Value {
    json!({"name": name, "type": "object", "optional": true})
}

fn priced(id: &str, amount: Value) -> Value {
    json!({"id": id, "price": {"amount": amount}})
}

async fn found_types(world: &World) -> Value {
    let found = index(world).await["foundFields"].as_array().unwrap().clone();
    found.iter().map(|field| (field["name"].as_str().unwrap(), field["type"].clone())).collect()
}

async fn add_field(world: &World, field: Value) -> Reply {
    world.api.send(Method::PATCH, SHOP, json!({"fields": [field]})).await
}

#[tokio::test]
async fn what_was_searchable_is_so_after_a_reindex_and_after_a_loss() {
    let world = shop(json!([object("price")]), json!([priced("b", json!(9.99))])).await;
    store(&world, json!([priced("a", json!(10))])).await;
    store(&world, json!([priced("c", json!(19.5))])).await;
    for options in [json!({"dryRun": true}), json!({}), json!({"fields": [object("price")]})] {
        let job = reindex(&world, options).await;
        assert_eq!((&job["status"], &job["progress"]["misfits"]), (&json!("complete"), &json!(0)));
        assert_eq!(matching(&world, "price.amount:>9").await, "a b c");
    }
    lose_collection(&world).await;
    assert_eq!(matching(&world, "price.amount:>9").await, "a b c");
}

#[tokio::test]
async fn a_decimal_widens_whole_numbers_and_its_receipt_waits_for_that() {
    let world = shop(json!([object("price")]), json!([priced("a", json!(10))])).await;
    assert_eq!(found_types(&world).await, json!({"price.amount": "int64"}));
    assert_eq!(matching(&world, "price.amount:[9.5..10.5] && price.amount:>9.99").await, "a");
    assert_eq!(matching(&world, "price.amount:=10.5 || price.amount:<9.99").await, "");

    let decimal = world.api.upsert("shop", json!([priced("b", json!(9.99))])).await;
    let whole = world.api.upsert("shop", json!([priced("c", json!(11))])).await;
    let mut other_write_went_first = false;
    while world.worker.turn().await.unwrap() {
        let (ids, status) = (
            matching(&world, "price.amount:>9").await,
            world.api.job(&decimal).await["status"].take(),
        );
        assert!(ids.starts_with('a') && (status == "pending" || ids == "a b c"), "{status}: {ids}");
        other_write_went_first |=
            status == "pending" && world.api.job(&whole).await["status"] == "complete";
    }
    assert!(other_write_went_first);
    assert_eq!(world.api.job(&decimal).await["status"], "complete");
    assert_eq!(
        world.api.found("shop", json!({"filter_by": "price.amount:<10"})).await,
        [priced("b", json!(9.99))]
    );
    assert_eq!(found_types(&world).await, json!({"price.amount": "float"}));
}

#[tokio::test]
async fn only_a_type_that_was_not_declared_widens() {
    let fields = json!([
        {"name": "guessed", "type": "int64", "optional": true, "inferred": true},
        {"name": "declared", "type": "int64", "optional": true},
        {"name": "box.depth", "type": "int32", "optional": true},
        object("box"),
    ]);
    let world =
        shop(fields, json!([{"id": "a", "guessed": 1, "declared": 1, "box": {"depth": 1}}])).await;
    store(&world, json!([{"id": "b", "guessed": 1.5}])).await;
    assert_eq!(matching(&world, "guessed:>1").await, "b");
    let job = world
        .api
        .upsert("shop", json!([{"id": "c", "declared": 1.5}, {"id": "d", "box": {"depth": 1.5}}]))
        .await;
    let fields = [0, 1].map(|n| &job["receipts"][n]["errors"][0]["field"]);
    assert_eq!(fields, ["declared", "box.depth"]);
    // A rebuild for a wider type is no change of schema to roll back.
    world.api.post(&format!("{SHOP}/reindex"), json!({"rollback": true})).await.expect(400);
}

#[tokio::test]
async fn a_value_of_another_type_fails_at_once_and_replaces_nothing() {
    let good = json!({"id": "a", "spec": {"size": 4, "tags": ["x"]}});
    let world = shop(json!([object("spec")]), json!([good])).await;
    for (spec, field) in [
        (json!({"size": "big"}), "spec.size"),
        (json!({"size": [4]}), "spec.size"),
        (json!({"tags": "x"}), "spec.tags"),
        (json!({"new": [1, "x"]}), "spec.new"),
    ] {
        let job = world.api.upsert("shop", json!([{"id": "a", "spec": spec}])).await;
        let error = &job["receipts"][0]["errors"][0];
        assert_eq!((&error["code"], &error["field"]), (&json!("invalid_type"), &json!(field)));
    }
    world.drain().await;
    assert_eq!(world.api.searchable("shop").await, json!([good]));
    assert_eq!(found_types(&world).await, json!({"spec.size": "int64", "spec.tags": "string[]"}));
}

#[tokio::test]
async fn of_requests_that_race_to_type_a_field_one_kind_wins() {
    let world = shop(json!([object("spec")]), json!([{"id": "first"}])).await;
    let write = async |n: usize| {
        let value = if n.is_multiple_of(2) { json!(n) } else { json!("text") };
        world
            .api
            .upsert("shop", json!([{"id": n, "spec": {"raced": value, format!("own{n}"): n}}]))
            .await
    };
    let jobs = join_all((0..16).map(write)).await;
    let accepted: Vec<_> = (0..16).filter(|n| jobs[*n]["status"] == "pending").collect();
    assert!(
        accepted.len() == 8 && accepted.iter().all(|n| n % 2 == accepted[0] % 2),
        "{accepted:?}"
    );
    for n in accepted {
        assert_eq!(finish(&world, &jobs[n]).await["status"], "complete");
        assert_eq!(matching(&world, &format!("spec.own{n}:>=0")).await, n.to_string());
    }
}

#[tokio::test]
async fn a_field_that_widens_while_typesense_is_told_of_it_loses_no_value() {
    let world = shop(json!([object("price")]), json!([{"id": "first"}])).await;
    world.api.upsert("shop", json!([priced("a", json!(10))])).await;
    let gate = Gate::default();
    world.proxy.once(|call: &Call| call.method == Method::PATCH, Fault::Hold(gate.clone()));
    let meanwhile = async {
        gate.reached().await;
        let job = world.api.upsert("shop", json!([priced("b", json!(9.99))])).await;
        gate.open().await;
        job
    };
    let (_, job) = tokio::join!(world.worker.turn(), meanwhile);
    assert_eq!(finish(&world, &job).await["status"], "complete");
    assert_eq!(matching(&world, "price.amount:>9.5").await, "a b");
}

#[tokio::test]
async fn a_field_that_is_found_or_widens_during_a_reindex_outlives_the_switch() {
    let world = shop(json!([object("price")]), json!([priced("a", json!(10))])).await;
    let job = world.api.post(&format!("{SHOP}/reindex"), "").await.expect(202);
    while world.api.job(&job).await["progress"]["stage"] != "sweep" {
        assert!(world.worker.turn().await.unwrap());
    }
    let new = json!([priced("b", json!(9.99)), {"id": "c", "price": {"currency": "EUR"}}]);
    store(&world, new).await;
    assert_eq!(finish(&world, &job).await["status"], "complete");
    assert_eq!(matching(&world, "price.amount:>9.5 || price.currency:=eur").await, "a b c");
}

#[tokio::test]
async fn patterns_type_keys_by_their_first_values_and_typesense_is_given_none() {
    let fields = json!([
        {"name": ".*", "type": "auto"},
        {"name": ".*_facet", "type": "string*", "facet": true},
        {"name": "count_.*", "type": "int32"},
        {"name": "raw_.*", "type": "auto", "index": false},
    ]);
    let first = json!({"id": "a", "n": 1, "later": [], "none": null, "raw_x": 1, "a_facet": ["x"]});
    let world = shop(fields, json!([first])).await;
    let second = json!({"id": "b", "n": 1.5, "later": "Red", "count_x": 2, "raw_x": "s", "in": {"deep": [{"er": true}]}});
    store(&world, json!([second])).await;
    let types = json!({
        "n": "float", "a_facet": "string[]", "later": "string", "count_x": "int32",
        "in": "object", "in.deep.er": "bool[]",
    });
    for _ in 0..2 {
        assert_eq!(found_types(&world).await, types);
        assert_eq!(world.api.searchable("shop").await, json!([first, second]));
        assert_eq!(
            matching(&world, "n:>1 && later:=red && count_x:2 && in.deep.er:true").await,
            "b"
        );
        assert_eq!(found(&world, json!({"q": "red"})).await, "b");
        let facets = world.api.search("shop", json!({"facet_by": "*"})).await;
        assert_eq!(facets["facet_counts"][0]["counts"][0]["value"], "x");
        assert_eq!(
            hits(&token(&world.api, json!({"filter_by": "later:=Red"})).await, json!({})).await,
            "b"
        );
        lose_collection(&world).await;
    }
    let wrong = world
        .api
        .upsert("shop", json!([{"id": "c", "count_x": 2.5}, {"id": "d", "b_facet": 1}]))
        .await;
    assert_eq!(wrong["counts"]["failed"], 2);
    let collection = format!("/collections/{}", world.collection("live").await);
    assert!(!world.typesense(Method::GET, &collection, "").await.text.contains(".*"));
}

#[tokio::test]
async fn new_fields_are_added_in_place_whatever_their_names() {
    let world = shop(json!([{"name": ".*", "type": "auto"}]), json!([{"id": "a", "n": 1}])).await;
    let odd = json!({"id": "b", "spec": {"Size (cm)": 4, "a.b": "x", "No.": true, "grid": [[1, 2], [3]]}});
    store(&world, json!([odd])).await;
    store(&world, json!([{"id": "c", "spec": {"colour": "red"}}])).await;
    assert_eq!(matching(&world, "spec.grid:3 && spec.a.b:=x || spec.colour:=red").await, "b c");
    assert_eq!(world.api.searchable("shop").await[1], odd);
    assert_eq!(index(&world).await["version"], 1);
    for (list, shown) in [("include_fields", true), ("exclude_fields", false)] {
        let answer = world.api.search("shop", json!({list: "spec.*"})).await;
        assert_eq!(answer.to_string().contains("Size (cm)"), shown, "{list}");
    }
    // Typesense would take this, and then refuse every document with a `spec`.
    store(&world, json!([{"id": "blank", "spec": {"": 1, "in": {".": 1}, "colour": "blue"}}]))
        .await;
    store(&world, json!([{"id": "later", "spec": {"colour": "blue"}}])).await;
    assert_eq!(matching(&world, "spec.colour:=blue").await, "blank later");
    for spec in [json!({"No": "x"}), json!({"colour.": 1})] {
        let job = world.api.upsert("shop", json!([{"id": "d", "spec": spec}])).await;
        assert_eq!(job["receipts"][0]["errors"][0]["code"], "invalid_key", "{spec}");
    }
}

#[tokio::test]
async fn past_the_limit_a_new_key_fails_only_its_own_document() {
    let wide: Value = (0..1_000).map(|n| (format!("k{n}"), json!(n))).collect();
    let world = shop(json!([object("spec")]), json!([{"id": "a", "spec": wide}])).await;
    let job = world
        .api
        .upsert("shop", json!([{"id": "b", "spec": {"more": 1}}, {"id": "c", "spec": {"k1": 1}}]))
        .await;
    assert_eq!(job["receipts"][0]["errors"][0]["code"], "invalid_key");
    finish(&world, &job).await;
    assert_eq!(matching(&world, "spec.k1:1").await, "a c");
}

#[tokio::test]
async fn an_object_that_is_declared_later_takes_no_document_out_of_search() {
    let documents = json!([{"id": "a", "size": {"w": 4}}, {"id": "b", "size": {"w": 4.5}}, {"id": "c", "odd": {"x": 1}}, {"id": "d", "odd": {"x": "y"}}]);
    let world = shop(json!([]), documents.clone()).await;
    add_field(&world, object("size")).await.expect(200);
    while world.worker.turn().await.unwrap() {
        assert_eq!(world.api.searchable("shop").await, documents);
    }
    assert_eq!(matching(&world, "size.w:>4").await, "b");
    let conflict = add_field(&world, object("odd")).await;
    assert!(conflict.refused(409, "needs_reindex").contains(r#"odd.x of the stored document "d""#));
}

#[tokio::test]
async fn a_large_index_takes_a_field_unchecked_and_keeps_the_documents_that_do_not_fit() {
    // Together they are more than a request checks.
    let filler = |n| json!({"id": format!("filler{n}"), "text": "x".repeat(1_000_000)});
    let world = shop(json!([]), json!([{"id": "y", "size": 4}, {"id": "z", "size": "XL"}])).await;
    for n in 0..18 {
        world.api.upsert("shop", json!([filler(n)])).await;
    }
    world.drain().await;
    add_field(&world, json!({"name": "size", "type": "int32", "optional": true})).await.expect(200);
    assert_eq!(
        world.api.upsert("shop", json!([{"id": "x", "size": "S"}])).await["status"],
        "failed"
    );
    for _ in 0..2 {
        world.pass(6, 2).await;
        assert_eq!(matching(&world, "size:4").await, "y");
        let kept = json!({"filter_by": "id:z", "include_fields": "id,size"});
        assert_eq!(world.api.found("shop", kept).await, [json!({"id": "z", "size": "XL"})]);
        assert!(index(&world).await["warnings"][0].as_str().unwrap().contains(r#""size""#));
        assert_eq!(reindex(&world, json!({})).await["status"], "complete");
    }
    let listed =
        reindex(&world, json!({"dryRun": true, "fields": index(&world).await["fields"]})).await;
    assert_eq!(world.api.receipts(&listed).await[0]["documentId"], "z");
}

#[tokio::test]
async fn a_request_checks_a_new_field_against_at_most_ten_thousand_documents() {
    let world = shop(json!([]), json!([{"id": "z", "size": "XL"}])).await;
    for ids in [1..5_000, 5_000..10_000] {
        world.api.upsert("shop", Value::from_iter(ids.map(|id| json!({"id": id})))).await;
    }
    let size = json!({"name": "size", "type": "int32", "optional": true});
    add_field(&world, size.clone()).await.refused(409, "needs_reindex");
    world.api.upsert("shop", json!([{"id": "one more"}])).await;
    add_field(&world, size).await.expect(200);
}

#[tokio::test]
async fn a_null_inside_a_list_of_objects_never_reaches_the_index() {
    let parts = |colour| json!([{"id": "a", "parts": [{"colour": colour, "note": null}, {"colour": null}]}]);
    let world = shop(json!([{"name": "parts", "type": "object[]"}]), parts("red")).await;
    for colour in ["green", "blue"] {
        store(&world, parts(colour)).await;
    }
    assert_eq!(matching(&world, "parts.colour:red || parts.colour:green").await, "");
    assert_eq!(
        world.api.searchable("shop").await,
        json!([{"id": "a", "parts": [{"colour": "blue"}, {}]}])
    );
    let stored = world.api.get(&format!("{SHOP}/documents/a")).await.expect(200);
    assert_eq!(stored["document"], parts("blue")[0]);
}

#[tokio::test]
async fn a_list_that_is_found_around_a_declared_field_stops_no_write() {
    let fields = json!([{"name": ".*", "type": "auto"}, {"name": "items.sku", "type": "string", "optional": true}]);
    let world = shop(fields, json!([{"id": "a"}])).await;
    store(&world, json!([{"id": "b", "items": [{"qty": 1}]}])).await;
    assert_eq!(reindex(&world, json!({"symbolsToIndex": ["+"]})).await["status"], "complete");
    assert_eq!(matching(&world, "items.qty:1").await, "b");
}

#[tokio::test]
async fn an_older_index_with_too_many_keys_goes_on_as_it_was_and_says_so() {
    let world = World::new().await;
    create(&world, json!([object("spec")])).await;
    world.leave_types_to_typesense().await;
    let wide: Value = (0..1_010).map(|n| (format!("k{n}"), json!(n))).collect();
    store(&world, json!([{"id": "a", "spec": wide}])).await;
    assert_eq!(reindex(&world, json!({})).await["status"], "complete");
    store(&world, json!([{"id": "b", "spec": {"more": 1}}])).await;
    assert_eq!(matching(&world, "spec.k1009:1009 || spec.more:1").await, "a b");
    assert!(index(&world).await["warnings"][0].as_str().unwrap().contains("over 1000 keys"));
}
