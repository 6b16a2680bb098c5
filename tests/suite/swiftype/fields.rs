//! Typed fields, which appear on first use.

use futures_util::future::join_all;
use serde_json::json;

use super::*;

async fn mapping(api: &Caller) -> Value {
    api.get(BOOKS).await.expect(200)["field_mapping"].take()
}

#[tokio::test]
async fn each_type_comes_back_from_show_and_from_search_as_one_value_or_several() {
    let world = library().await;
    let api = &world.api;
    let noon = json!("2020-01-02T12:00:00Z");
    let cases = [
        ("string", json!("Oak"), json!("Oak")),
        ("string", json!(["Oak"]), json!(["Oak"])),
        ("string", json!(""), json!("")),
        ("string", json!([]), json!([])),
        ("string", json!(null), json!(null)),
        ("text", json!(["a", null, "b"]), json!(["a", "b"])),
        ("enum", json!([5, true]), json!(["5", "true"])),
        ("integer", json!("-12"), json!(-12)),
        ("integer", json!([3.0, 9007199254740993_i64]), json!([3, 9007199254740993_i64])),
        ("float", json!("19.99"), json!(19.99)),
        ("date", json!("2020-01-02 12:00:00"), noon.clone()),
        ("date", json!("2020-01-02 12:00:00 UTC"), noon.clone()),
        ("date", json!("2020-01-02 14:00:00 +0200"), noon.clone()),
        ("date", json!("2020-01-02T07:00:00-05:00"), noon.clone()),
        ("date", json!("1969-07-20T20:17:40.250Z"), json!("1969-07-20T20:17:40.250Z")),
        ("date", json!(["2020-01-02"]), json!(["2020-01-02T00:00:00Z"])),
        ("location", json!({"lat": "53.5", "lon": -2.25}), json!({"lat": 53.5, "lon": -2.25})),
    ];
    for (n, (kind, sent, _)) in cases.iter().enumerate() {
        let sent = document(n, json!({format!("{kind}:{kind}"): sent}));
        assert_eq!(store(api, [sent]).await, json!([true]));
        // So that every field is added to a collection that holds documents.
        world.drain().await;
    }
    let found = api.get(&format!("{BOOKS}/search")).await.expect(200);
    for (n, (kind, _, expected)) in cases.iter().enumerate() {
        let id = n.to_string();
        assert_eq!(&show(api, &id).await.expect(200)[kind], expected);
        let mut hits = found["records"]["books"].as_array().unwrap().iter();
        assert_eq!(&hits.find(|hit| hit["external_id"] == id).expect(&id)[kind], expected);
        assert_eq!(mapping(api).await[kind], *kind);
    }
    let names = "date enum external_id float integer location string text updated_at";
    assert_eq!(keys(&mapping(api).await), names);
    assert_eq!(api.get("/v1/indexes/library_books").await.json["version"], 1, "it was rebuilt");
}

#[tokio::test]
async fn a_repeated_name_has_every_value() {
    let world = library().await;
    let tag = |value| json!({"name": "tag", "type": "enum", "value": value});
    let fields = [tag(json!("a")), tag(json!(["b"])), tag(json!("c"))];
    store(&world.api, [json!({"external_id": "a", "fields": fields})]).await;
    assert_eq!(show(&world.api, "a").await.json["tag"], json!(["a", "b", "c"]));
}

#[tokio::test]
async fn a_bad_field_fails_its_document_which_then_adds_no_field() {
    let world = library().await;
    let api = &world.api;
    store(api, [titled("a")]).await;
    for (field, value, cause) in [
        ("title:enum", json!("x"), "title: its type is string"),
        ("n:number", json!(1), "one of string, text"),
        ("n:integer", json!(1.5), "expected a 64-bit integer, got 1.5"),
        ("n:integer", json!("1.0.0"), "expected a 64-bit integer"),
        ("n:float", json!("NaN"), "float"),
        ("n:date", json!("02/01/2020"), "ISO 8601"),
        ("n:location", json!({"lat": 91, "lon": 0}), "lat from -90"),
        ("n:string", json!({"a": 1}), "expected text"),
        ("id:string", json!("x"), "reserved"),
        ("_version:integer", json!(1), "reserved"),
        ("a,b:string", json!("x"), "letters, digits"),
        ("n:text", json!("x".repeat(1 << 20)), "1 MiB"),
    ] {
        let outcome = store(api, [document("a", json!({"fresh:text": "x", field: value}))]).await;
        assert!(outcome[0].as_str().is_some_and(|text| text.contains(cause)), "{field}: {outcome}");
    }
    assert_eq!(keys(&mapping(api).await), "external_id title updated_at");
    assert_eq!(show(api, "a").await.json["title"], "Oak");
}

#[tokio::test]
async fn the_field_past_the_limit_fails_only_its_own_document() {
    let world = library().await;
    let one = |n| document(n, json!({format!("f{n}:integer"): n}));
    let outcomes = store(&world.api, (0..251).map(one).collect::<Value>()).await;
    assert_eq!(outcomes[249], true);
    assert!(outcomes[250].as_str().unwrap().contains("no room"));
}

#[tokio::test]
async fn requests_that_introduce_fields_at_once_agree_on_one_type_each() {
    let world = library().await;
    let api = &world.api;
    // Pairs that Typesense would hold alike, too.
    let kinds = ["string", "enum", "integer", "text"];
    for round in 0..4 {
        let (shared, disputed) = (format!("shared{round}"), format!("disputed{round}"));
        let send = |n: usize| {
            let calm = json!({format!("{shared}:enum"): "x", format!("own{round}-{n}:text"): "y"});
            let rival = json!({format!("{disputed}:{}", kinds[n % 4]): n});
            store(api, [document(format!("c{round}{n}"), calm), document(format!("r{n}"), rival)])
        };
        let outcomes = join_all((0..8).map(send)).await;
        let mapping = mapping(api).await;
        for (n, outcome) in outcomes.iter().enumerate() {
            assert_eq!(outcome[0], true);
            assert_eq!(mapping[format!("own{round}-{n}")], "text");
            assert_eq!(outcome[1] == true, mapping[&disputed] == kinds[n % 4], "{outcome}");
        }
        world.drain().await;
        let filtered = json!({"filters": {"books": {shared: "x"}}});
        let found = api.post(&format!("{BOOKS}/search"), filtered).await.expect(200);
        assert_eq!(found["info"]["books"]["total_result_count"], 8, "{found}");
    }
}

#[tokio::test]
async fn fields_that_were_declared_through_penstocks_own_api_can_be_used() {
    let world = library().await;
    let api = &world.api;
    let fields = json!({"fields": [
        {"name": "price", "type": "float", "optional": true},
        {"name": "sold", "type": "bool", "optional": true},
    ]});
    api.send(reqwest::Method::PATCH, "/v1/indexes/library_books", fields).await.expect(200);
    let sent = [json!({"price:float": 2}), json!({"price:float": 1}), json!({"sold:enum": "no"})];
    let outcomes =
        store(api, (0..3).map(|n| document(n, sent[n].clone())).collect::<Value>()).await;
    assert!(outcomes[2].as_str().unwrap().contains("Swiftype lacks"));
    world.drain().await;
    let path = format!("{BOOKS}/search?sort_field[books]=price&sort_direction[books]=asc");
    assert_eq!(column(&api.get(&path).await.json["records"]["books"], "external_id"), "1 0");
}
