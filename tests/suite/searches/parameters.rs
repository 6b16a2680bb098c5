//! A search's parameters are honoured or refused, also where Typesense would pass over them.

use serde_json::{Value, json};

use super::{SEARCH, hit_ids, refusal, shop};
use crate::harness::World;

async fn lamps() -> World {
    let lamp =
        |n: i32| json!({"id": n.to_string(), "title": "Lamp", "price": n, "published": n < 4});
    shop(&["title:string", "price:int32", "published:bool"], (1..=5).map(lamp).collect()).await
}

#[tokio::test]
async fn the_common_filter_holds_beside_each_searchs_own_and_other_parameters_override() {
    let world = lamps().await;
    let searches = json!({"searches": [
        {"collection": "shop", "filter_by": "price:2 || price:5", "sort_by": "price:asc"},
        {"collection": "shop", "filter_by": "", "limit": 1},
        {"collection": "shop", "filter_by": "price:1) || (price:5"},
        {"collection": "shop", "index": "other"},
    ]});
    for route in ["/multi_search", "/v1/multi_search"] {
        let path = format!("{route}?filter_by=published:true&sort_by=price:desc&per_page=2");
        let results = world.api.post(&path, &searches).await.expect(200)["results"].take();
        assert_eq!([hit_ids(&results[0]), hit_ids(&results[1])], ["2", "3 2"]);
        assert_eq!([&results[2]["code"], &results[3]["code"]], [400, 400]);
        let unknown = world.api.post(&format!("{route}?filter=price:1"), &searches).await;
        assert_eq!(unknown.expect(200)["results"][0]["code"], 400);
    }
}

#[tokio::test]
async fn a_value_that_typesense_would_pass_over_is_refused() {
    let world = lamps().await;
    for (search, parameter) in [
        (json!({"exhaustive_search": "yes"}), "exhaustive_search"),
        (json!({"prefix": "true,maybe"}), "prefix"),
        (json!({"q": "amp", "infix": "always"}), "infix"),
        (json!({"split_join_tokens": "sometimes"}), "split_join_tokens"),
        (json!({"text_match_type": "max"}), "text_match_type"),
        (json!({"drop_tokens_mode": "both_sides"}), "drop_tokens_mode"),
        (json!({"filter_by": ["title:=Lamp", "price:1"]}), "filter_by"),
        (json!({"limit": 1, "per_page": 2}), "limit"),
        (json!({"offset": 1, "page": 2}), "offset"),
    ] {
        assert!(refusal(&world, search).await.starts_with(parameter), "{parameter}");
    }
    let twice = r#"{"index": "shop", "filter_by": "price:1", "filter_by": ""}"#;
    let many = format!(r#"{{"searches": [{twice}]}}"#);
    for (path, body) in [(SEARCH, twice), ("/v1/multi_search", &many)] {
        assert!(world.api.post(path, body).await.refused(400, "invalid_request").contains("twice"));
    }
    for (prefix, found) in [("True", 5), ("1", 5), ("FALSE", 0)] {
        let search = json!({"q": "la", "prefix": prefix, "num_typos": 0});
        assert_eq!(world.api.search("shop", search).await["found"], found, "{prefix}");
    }
}

#[tokio::test]
async fn paging_by_limit_and_offset_is_honoured_or_refused() {
    let world = lamps().await;
    let page = |offset: i32| json!({"sort_by": "price:asc", "limit": 2, "offset": offset});
    assert_eq!(hit_ids(&world.api.search("shop", page(0)).await), "1 2");
    match world.typesense_release().await {
        24 => assert!(refusal(&world, page(1)).await.contains("needs Typesense 0.25")),
        _ => assert_eq!(hit_ids(&world.api.search("shop", page(1)).await), "2 3"),
    }
}

#[tokio::test]
async fn a_vector_that_does_not_fit_never_reaches_typesense() {
    let world = World::new().await;
    let fields = json!([
        {"name": "title", "type": "string"},
        {"name": "maker", "type": "object"},
        {"name": "sizes", "type": "float[]"},
        {"name": "v", "type": "float[]", "numDim": 3},
    ]);
    world.api.create_index("shop", fields).await;
    world.drain().await;
    world.proxy.take_calls();
    for query in ["v:([1,2])", "v:([1,2,3,4])", "maker.nope:([1,2,3])", "sizes:([1])", "v:([])"] {
        for q in [Value::Null, "lamp".into()] {
            let reason = refusal(&world, json!({"q": q, "vector_query": query})).await;
            assert!(reason.starts_with("vector_query"), "{query}: {reason}");
        }
    }
    assert!(world.proxy.take_calls().is_empty());
}
