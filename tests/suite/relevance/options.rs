//! Field and index options, dotted names, and schemas that are copied from Typesense.

use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::harness::Reply;

fn named(names: &[&str]) -> Value {
    (1..)
        .zip(names)
        .map(|(n, name)| json!({"id": n.to_string(), "name": name, "pop": n % 3}))
        .collect()
}

async fn words(world: &World, q: &str) -> String {
    found(world, json!({"q": q, "num_typos": 0, "prefix": false, "drop_tokens_threshold": 0})).await
}

#[tokio::test]
async fn a_word_after_a_hyphen_or_a_slash_is_found_in_a_new_index_and_once_a_schema_is_given_anew()
{
    let fields = json!([{"name": "name", "type": "string"}]);
    let world = World::new().await;
    create(&world, fields.clone()).await;
    // As an index from before there were options.
    world
        .sql
        .batch_execute("UPDATE collections SET schema = schema::jsonb - 'options'")
        .await
        .unwrap();
    store(&world, named(&["Anti-theft lock", "Black/Orange"])).await;
    for (options, expected) in [
        (json!({}), ["", ""]),
        (json!({"fields": fields}), ["1", "2"]),
        (json!({"tokenSeparators": ["/"]}), ["", "2"]),
        (json!({"fields": fields}), ["", "2"]),
        (json!({"rollback": true}), ["1", "2"]),
    ] {
        reindex(&world, options.clone()).await;
        assert_eq!(
            [words(&world, "theft").await, words(&world, "orange").await],
            expected,
            "{options}"
        );
    }
    assert_eq!(matching(&world, "name:anti-theft && name:lock/anti").await, "1");
    assert_eq!(world.api.create_index("new", fields).await["tokenSeparators"], json!(["-", "/"]));
}

#[tokio::test]
async fn swiftypes_routes_find_a_word_after_a_hyphen() {
    let world = World::new().await;
    let (api, engine) = (&world.api, "/api/v1/engines/site");
    let post = async |path: &str, mut body: Value| {
        body["auth_token"] = api.key.clone().into();
        Reply::to(api.request(Method::POST, path).json(&body)).await.expect(200)
    };
    post("/api/v1/engines", json!({"engine": {"name": "site"}})).await;
    post(&format!("{engine}/document_types"), json!({"document_type": {"name": "pages"}})).await;
    let title = json!({"name": "title", "type": "string", "value": "Anti-theft lock"});
    post(
        &format!("{engine}/document_types/pages/documents"),
        json!({"document": {"external_id": "a", "fields": [title]}}),
    )
    .await;
    world.drain().await;
    assert_eq!(post(&format!("{engine}/search"), json!({"q": "theft"})).await["record_count"], 1);
}

#[tokio::test]
async fn locales_infixes_symbols_and_a_default_order_work_and_outlive_a_loss() {
    let schema = json!({
        "fields": [
            {"name": "name", "type": "string", "infix": true},
            {"name": "zh", "type": "string", "locale": "zh", "optional": true},
            {"name": "ru", "type": "string", "locale": "ru", "optional": true},
            {"name": "note", "type": "int32", "index": false, "optional": true},
            {"name": "pop", "type": "int32"},
        ],
        "defaultSortingField": "pop", "symbolsToIndex": ["+", "#", "$"],
    });
    let mut documents = named(&["C++ primer", "C# in depth", "K83913.39F29.59444AT $$"]);
    (documents[0]["zh"], documents[1]["ru"]) = (json!("无线蓝牙耳机降噪"), json!("МОСКВА"));
    let world = shop(schema, documents).await;
    for _ in 0..2 {
        for (q, expected) in
            [("耳机", "1"), ("москва", "2"), ("c++", "1"), ("c#", "2"), ("39F29", "")]
        {
            assert_eq!(words(&world, q).await, expected, "{q}");
        }
        assert_eq!(found(&world, json!({"q": "39F29", "infix": "always"})).await, "3");
        assert_eq!(
            [matching(&world, "name:c++").await, matching(&world, "name:`$$`").await],
            ["1", "3"]
        );
        assert_eq!(matching(&world, "ru:=москва").await, "2");
        assert_eq!(matching(&world, "ru:!=moskva").await, "1 2 3");
        assert_eq!(hits(&world.api, json!({})).await, "2 1 3");
        lose_collection(&world).await;
    }
    assert!(refusal(&world.api, json!({"filter_by": "note:1"})).await.contains("index: false"));
    assert!(
        refusal(&world.api, json!({"q": "x", "query_by": "zh", "infix": "always"}))
            .await
            .contains("infix")
    );
    let wrong =
        world.api.upsert("shop", json!([{"id": "x", "name": "x", "pop": 1, "note": "s"}])).await;
    assert_eq!(wrong["receipts"][0]["errors"][0]["field"], "note");
}

