//! Values as shops, databases and spreadsheets write them keep their meaning.

use serde_json::{Value, json};

use super::{Desk, types};

/// Imports a file into an index of its name, and gives the fields' types and the documents.
async fn import(desk: &Desk, arguments: &str, content: &str) -> (Value, Value) {
    let name = arguments.split(' ').next().unwrap();
    let slug = name.replace('.', "-");
    desk.save(name, content);
    let summary = desk.run(&format!("import {arguments} -i {slug} --no-wait --json")).await.ok();
    (types(&summary.json()), desk.stored(&slug).await)
}

#[tokio::test]
async fn numbers_in_json_strings_are_numbers_as_in_a_table() {
    let desk = Desk::without_worker().await;
    let records = json!([
        {"id": "1", "price": "64.5", "stock": "12", "weight": 1, "sale": "true", "cost": "",
         "sku": "123", "code": "007", "parentId": "5", "tweet": "1234567890123456789", "note": ""},
        {"id": "2", "price": "7", "stock": 3, "weight": "2.5", "sale": false, "cost": 4},
    ]);
    let (types, stored) = import(&desk, "a.json", &records.to_string()).await;
    let expected = json!({
        "price": "float", "stock": "int64", "weight": "float", "sale": "bool", "cost": "int64",
        "sku": "string", "code": "string", "parentId": "string", "tweet": "string", "note": "string",
    });
    assert_eq!(types, expected);
    let expected = json!([
        {"id": "1", "price": 64.5, "stock": 12, "weight": 1, "sale": true, "cost": null,
         "sku": "123", "code": "007", "parentId": "5", "tweet": "1234567890123456789", "note": ""},
        {"id": "2", "price": 7, "stock": 3, "weight": 2.5, "sale": false, "cost": 4},
    ]);
    assert_eq!(stored, expected);

    // An existing index decides, and what it does not declare is stored as it is.
    let next = r#"{"id": "3", "price": "1.5", "code": "8", "other": "9"}"#;
    let stored = import(&desk, "a.json", next).await.1;
    assert_eq!(stored[2], json!({"id": "3", "price": 1.5, "code": "8", "other": "9"}));
}

#[tokio::test]
async fn large_whole_numbers_from_a_data_frame_stay_exact() {
    let desk = Desk::without_worker().await;
    let lines = r#"{"id": 1, "seen": 1700000001.0, "price": 24.0}
                   {"id": 2, "seen": 0.0}"#;
    let csv = "id,seen,price\n1,1700000001.0,24.0\n2,0.0,\n";
    for (name, content) in [("a.csv", csv), ("a.jsonl", lines)] {
        let (types, stored) = import(&desk, name, content).await;
        assert_eq!(types, json!({"seen": "int64", "price": "float"}), "{name}");
        assert_eq!([&stored[0]["seen"], &stored[1]["seen"]], [1_700_000_001, 0], "{name}");
    }
}

#[tokio::test]
async fn woocommerces_escapes_are_undone() {
    let desk = Desk::without_worker().await;
    let csv = r#"ID,Name,Published,Description,Regular price,Categories,Path
1,'+Plus stool,'-1,One\ntwo C:\\new,9.5,"Home > Chairs\, stools, Sale",a\nb
2,'Tis a lamp,1,,10,"Home > Lamps, Sale",
"#;
    let expected = json!([
        {"id": "1", "name": "+Plus stool", "published": -1, "description": "One\ntwo C:\\new",
         "regular_price": 9.5, "categories": ["Home > Chairs, stools", "Sale"], "path": "a\\nb"},
        {"id": "2", "name": "'Tis a lamp", "published": 1, "regular_price": 10,
         "categories": ["Home > Lamps", "Sale"]},
    ]);
    assert_eq!(import(&desk, "a.csv --field categories:string[]", csv).await.1, expected);
}

