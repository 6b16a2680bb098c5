//! What `penstock import` infers, reports and leaves in the index.

use serde_json::json;

use super::{Desk, Ran, catalogue, types};
use crate::harness::penstock;

#[tokio::test]
async fn types_come_from_the_whole_file() {
    let desk = Desk::new().await;
    let rows: String = (0..2_500).map(|n| format!("p{n},{n},{n},{n},\n")).collect();
    desk.save("a.csv", format!("sku,price,size,stock,never\n{rows}last,56.99,XL,3,\n"));
    let summary = desk.run("import a.csv -i shop --id-field sku --json").await.ok().json();

    let expected = json!({"sku": "string", "price": "float", "size": "string", "stock": "int64"});
    assert_eq!(types(&summary), expected);
    assert_eq!(desk.world.api.search("shop", json!({})).await["found"], 2_501);
    let last = json!({"id": "last", "sku": "last", "price": 56.99, "size": "XL", "stock": 3});
    assert_eq!(desk.world.api.found("shop", json!({"filter_by": "price:=56.99"})).await, [last]);
}

#[tokio::test]
async fn json_that_no_one_type_fits_is_stored_but_not_indexed() {
    let desk = Desk::new().await;
    let documents = json!([
        {"id": "https://a.example/1?x", "price": 5, "tags": [], "size": 1, "box": {"w": 1},
         "maker": {"name": "Acme"}},
        {"id": "https://a.example/2", "price": 5.5, "tags": ["a"], "size": "S", "box": {"w": 1.5},
         "maker": {"name": "Birch"}},
    ]);
    desk.save("a.json", documents.to_string());
    let ran = desk.run("import a.json -i shop --json").await.ok();
    let summary = ran.says("size is stored but not searchable").says("box is stored but").json();
    assert_eq!(types(&summary), json!({"price": "float", "tags": "string[]", "maker": "object"}));
    assert_eq!(desk.world.api.searchable("shop").await, documents);
}

#[tokio::test]
async fn a_dry_run_needs_no_server() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a.csv");
    std::fs::write(&path, "id,price,stock\n1,2.5,1\n2,3,ask\n").unwrap();
    let run = |more: &[&str]| {
        Ran::from(penstock(&[&["import", path.to_str().unwrap(), "--dry-run"], more].concat()))
    };
    let ran = run(&[]).await.ok().says("price  float").says("2 valid, 0 not");
    ran.says("stock is text, since line 3 has `ask`");
    run(&["--field", "stock:int32"]).await.failed().says("line 3").says("1 valid, 1 not");
    run(&["--index", "shop"]).await.ok().says("not compared with the index");
}

#[tokio::test]
async fn repeated_ids_are_reported_and_the_last_wins() {
    let desk = Desk::without_worker().await;
    desk.save("a.csv", catalogue(2_100) + "0,Second\n0,Last\n");
    let ran = desk.run("import a.csv -i shop --no-wait").await.ok();
    ran.says("Repeated ids: 2 records").says("\"0\" on lines 2 and 2102");
    assert_eq!(desk.stored("shop").await[0], json!({"id": "0", "title": "Last"}));
}

#[tokio::test]
async fn an_existing_index_decides_the_types_and_is_never_changed() {
    let desk = Desk::new().await;
    let api = &desk.world.api;
    api.create_index("shop", json!([{"name": "partNumber", "type": "string"}])).await;
    let key = api.post("/v1/keys", json!({"name": "feed", "scopes": ["ingest"]})).await.expect(201);
    desk.save("a.csv", "id,Part Number,colour\n1,123,red\n");
    let line = format!("import a.csv -i shop --api-key {}", key["key"].as_str().unwrap());

    desk.run(&line).await.ok().says("the index has no such field: colour");
    let stored = json!([{"id": "1", "partNumber": "123", "colour": "red"}]);
    assert_eq!(api.searchable("shop").await, stored);
    desk.run(&(line + " --field colour:string")).await.failed().says("never changes");
}

#[tokio::test]
async fn an_export_imports_as_the_same_index() {
    let desk = Desk::new().await;
    let api = &desk.world.api;
    api.create_products("shop").await;
    let documents = r#"[
        {"id": "007", "title": "Line\nbreak \u2028 \"q\"", "_version": 4, "cost": 1.10},
        {"id": "a/b ü", "title": "", "price": 9007199254740993, "more": {"x": [1, null, {}]}}
    ]"#;
    api.upsert("shop", documents).await;
    let export = desk.run("export -i shop").await.ok().out;
    assert!(export.contains(r#""cost":1.10"#) && export.contains(r#""_version":4"#), "{export}");
    desk.save("shop.jsonl", &export);
    desk.save("fields.json", desk.run("index show shop --json").await.ok().out);

    desk.run("import shop.jsonl -i inferred").await.ok();
    desk.run("import shop.jsonl -i copy --schema fields.json").await.ok();
    desk.run("import shop.jsonl -i shop").await.ok().says("(2 unchanged)");
    for index in ["inferred", "copy"] {
        assert_eq!(desk.run(&format!("export -i {index}")).await.ok().out, export);
        assert_eq!(api.searchable(index).await, api.searchable("shop").await);
    }
    let [shop, copy] = [api.get("/v1/indexes/shop").await, api.get("/v1/indexes/copy").await];
    assert_eq!(shop.expect(200)["fields"], copy.expect(200)["fields"]);
}