#[tokio::test]
async fn an_option_that_the_server_lacks_is_reported_on_the_index() {
    let fields = json!([
        {"name": "name", "type": "string", "stem": true},
        {"name": "code", "type": "string", "tokenSeparators": ["."], "optional": true},
        {"name": "pop", "type": "int32", "rangeIndex": true},
        {"name": "area", "type": "geopolygon", "optional": true},
    ]);
    let mut documents = named(&["running", "run"]);
    (documents[0]["code"], documents[0]["area"]) =
        (json!("ab.cd"), json!([0, 0, 0, 1, 1, 1, 1, 0]));
    let world = shop(fields, documents).await;
    let warnings = index(&world).await["warnings"].to_string();
    let options = ["stem", "token_separators", "range_index", "geopolygon"];
    let is_recent = world.typesense_release().await >= 28;
    assert_eq!(options.map(|option| warnings.contains(option)), [!is_recent; 4], "{warnings}");
    assert_eq!(matching(&world, "name:!=run").await, "1");
    if is_recent {
        assert_eq!([words(&world, "runs").await, words(&world, "cd").await], ["1 2", "1"]);
        assert_eq!(matching(&world, "area:(0.5, 0.5)").await, "1");
    } else {
        assert!(
            refusal(&world.api, json!({"filter_by": "area:(0.5, 0.5)"}))
                .await
                .contains("Typesense 28")
        );
    }
}

#[tokio::test]
async fn the_inner_product_ranks_vectors_otherwise_than_the_cosine() {
    let vector =
        |name, distance| json!({"name": name, "type": "float[]", "numDim": 2, "vecDist": distance});
    let documents = json!([{"id": "long", "cos": [3.5, 3.5], "ip": [3.5, 3.5]}, {"id": "near", "cos": [0.9, 0.1], "ip": [0.9, 0.1]}]);
    let world = shop(json!([vector("cos", "cosine"), vector("ip", "ip")]), documents).await;
    assert_eq!(hits(&world.api, json!({"vector_query": "cos:([1, 0], k:2)"})).await, "near long");
    assert_eq!(hits(&world.api, json!({"vector_query": "ip:([1, 0], k:2)"})).await, "long near");
    assert_eq!(hits(&world.api, json!({"vector_query": "cos:([], id: near)"})).await, "long");
}

#[tokio::test]
async fn a_dotted_name_is_a_path_or_a_flat_key() {
    let level = |n| json!({"name": format!("categories.lvl{n}"), "type": "string[]", "facet": true, "optional": true});
    let maker = json!({"name": "maker.name", "type": "string", "optional": true});
    let documents = json!([
        {"id": "flat", "categories.lvl0": ["Home"], "categories.lvl1": ["Home > Lamps"], "maker.name": "Acme"},
        {"id": "nested", "categories": {"lvl0": ["Home"], "other": 1}, "maker": {"name": "Acme+"}},
    ]);
    for parents in [json!([]), json!([{"name": "maker", "type": "object", "optional": true}])] {
        let mut fields = vec![level(0), level(1), level(2), maker.clone()];
        fields.extend(parents.as_array().unwrap().clone());
        let world = shop(fields.into(), documents.clone()).await;
        assert_eq!(world.api.searchable("shop").await, documents);
        let facets =
            world.api.search("shop", json!({"facet_by": "categories.*"})).await["facet_counts"]
                .take();
        assert_eq!(
            [0, 1, 2].map(|n| facets[n]["counts"][0]["count"].as_u64()),
            [Some(2), Some(1), None]
        );
        assert_eq!(matching(&world, "categories.lvl1:=`Home > Lamps`").await, "flat");
        assert_eq!(matching(&world, "maker.name:=acme+").await, "nested");
        assert_eq!(found(&world, json!({"q": "acme", "query_by": "maker"})).await, "flat nested");
        assert_eq!(
            hits(&token(&world.api, json!({"filter_by": "maker.name:=Acme"})).await, json!({}))
                .await,
            "flat"
        );
        let wrong = world.api.upsert("shop", json!([{"id": "x", "maker": {"name": 1}}])).await;
        assert_eq!(wrong["receipts"][0]["errors"][0]["field"], "maker.name");
    }
}

