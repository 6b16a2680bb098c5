//! Records that share an id, and `--repeats`.

use serde_json::json;

use super::{Desk, types};

/// As Shopify writes it, but with one product's rows apart.
const VARIANTS: &str = r#"Handle,Title,Tags,Option1 Value,Variant SKU,Variant Price,Image Src
stem,Adjustable Stem,"Parts, Sale",Silver,'0071,24.00,a.jpg
bell,Brass Bell,Bells,Default,BL-1,9.00,c.jpg
stem,,,"Black, matte",ST-B,26.00,
stem,,,Red,ST-R,24.00,
stem,,,,,,b.jpg
"#;
const IMPORT: &str = "import a.csv -i shop --id-field Handle";

#[tokio::test]
async fn repeats_that_would_lose_a_field_are_refused_before_anything_is_written() {
    let desk = Desk::without_worker().await;
    desk.save("a.csv", VARIANTS);
    for options in ["", "--force", "--merge", "--dry-run"] {
        let ran = desk.run(&format!("{IMPORT} {options}")).await.failed();
        ran.says("\"stem\" starts on line 2, and line 6 lacks its title").says("--repeats group");
    }
    desk.run("import a.csv -i shop").await.failed().says("--id-field Handle --repeats group");
    // The record with the highest version wins, wherever it is.
    desk.save("a.json", r#"[{"id":1,"_version":2,"a":1}, {"id":1,"_version":1,"a":1,"b":1}]"#);
    desk.run("import a.json -i shop").await.failed().says("lacks its b");
    assert_eq!(desk.world.count("indexes").await, 0);
}

#[tokio::test]
async fn repeats_that_lose_no_field_go_in_and_the_last_wins() {
    let desk = Desk::without_worker().await;
    let records = json!([
        {"id": "grows", "a": 1}, {"id": "cleared", "a": 1}, {"id": "old", "_version": 2, "a": 1},
        {"id": "grows", "a": 2, "b": 2}, {"id": "cleared", "a": null}, {"id": "old", "_version": 1},
    ]);
    desk.save("a.json", records.to_string());
    desk.run("import a.json -i shop --no-wait").await.ok().says("Repeated ids: 3 records");
    let expected = json!([
        {"id": "cleared", "a": null}, {"id": "grows", "a": 2, "b": 2},
        {"id": "old", "_version": 2, "a": 1},
    ]);
    assert_eq!(desk.stored("shop").await, expected);
}

#[tokio::test]
async fn group_makes_lists_of_the_columns_that_vary() {
    let desk = Desk::new().await;
    let group = format!("{IMPORT} --repeats group --field tags:string[]");
    desk.save("a.csv", VARIANTS);
    desk.run(&group).await.ok().says("5 records as 2 documents: 2 searchable (2 created)");
    let stem = json!({
        "id": "stem", "handle": "stem", "title": "Adjustable Stem", "tags": ["Parts", "Sale"],
        "option1_value": ["Silver", "Black, matte", "Red"], "variant_sku": ["0071", "ST-B", "ST-R"],
        "variant_price": [24.0, 26.0], "image_src": ["a.jpg", "b.jpg"],
    });
    let bell = json!({
        "id": "bell", "handle": "bell", "title": "Brass Bell", "tags": ["Bells"],
        "option1_value": ["Default"], "variant_sku": ["BL-1"], "variant_price": [9.0],
        "image_src": ["c.jpg"],
    });
    assert_eq!(desk.stored("shop").await, json!([bell, stem]));
    let dear = desk.world.api.found("shop", json!({"filter_by": "variant_price:>25"})).await;
    assert_eq!(dear, [stem]);

    let again = desk.run(&format!("{group} --json")).await.ok().json();
    assert_eq!(again["results"]["unchanged"], 2);
    assert_eq!([&types(&again)["title"], &types(&again)["variant_price"]], ["string", "float[]"]);

    // A later file in which nothing varies still gives lists, with one item for a cell.
    let header = VARIANTS.lines().next().unwrap();
    desk.save("a.csv", format!("{header}\nair,Pump,,\"Blue, small\",P-1,5,\n"));
    desk.run(&group).await.ok();
    assert_eq!(desk.stored("shop").await[0]["option1_value"], json!(["Blue, small"]));
    // Two values for a field that takes one fail their document, and neither is picked.
    desk.save("a.csv", format!("{header}\nnew,One,,,,,\nnew,Two,,,,,\n"));
    desk.run(&group).await.failed().says(r#"title: expected string, got ["One","Two"]"#);
}

#[tokio::test]
async fn merge_keeps_each_fields_last_value_and_last_keeps_the_last_record() {
    let desk = Desk::without_worker().await;
    desk.save("a.csv", VARIANTS);
    desk.run(&format!("{IMPORT} --repeats last --no-wait")).await.ok();
    let last = json!({"id": "stem", "handle": "stem", "image_src": "b.jpg"});
    assert_eq!(desk.stored("shop").await[1], last);

    desk.run(&format!("{IMPORT} --repeats merge --no-wait")).await.ok();
    let merged = json!({
        "id": "stem", "handle": "stem", "title": "Adjustable Stem", "tags": "Parts, Sale",
        "option1_value": "Red", "variant_sku": "ST-R", "variant_price": 24.0, "image_src": "b.jpg",
    });
    assert_eq!(desk.stored("shop").await[1], merged);

    let records = json!([
        {"id": 1, "_version": 2, "a": "new", "box": {"w": 1}},
        {"id": 1, "_version": 1, "a": "old", "b": "only", "box": {"w": 9, "h": 2}},
    ]);
    desk.save("a.json", records.to_string());
    desk.run("import a.json -i versions --repeats merge --no-wait").await.ok();
    let merged =
        json!({"id": "1", "_version": 2, "a": "new", "b": "only", "box": {"w": 1, "h": 2}});
    assert_eq!(desk.stored("versions").await, json!([merged]));
}

#[tokio::test]
async fn rows_are_grouped_across_a_file_that_is_sorted_on_disk() {
    let desk = Desk::without_worker().await;
    let filler = "x".repeat(10_000);
    let rows = (0..900).map(|n| format!("p{},{n},{filler}\n", n % 3));
    let too_large = (0..300).map(|n| format!("huge,1,{n}{filler}\n"));
    desk.save("a.csv", "id,size,text\n".to_owned() + &rows.chain(too_large).collect::<String>());
    let ran = desk.run("import a.csv -i shop --repeats group --no-wait").await.failed();
    ran.says("line 902 (id \"huge\")").says("1,200 records as 4 documents: 3 pending, 1 failed");
    let stored = desk.stored("shop").await;
    for product in 0..3 {
        assert_eq!(stored[product]["size"], json!(Vec::from_iter((product..900).step_by(3))));
    }
}
