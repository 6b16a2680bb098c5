//! Each awkward value is stored, found and deletable exactly, or fails its own receipt.

use reqwest::Url;
use serde_json::{Value, json};

use super::{shop, titled};

#[tokio::test]
async fn awkward_ids_touch_no_other_document() {
    let world = shop(&[]).await;
    let api = &world.api;
    let long = "é".repeat(256);
    let ids = [
        "a",
        "b",
        "a,b",
        " a",
        "a ",
        "`a`",
        "a`",
        "*",
        "a/b",
        "a%2Fb",
        "..",
        ".",
        "a] || id:[b",
        "export",
        "~61",
        "A",
        "a\\",
        "\"a\"",
        "a\nb",
        "😀",
        "(a)",
        "$a(b)",
        "'; DROP TABLE jobs",
        &long,
    ];
    api.upsert("shop", ids.iter().map(|id| json!({"id": id, "title": "T"})).collect::<Value>())
        .await;
    world.drain().await;

    let mut left = Vec::from(ids);
    left.sort_unstable();
    for id in ids.into_iter().rev() {
        let quoted = format!("id:=`{}`", id.replace('\\', "\\\\").replace('`', "\\`"));
        assert_eq!(
            api.found("shop", json!({"filter_by": quoted})).await,
            [titled(id, "T")[0].take()]
        );
        let lookup = format!("{}/v1/indexes/shop/documents:lookup", api.url);
        let lookup = Url::parse_with_params(&lookup, [("id", id)]).unwrap();
        assert_eq!(api.get(lookup.as_str()).await.expect(200)["document"]["id"], id);

        api.remove("shop", json!([id])).await;
        world.drain().await;
        left.retain(|other| *other != id);
        let found = api.found("shop", json!({})).await;
        assert_eq!(found.iter().map(|d| d["id"].as_str().unwrap()).collect::<Vec<_>>(), left);
    }
}

#[tokio::test]
async fn awkward_values_fail_alone_with_their_cause() {
    let world = shop(&[]).await;
    let optional = |name, kind| json!({"name": name, "type": kind, "optional": true});
    let fields = [("text", "string"), ("small", "int32"), ("big", "int64"), ("ratio", "float")];
    let mut fields: Vec<_> = fields.into_iter().map(|(name, kind)| optional(name, kind)).collect();
    fields.push(optional("place", "geopoint"));
    world.api.create_index("odd", fields.into()).await;

    let deep = format!(r#""deep": {}{}"#, "[".repeat(40), "]".repeat(40));
    let large = format!(r#""text": "{}""#, "x".repeat(1 << 20));
    for (entries, code) in [
        (r#""text": "lone \ud800""#, "invalid_value"),
        (r#""undeclared": ["\udc00"]"#, "invalid_value"),
        (r#""small": 2147483648"#, "out_of_range"),
        (r#""small": 5.0"#, "invalid_type"),
        (r#""big": 9223372036854775808"#, "out_of_range"),
        (r#""ratio": 1e39"#, "out_of_range"),
        (r#""undeclared": 1e400"#, "out_of_range"),
        (r#""place": [91, 0]"#, "out_of_range"),
        (r#""place": [0, -180.5]"#, "out_of_range"),
        (r#""text": "a", "text": "b""#, "duplicate_key"),
        (r#""undeclared": {"k": 1, "\u006b": 2}"#, "duplicate_key"),
        (r#"".flat": [5]"#, "invalid_key"),
        (r#""_version": 1.5"#, "invalid_version"),
        (&deep, "document_too_deep"),
        (&large, "document_too_large"),
    ] {
        let batch = format!(r#"[{{"id": "bad", {entries}}}, {{"id": "good", "text": "{code}"}}]"#);
        let job = world.api.upsert("odd", batch).await;
        assert_eq!(job["receipts"][0]["errors"][0]["code"], code, "{entries:.60}");
        world.drain().await;
        assert_eq!(world.api.searchable("odd").await, json!([{"id": "good", "text": code}]));
    }
    let long = format!("\"{}\"", "x".repeat(513));
    for id in [r#""a\u0000""#, r#""\ud800""#, r#""""#, "null", "1.5", "[1]", &long] {
        let job = world.api.upsert("odd", format!(r#"[{{"id": {id}}}]"#)).await;
        assert_eq!(job["receipts"][0]["errors"][0]["code"], "invalid_id", "{id:.60}");
    }
    world.api.get("/v1/indexes/odd/failures").await.expect(200);
}

#[tokio::test]
async fn nul_large_integers_and_our_own_field_names_survive_a_patch() {
    let world = shop(&[]).await;
    let api = &world.api;
    let sent = r#"[{"id": 9007199254740993, "title": "a\u0000b", "price": 9007199254740993,
                    "tenantId": "theirs", "_ps_hash": 1, "k\u0000": "\u2028"}]"#;
    api.upsert("shop", sent).await;
    api.patch("shop", r#"[{"id": "9007199254740993", "colour": "red"}]"#).await;
    world.drain().await;

    let mut expected: Value = serde_json::from_str(sent).unwrap();
    expected[0]["id"] = "9007199254740993".into();
    expected[0]["colour"] = "red".into();
    assert_eq!(api.get("/v1/indexes/shop/documents").await.json["documents"], expected);
    let exact = json!({"filter_by": "price:=9007199254740993"});
    assert_eq!(Value::from(api.found("shop", exact).await), expected);
    assert_eq!(api.found("shop", json!({"filter_by": "price:=9007199254740992"})).await.len(), 0);
}

#[tokio::test]
async fn empty_lists_and_nulls_in_objects_come_back_as_they_were_sent() {
    let world = shop(&[]).await;
    let api = &world.api;
    let fields =
        json!([{"name": "parts", "type": "object[]"}, {"name": "maker", "type": "object"}]);
    api.create_index("nested", fields).await;
    let documents = json!([
        {"id": "a", "parts": [], "maker": {"name": "Acme"}},
        {"id": "b", "parts": [{"n": 1}], "maker": {"name": "Bolt", "fax": null}, "x.y": null},
    ]);
    let job = api.upsert("nested", &documents).await;
    world.drain().await;
    assert_eq!(api.job(&job).await["status"], "complete");
    assert_eq!(api.get("/v1/indexes/nested/documents").await.expect(200)["documents"], documents);
    let mut hits = documents.clone();
    // A null inside a declared object is not sent, since Typesense would keep the old value indexed.
    hits[1]["maker"] = json!({"name": "Bolt"});
    assert_eq!(api.searchable("nested").await, hits);
    let names = api.found("nested", json!({"include_fields": "id,maker.name"})).await;
    assert_eq!(names[1], json!({"id": "b", "maker": {"name": "Bolt"}}));
}

#[tokio::test]
async fn a_key_that_typesense_would_take_for_a_command_stays_a_value() {
    let world = shop(&[]).await;
    world.api.upsert("shop", json!([{"id": "a", "title": "Lamp", "price": 1}])).await;
    world.drain().await;
    let increment = json!({"increment": {"price": 5}});
    let document = json!({"id": "a", "title": "Lamp", "price": 1, "$operations": increment});
    world.api.upsert("shop", json!([document])).await;
    world.drain().await;

    let calls = world.proxy.take_calls();
    assert!(
        calls.iter().all(|call| !String::from_utf8_lossy(&call.body).contains("\"$operations"))
    );
    assert_eq!(world.api.found("shop", json!({"filter_by": "price:=1"})).await, [document]);
}