#[tokio::test]
async fn a_level_that_no_document_has_is_an_empty_facet() {
    let fields = json!([{"name": "categories", "type": "object", "facet": true}]);
    let world = shop(fields, json!([{"id": "a", "categories": {"lvl0": "Home"}}])).await;
    let answer =
        world.api.search("shop", json!({"facet_by": "categories.lvl0,categories.lvl1"})).await;
    assert_eq!(answer["facet_counts"][0]["counts"][0]["value"], "Home");
    assert_eq!(
        answer["facet_counts"][1],
        json!({"field_name": "categories.lvl1", "counts": [], "stats": {}})
    );
}

#[tokio::test]
async fn what_typesense_shows_for_a_collection_makes_the_same_collection() {
    let world = World::new().await;
    let name = format!("copied_{}", world.organization);
    let original = json!({
        "name": name, "enable_nested_fields": true, "default_sorting_field": "pop",
        "token_separators": ["_"], "symbols_to_index": ["+"],
        "fields": [
            {"name": "name", "type": "string", "locale": "th", "infix": true, "sort": true},
            {"name": "pop", "type": "int32"},
            {"name": "at", "type": "geopoint", "optional": true},
            {"name": "near", "type": "float[]", "num_dim": 2, "vec_dist": "ip", "optional": true},
            {"name": "spec", "type": "object", "facet": true, "optional": true},
            {"name": "either", "type": "auto"},
            {"name": ".*_facet", "type": "string*", "facet": true},
        ],
    });
    world.typesense(Method::POST, "/collections", original).await.expect(201);
    let document = json!({"id": "a", "name": "n", "pop": 1, "spec": {"Size (cm)": 4}, "either": 1, "a_facet": "x"});
    world
        .typesense(Method::POST, &format!("/collections/{name}/documents"), &document)
        .await
        .expect(201);
    let shown = world.typesense(Method::GET, &format!("/collections/{name}"), "").await.expect(200);

    assert_eq!(world.api.post("/v1/indexes", &shown).await.expect(201)["slug"], name);
    world.api.delete(&format!("/v1/indexes/{name}")).await.expect(204);
    create(&world, shown.clone()).await;
    store(&world, json!([document])).await;
    assert_eq!(reindex(&world, shown.clone()).await["status"], "complete");
    assert_eq!(index(&world).await["warnings"], json!([]));
    let made = format!("/collections/{}", world.collection("live").await);
    let made = world.typesense(Method::GET, &made, "").await.expect(200);
    for option in
        ["default_sorting_field", "token_separators", "symbols_to_index", "enable_nested_fields"]
    {
        assert_eq!(made[option], shown[option], "{option}");
    }
    let is_pattern = |field: &&Value| field["type"] == "auto" || field["type"] == "string*";
    for field in shown["fields"].as_array().unwrap().iter().filter(|field| !is_pattern(field)) {
        assert!(made["fields"].as_array().unwrap().contains(field), "{field} is not in {made}");
    }
}

#[tokio::test]
async fn what_penstock_cannot_do_with_a_schema_is_refused_by_name() {
    let world = World::new().await;
    let text = |option: &str, value: Value| json!({"fields": [{"name": "a", "type": "string", option: value}]});
    for (mut schema, reason) in [
        (text("reference", json!("other.id")), "no joins"),
        (text("stem_dictionary", json!("plurals")), "whole server"),
        (text("locale", json!("japanese")), "two lowercase letters"),
        (text("rangeIndex", json!(true)), "for numbers"),
        (text("infx", json!(true)), "unknown option"),
        (json!({"fields": [{"name": "(.*", "type": "auto"}]}), "regular expression"),
        (json!({"fields": [], "synonym_sets": ["a"]}), "synonym_sets"),
        (json!({"fields": [], "tokenSeparators": ["é"]}), "ASCII"),
        (json!({"fields": [], "token_seperators": []}), "token_seperators"),
        (
            json!({"fields": [{"name": "a", "type": "int32", "optional": true}], "defaultSortingField": "a"}),
            "required",
        ),
    ] {
        schema["slug"] = "shop".into();
        let reply = world.api.post("/v1/indexes", &schema).await;
        assert!(reply.refused(400, "invalid_request").contains(reason), "{schema}: {}", reply.text);
    }
}
