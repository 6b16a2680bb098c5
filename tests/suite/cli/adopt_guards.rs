//! `penstock adopt`: what it refuses to overwrite or delete, and what it cannot copy.

use penstock_stack::{Dir, Typesense};
use serde_json::{Value, json};

use super::{
    Desk, Ran,
    adopt::{Move, export, put, upsert},
};
use crate::harness::{Caller, Fault, Gate, Proxy, Setup, products};

#[tokio::test]
async fn a_run_after_the_switch_leaves_what_was_written_through_penstock() {
    let it = Move::new().await;
    for name in ["deleted", "ruled", "swapped", "written"] {
        it.add_shop(name, 10).await;
    }
    put(&it.source, "/aliases/live", json!({"collection_name": "swapped"})).await;
    put(&it.source, "/presets/top", json!({"value": {"per_page": 1}})).await;
    it.adopt("").await.ok();

    upsert(&it.penstock, "written", &json!([{"id": "p000", "title": "Newer", "price": 1}])).await;
    it.desk.world.api.remove("deleted", json!(["p000"])).await;
    put(&it.penstock, "/collections/ruled/synonyms/new", json!({"synonyms": ["a", "b"]})).await;
    it.desk.world.api.create_products("successor").await;
    put(&it.penstock, "/aliases/live", json!({"collection_name": "successor"})).await;
    put(&it.penstock, "/presets/top", json!({"value": {"per_page": 9}})).await;
    let state = async || {
        json!([
            it.penstock.get("/collections/written/documents/p000").await.json["title"],
            it.penstock.get("/collections/deleted/documents/p000").await.status,
            it.penstock.get("/collections/ruled/synonyms/new").await.status,
            it.penstock.get("/aliases/live").await.json["collection_name"],
            it.penstock.get("/presets/top").await.json["value"]["per_page"],
        ])
    };
    // A refusal leaves nothing that would let the next run pass.
    for _ in 0..2 {
        let ran = it.adopt("").await.failed().says("Not all was copied: 5 problems");
        ran.says("written: not copied: its index was written to through Penstock");
        assert_eq!(state().await, json!(["Newer", 404, 200, "successor", 9]));
    }

    // Nor does it help that the jobs of those writes have expired.
    it.desk.world.advance(8 * 86_400).await;
    it.desk.world.maintain().await;
    it.adopt("--collection written").await.failed().says("too long ago");
    assert_eq!(state().await, json!(["Newer", 404, 200, "successor", 9]));

    it.adopt("--force").await.ok();
    assert_eq!(state().await, json!(["Lamp", 200, 404, "swapped", 1]));
    it.adopt("").await.ok();
}