#[tokio::test]
async fn each_of_psqls_outputs_gives_lists_booleans_and_nulls() {
    let desk = Desk::without_worker().await;
    let files = [
        ("copy.csv", "id,tags,active,stock\n4,\"{red,\"\"big box\"\"}\",t,\n5,{},f,2\n"),
        ("copy.tsv", "id\ttags\tactive\tstock\n4\t{red,\"big box\"}\tt\t\\N\n5\t{}\tf\t2\n"),
        (
            "aligned.txt",
            " id | tags | active | stock\n----+------+--------+------\n  \
             4 | {red,\"big box\"} | t |\n  5 | {} | f | 2\n(2 rows)\n",
        ),
    ];
    let expected = json!([
        {"id": "4", "tags": ["red", "big box"], "active": true},
        {"id": "5", "tags": [], "active": false, "stock": 2},
    ]);
    for (name, content) in files {
        let arguments = format!("{name} --field tags:string[]");
        assert_eq!(import(&desk, &arguments, content).await.1, expected, "{name}");
    }
    let declared = "b.csv --field active:bool --field sizes:int64[]";
    let stored = import(&desk, declared, "id,active,sex,sizes\n1,f,f,\"{1,NULL,2}\"\n").await.1;
    assert_eq!(stored, json!([{"id": "1", "active": false, "sex": "f", "sizes": [1, 2]}]));
    let stored = import(&desk, "c.tsv", "id\ta\tb\n1\tx\\ny \\\\n\t\\N\n").await.1;
    assert_eq!(stored, json!([{"id": "1", "a": "x\ny \\n"}]));
}

#[tokio::test]
async fn a_spreadsheets_formats_and_blanks_leave_numbers_numbers() {
    let desk = Desk::without_worker().await;
    let csv = r#"id,price,stock,country,label,mixed
1,"$1,250.75",N/A,NA,="123",$5
2,-$7.00,3,NO,="124",€5
"#;
    let expected = json!([
        {"id": "1", "price": 1250.75, "country": "NA", "label": "123", "mixed": "$5"},
        {"id": "2", "price": -7.0, "stock": 3, "country": "NO", "label": "124", "mixed": "€5"},
    ]);
    assert_eq!(import(&desk, "a.csv", csv).await.1, expected);
}

#[tokio::test]
async fn what_a_spreadsheet_has_spoiled_or_added_fails_alone() {
    let desk = Desk::without_worker().await;
    let csv =
        "id,price,barcode\n1,2.5,1\n2,#DIV/0!,2\n3,1,4.00638E+12\nPrices in May,,\nTotal,3.5,3\n";
    desk.save("a.csv", csv);
    let ran = desk.run("import a.csv -i shop --no-wait").await.failed();
    ran.says("line 3 (id \"2\"): price: expected float")
        .says("line 4 (id \"3\"): barcode: a spreadsheet has rounded")
        .says("line 5: this looks like a heading")
        .says("line 6: this looks like a row of totals");
    assert_eq!(desk.stored("shop").await, json!([{"id": "1", "price": 2.5, "barcode": "1"}]));
}

#[tokio::test]
async fn points_become_geopoints_that_a_filter_finds() {
    let desk = Desk::new().await;
    let records = json!([
        {"id": "1", "_geo": {"lat": 25.78, "lng": 55.94}, "stops": [{"lon": 2, "lat": 1}]},
        {"id": "2", "_geo": {"lat": 46.58, "lng": 125}, "shop": {"lat": 1, "lng": 2, "name": "A"}},
        {"id": "3", "_geo": {"type": "Point", "coordinates": [2.35, 48.85]}},
        {"id": "4", "_geo": {"lat": null, "lng": null}},
    ]);
    desk.save("a.json", records.to_string());
    for (slug, options) in [("found", ""), ("declared", "--field _geo:geopoint")] {
        let summary = desk.run(&format!("import a.json -i {slug} --json {options}")).await.ok();
        let expected = json!({"_geo": "geopoint", "stops": "geopoint[]", "shop": "object"});
        assert_eq!(types(&summary.json()), expected);
        let near = desk.world.api.found(slug, json!({"filter_by": "_geo:(25.8, 55.9, 20 km)"}));
        assert_eq!(near.await, [json!({"id": "1", "_geo": [25.78, 55.94], "stops": [[1, 2]]})]);
        let stored = desk.stored(slug).await;
        assert_eq!(stored[2]["_geo"], json!([48.85, 2.35]));
        assert_eq!(stored[3], json!({"id": "4", "_geo": null}));
    }
    desk.save("a.json", r#"{"id": 1, "_geo": {"lat": null, "lng": 2}}"#);
    desk.run("import a.json -i half").await.failed().says("_geo: expected geopoint");
}
