//! A second file for an index: the hold on lost fields, `--merge`, and whole numbers that widen.

use serde_json::{Value, json};

use super::{Desk, catalogue, types};

const CATALOGUE: &str = "id,name,brand,price,stock
A-1,Copper kettle,Acme,64,12
A-2,Pine oar,Brook,1250,3
";

async fn stocked() -> Desk {
    let desk = Desk::new().await;
    desk.save("all.csv", CATALOGUE);
    desk.run("import all.csv -i shop").await.ok();
    desk
}

async fn index(desk: &Desk, slug: &str) -> Value {
    desk.world.api.get(&format!("/v1/indexes/{slug}")).await.expect(200)
}

async fn ids_where(desk: &Desk, filter: &str) -> Vec<Value> {
    let found = desk.world.api.found("shop", json!({"filter_by": filter})).await;
    found.iter().map(|document| document["id"].clone()).collect()
}

#[tokio::test]
async fn a_file_that_would_remove_fields_is_held_before_anything_changes() {
    let desk = stocked().await;
    let (before, jobs) = (desk.stored("shop").await, desk.world.count("jobs").await);
    let files = [
        ("a.csv", "id,price\nA-0,1\nA-1,59.90\n"),
        ("a.csv --replace", "id,price\nA-1,59\nA-2,9\n"),
        ("a.csv", "id,name,price,stock\nA-1,Copper kettle,64,12\n"),
        ("a.csv", "id,name,brand,price,stock\nA-1,,,59,\n"),
        ("a.json", r#"[{"id":"A-1","price":5}, {"id":"B","name":"B","brand":"B","stock":1}]"#),
    ];
    for (arguments, content) in files {
        desk.save(arguments.split(' ').next().unwrap(), content);
        let ran = desk.run(&format!("import {arguments} -i shop")).await.failed();
        ran.says("\"A-1\" on line").says(": brand").says("--merge").says("--force");
    }
    assert_eq!((desk.stored("shop").await, desk.world.count("jobs").await), (before, jobs));
    assert_eq!(types(&index(&desk, "shop").await)["price"], "int64");

    desk.save("a.csv", "id,price\nA-1,59\n");
    desk.run("import a.csv -i shop --force").await.ok();
    assert_eq!(desk.stored("shop").await[0], json!({"id": "A-1", "price": 59}));
}

#[tokio::test]
async fn new_documents_cleared_values_and_stale_records_are_not_held() {
    let desk = stocked().await;
    desk.save("a.csv", "id,price\nB-1,5\n");
    desk.run("import a.csv -i shop").await.ok().says("1 created");
    desk.save("a.csv", "id,name,brand,price,stock,_version\nA-1,Copper kettle,,64,12,5\n");
    desk.run("import a.csv -i shop").await.ok().says("1 updated");
    desk.save("a.csv", "id,price,_version\nA-1,1,4\n");
    desk.run("import a.csv -i shop").await.ok().says("1 stale");
    let cleared =
        json!({"id": "A-1", "name": "Copper kettle", "price": 64, "stock": 12, "_version": 5});
    assert_eq!(desk.stored("shop").await[0], cleared);
}

#[tokio::test]
async fn the_hold_sees_nested_fields_and_every_part_of_a_large_index() {
    let desk = Desk::without_worker().await;
    desk.save("all.csv", catalogue(1_200));
    desk.run("import all.csv -i shop --no-wait").await.ok();
    let nested = json!({"id": "é/1", "title": "T", "maker": {"name": "Acme", "city": "Oslo"}});
    desk.world.api.upsert("shop", json!([nested])).await;

    // One record is looked up by its id.
    desk.save("a.json", json!({"id": "é/1", "title": "T", "maker": {"name": "B"}}).to_string());
    desk.run("import a.json -i shop").await.failed().says("on line 1: maker.city");
    // Many are compared with the list of documents, on whose second page this one is.
    desk.save("a.csv", catalogue(1_200) + "é/1,T\n");
    let ran = desk.run("import a.csv -i shop").await.failed();
    ran.says("1 stored document would lose").says("on line 1202: maker");
}

#[tokio::test]
async fn merge_patches_what_is_stored_and_creates_the_rest() {
    let desk = stocked().await;
    desk.save("a.csv", "id,price,stock\nA-1,59.90,\nB-1,5,\nB-1,,7\n");
    desk.run("import a.csv -i shop --merge").await.ok().says("(1 created, 2 updated)");
    desk.save("a.json", r#"{"id": "A-2", "brand": null}"#);
    desk.run("import a.json -i shop --merge").await.ok();
    let expected = json!([
        {"id": "A-1", "name": "Copper kettle", "brand": "Acme", "price": 59.9, "stock": 12},
        {"id": "A-2", "name": "Pine oar", "price": 1250, "stock": 3},
        {"id": "B-1", "price": 5, "stock": 7},
    ]);
    assert_eq!(desk.world.api.searchable("shop").await, expected);

    desk.save("a.csv", "id,stock\nA-2,4\nC-1,1\n");
    desk.run("import a.csv -i shop --merge --replace --force").await.ok().says("2 deleted");
    let expected = json!([
        {"id": "A-2", "name": "Pine oar", "price": 1250, "stock": 4}, {"id": "C-1", "stock": 1},
    ]);
    assert_eq!(desk.world.api.searchable("shop").await, expected);
}

#[tokio::test]
async fn a_dry_run_says_what_would_change_in_the_index() {
    let desk = stocked().await;
    let jobs = desk.world.count("jobs").await;
    desk.save("a.csv", "id,price\nA-1,59.90\nB-1,5\n");
    let ran = desk.run("import a.csv -i shop --dry-run").await.failed();
    ran.says("1 created, 1 updated").says("Would change price to float").says("--merge");
    let held = desk.run("import a.csv -i shop --dry-run --json").await.failed().json();
    let lost = json!({"documents": 1, "fields": {"brand": 1, "name": 1, "stock": 1}});
    assert_eq!((&held["lostFields"], &held["widenedFields"]), (&lost, &json!(["price"])));

    desk.save("a.csv", "id,price\nA-1,64\nB-1,5\n");
    let line = "import a.csv -i shop --dry-run --merge --replace";
    desk.run(line).await.failed().says("lacks 1 of the index's 2 documents");
    let summary = desk.run(&format!("{line} --force --json")).await.ok().json();
    let results = json!({"created": 1, "updated": 0, "deleted": 1, "unchanged": 1, "stale": 0});
    assert_eq!((&summary["results"], &summary["lostFields"]["documents"]), (&results, &json!(0)));
    assert_eq!(desk.world.count("jobs").await, jobs);
}

#[tokio::test]
async fn a_decimal_widens_a_field_that_was_taken_for_whole_numbers() {
    let desk = Desk::new().await;
    desk.save("a.csv", "id,x,count,seen\n1,10,1,1700000000001\n2,12,2,1700000000002\n");
    desk.run("import a.csv -i shop").await.ok();
    desk.save("b.csv", "id,x,count,seen\n3,12.99,3.0,1700000000003\n");
    desk.run("import b.csv -i shop").await.ok().says("Changed x to float").says("1 searchable");

    let expected = json!({"x": "float", "count": "int64", "seen": "int64"});
    assert_eq!(types(&index(&desk, "shop").await), expected);
    assert_eq!(ids_where(&desk, "x:>12.5").await, ["3"]);
    assert_eq!(ids_where(&desk, "x:<=12").await, ["1", "2"]);
    assert_eq!(ids_where(&desk, "seen:=1700000000002").await, ["2"]);

    desk.save("a.json", r#"{"id": 1, "sizes": [8, 9]}"#);
    desk.run("import a.json -i lists").await.ok();
    desk.save("b.json", r#"{"id": 2, "sizes": [8, 8.5]}"#);
    desk.run("import b.json -i lists").await.ok().says("Changed sizes to float");
    assert_eq!(desk.world.api.searchable("lists").await[1]["sizes"], json!([8, 8.5]));
}

#[tokio::test]
async fn a_field_stays_whole_if_it_is_declared_or_holds_large_numbers() {
    let desk = Desk::new().await;
    desk.save("a.csv", "id,declared,seen,price\n1,1,1700000001,1\n");
    desk.run("import a.csv -i shop --field declared:int64").await.ok();
    let key = desk.world.api.post("/v1/keys", json!({"name": "feed", "scopes": ["ingest"]})).await;
    let with_key = format!("--api-key {}", key.expect(201)["key"].as_str().unwrap());
    for (column, options, cause) in [
        ("declared", "", "it was declared so"),
        ("price", "--field price:int64", "it was declared so"),
        ("seen", "", "could not tell 1700000001 from the next"),
    ] {
        desk.save("b.csv", format!("id,{column}\n2,2.5\n3,3\n"));
        let ran = desk.run(&format!("import b.csv -i shop --merge {options}")).await.failed();
        ran.says(cause).says("1 searchable, 1 failed").says(&format!("--field '{column}:float'"));
    }
    // Widening is no change of schema that needs an admin key.
    desk.save("b.csv", "id,price\n2,2.5\n");
    desk.run(&format!("import b.csv -i shop --merge {with_key}")).await.ok();
    let expected = json!({"declared": "int64", "seen": "int64", "price": "float"});
    assert_eq!(types(&index(&desk, "shop").await), expected);
}