#[tokio::test]
async fn an_unrelated_index_of_the_same_name_is_taken_over_only_by_force() {
    let it = Move::new().await;
    let api = &it.desk.world.api;
    for name in ["empty", "free", "full"] {
        it.add_shop(name, 2).await;
    }
    api.create_products("empty").await;
    api.create_products("full").await;
    api.upsert("full", products(5..6)).await;
    put(&it.source, "/presets/top", json!({"value": {"per_page": 1}})).await;
    put(&it.penstock, "/presets/top", json!({"value": {"per_page": 9}})).await;

    for _ in 0..2 {
        let ran = it.adopt("").await.failed().says("empty: not copied").says("full: not copied");
        ran.says(r#"the preset "top" is not copied"#);
    }
    assert_eq!(it.desk.stored("full").await, products(5..6));
    assert_eq!(api.searchable("free").await, products(0..2));

    let mut elsewhere =
        it.desk.command(&format!("adopt --from {} --collection free", it.source.url));
    elsewhere.env("PENSTOCK_FROM_KEY", &it.source.key);
    Ran::from(elsewhere).await.failed().says("adopted from another address");

    it.adopt("--force --collection full").await.ok();
    assert_eq!(api.searchable("full").await, products(0..2));
}

#[tokio::test]
async fn nothing_is_deleted_after_a_broken_export_nor_over_a_fifth_unless_forced() {
    let it = Move::new().await;
    it.add_shop("shop", 10).await;
    it.adopt("").await.ok();

    let nine =
        products(0..9).as_array().unwrap().iter().map(|it| format!("{it}\n")).collect::<String>();
    let with_error = nine.clone() + r#"{"message":"out of memory"}"#;
    for (fault, reason) in [
        (Fault::AnswerText(with_error), "out of memory"),
        (Fault::AnswerText(nine), "ended after 9 of 10 documents"),
        (Fault::Cut, "run this again"),
        (Fault::Status(503), "503"),
    ] {
        it.proxy.once(|call| call.path.ends_with("/export"), fault);
        it.adopt("").await.failed().says("nothing was deleted").says(reason);
        assert_eq!(it.desk.stored("shop").await, products(0..10));
    }

    it.source.delete("/collections/shop/documents?filter_by=price:>4").await.expect(200);
    it.adopt("").await.failed().says("the source lacks 5 of the index's 10 documents");
    assert_eq!(it.desk.stored("shop").await, products(0..10));
    it.adopt("--force").await.ok();
    assert_eq!(it.desk.world.api.searchable("shop").await, products(0..5));
}

#[tokio::test]
async fn what_penstock_cannot_take_is_named_and_the_rest_is_copied() {
    let it = Move::new().await;
    it.add_shop("shop", 3).await;
    let large =
        json!([{"id": "large", "title": "Lamp", "price": 1, "blob": "x".repeat(1_100_000)}]);
    upsert(&it.source, "shop", &large).await;
    let sort = json!({"rule": {"query": "a", "match": "exact"}, "sort_by": "nothing:asc"});
    put(&it.source, "/collections/shop/overrides/bad", sort).await;
    put(&it.source, "/collections/shop/synonyms/good", json!({"synonyms": ["a", "b"]})).await;
    put(&it.source, "/aliases/live", json!({"collection_name": "shop"})).await;
    it.desk.world.proxy.script(|call| {
        if call.is_import() { Fault::FailLine("p001".into(), 400) } else { Fault::None }
    });

    let ran = it.adopt("").await.failed().says(r#"shop: the document "large" failed"#);
    let ran =
        ran.says(r#"shop: the document "p001" failed"#).says(r#"the curation "bad" is not copied"#);
    ran.says("4 in the source, 3 stored and 2 searchable");
    assert_eq!(export(&it.penstock, "live").await, products(0..3));
    it.penstock.get("/collections/shop/synonyms/good").await.expect(200);
}

/// Gives the source a collection with an embedded field and this `brand`, and returns its documents.
/// Release 0.24 has no such fields and later ones would fetch the model, so the proxy shows the schema.
async fn add_embedded_shop(it: &Move, brand: Value) -> Value {
    it.add_shop("shop", 0).await;
    let documents =
        json!([{"id": "1", "title": "Lamp", "price": 1, "brand": "b", "vec": [0.5, 1.5]}]);
    upsert(&it.source, "shop", &documents).await;
    let embed = json!({"from": ["title"], "model_config": {"model_name": "ts/e5-small"}});
    let vector = json!({"name": "vec", "type": "float[]", "num_dim": 2, "embed": embed});
    let fields = json!([{"name": "title", "type": "string"}, brand, vector]);
    let shown = json!([{"name": "shop", "num_documents": 1, "fields": fields}]);
    it.proxy.script(move |call| match &*call.path {
        "/collections" => Fault::Answer(shown.clone()),
        _ => Fault::None,
    });
    documents
}

#[tokio::test]
async fn references_and_missing_models_are_named_on_each_run_and_their_values_kept() {
    let it = Move::new().await;
    let brand = json!({"name": "brand", "type": "string", "reference": "brands.id"});
    let documents = add_embedded_shop(&it, brand).await;
    for _ in 0..2 {
        let ran = it.adopt("").await.failed().says(r#"without its reference to "brands.id""#);
        ran.says("its vectors are copied, and no new text is embedded").says("2 problems");
    }
    let by_brand = json!({"filter_by": "brand:=b"});
    assert_eq!(it.desk.world.api.found("shop", by_brand).await.len(), 1);
    assert_eq!(export(&it.penstock, "shop").await, documents);
}

#[tokio::test]
async fn an_embedded_field_stays_embedded_and_no_copied_text_is_embedded_again() {
    let provider = Proxy::start(String::new()).await;
    provider.script(|_| Fault::Status(503));
    let embeddings_flags = &["--embeddings-url", &provider.url];
    let desk = Desk::with(Setup { embeddings_flags, ..Setup::default() }).await;
    let it = Move::between(desk.world.another_tenant().await, desk).await;
    add_embedded_shop(&it, json!({"name": "brand", "type": "string"})).await;

    it.adopt("").await.ok();
    let index = it.desk.world.api.get("/v1/indexes/shop").await.json;
    assert_eq!(index["fields"][2]["embed"]["model"], "e5-small");
    assert!(provider.take_calls().is_empty());
}

#[tokio::test]
async fn a_write_on_either_side_during_a_run_fails_it() {
    let it = Move::new().await;
    it.add_shop("shop", 3).await;
    for (server, reason) in [
        (&it.source, "the source has changed"),
        (&it.penstock, "written to through Penstock during the copy"),
    ] {
        let gate = Gate::default();
        it.proxy.once(|call| call.path.ends_with("/synonyms"), Fault::Hold(gate.clone()));
        let write = async {
            gate.reached().await;
            upsert(server, "shop", &products(3..4)).await;
            gate.open().await;
        };
        tokio::join!(it.adopt(""), write).0.failed().says(reason);
    }
}

#[tokio::test]
async fn penstocks_own_collections_and_aliases_are_skipped() {
    let server = Typesense::start(&Dir::temporary().unwrap()).unwrap();
    let desk = Desk::with(Setup { typesense: Some(&server), ..Setup::default() }).await;
    let it = Move::between(Caller::new(&server.url(), server.api_key()), desk).await;
    it.add_shop("shop", 2).await;
    it.adopt("").await.ok();
    assert_eq!(it.source.get("/aliases").await.json["aliases"].as_array().unwrap().len(), 1);

    it.adopt("").await.ok().says("Skipped Penstock's own collections");
    assert_eq!(it.desk.world.count("indexes").await, 1);
    assert_eq!(it.penstock.get("/aliases").await.json, json!({"aliases": []}));

    it.adopt("--collection nothing").await.failed().says(r#"no collection "nothing""#);
    let wrong = it.desk.run(&format!("adopt --from {} --from-key wrong", it.source.url)).await;
    wrong.failed().says("the source refuses --from-key");
}

#[tokio::test]
async fn naming_a_version_field_between_two_runs_is_no_write() {
    let it = Move::new().await;
    it.add_shop("shop", 3).await;
    it.adopt("").await.ok();
    let named = json!({"version_field": "stock"});
    it.penstock.send(reqwest::Method::PATCH, "/collections/shop", named).await.expect(200);
    it.adopt("").await.ok();
    assert_eq!(it.penstock.get("/collections/shop").await.expect(200)["version_field"], "stock");
}
