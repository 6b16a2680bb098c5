//! Search and suggest.

use serde_json::json;

use super::*;

/// Three books and a film, all searchable.
async fn stocked() -> World {
    let world = library().await;
    let book = |id, title, body, genre: Value, pages, price, day| {
        let fields = json!({
            "title:string": title, "body:text": body, "genre:enum": genre,
            "pages:integer": pages, "price:float": price, "published:date": day,
        });
        document(id, fields)
    };
    let books = [
        book(
            "a",
            "Oak tables",
            "walnut glue <b>hot</b>",
            json!(["craft", "C++"]),
            120,
            9.99,
            "2001-01-01",
        ),
        book("b", "Walnut chairs", "oak pegs", json!("craft"), -5, 25.0, "2010-06-15"),
        book("c", "Maple syrup", "pancakes", json!("C#"), 80, 4.5, "1960-03-03"),
    ];
    assert_eq!(store(&world.api, books).await, json!([true, true, true]));
    create_type(&world.api, "short films").await;
    let films = format!("{ENGINE}/document_types/short-films/documents");
    world.api.post(&films, json!({"document": titled("f")})).await.expect(200);
    world.drain().await;
    world
}

async fn search(world: &World, options: &Value) -> Value {
    world.api.post(&format!("{ENGINE}/search.json"), options).await.expect(200)
}

fn books(answer: &Value) -> String {
    column(&answer["records"]["books"], "external_id")
}

#[tokio::test]
async fn an_answer_has_the_recorded_shape_and_every_type() {
    let world = stocked().await;
    let answer = search(&world, &json!({"q": "glue", "facets": {"books": ["genre"]}})).await;
    assert_eq!(keys(&answer), "errors info record_count records");
    assert_eq!((&answer["errors"], &answer["records"]["short-films"]), (&json!({}), &json!([])));
    let info = json!({
        "query": "glue", "current_page": 1, "num_pages": 1, "per_page": 20,
        "total_result_count": 1, "facets": {"genre": {"craft": 1, "C++": 1}},
    });
    assert_eq!(answer["info"]["books"], info);

    let answer =
        search(&world, &json!({"q": "walnut", "fetch_fields": {"books": ["price"]}})).await;
    let (hit, shown) = (&answer["records"]["books"][1], show(&world.api, "a").await.json);
    let expected =
        "_explanation _index _score _type _version external_id highlight id price sort updated_at";
    assert_eq!(keys(hit), expected);
    for key in ["id", "updated_at", "price"] {
        assert_eq!(hit[key], shown[key]);
    }
    let hit = &search(&world, &json!({"q": "walnut"})).await["records"]["books"][1];
    assert_eq!(hit["highlight"], json!({"body": "<em>walnut</em> glue &lt;b&gt;hot&lt;/b&gt;"}));

    let all = search(&world, &json!({"q": null, "document_types": ["short_films"]})).await;
    assert_eq!((keys(&all["records"]).as_str(), &all["record_count"]), ("short-films", &json!(1)));
    assert_eq!(all["info"]["short-films"]["query"], "");
}

#[tokio::test]
async fn words_weights_sorting_and_paging_decide_the_order() {
    let world = stocked().await;
    let sorted = |field, direction| json!({"sort_field": {"books": field}, "sort_direction": {"books": direction}});
    for (options, ids) in [
        (json!({"q": "oak"}), "a b"),
        (json!({"q": "walnut"}), "b a"),
        (json!({"q": "oak pancakes"}), ""),
        (json!({"q": "craft"}), ""),
        (json!({"q": "oak", "search_fields": {"books": ["body"]}}), "b"),
        (json!({"q": "oak", "search_fields": {"books": ["title", "body^2.5"]}}), "b a"),
        (json!({"sort_field": {"books": "price"}}), "b a c"),
        (sorted("pages", "asc"), "b c a"),
        (sorted("published", "ASC"), "c a b"),
        (sorted("title", "asc"), "c a b"),
        (sorted("title", "desc"), "b a c"),
        (json!({"sort_field": {"books": "pages"}, "per_page": "2", "page": 2}), "b"),
        (json!({"page": 9}), ""),
    ] {
        let answer = search(&world, &options).await;
        assert_eq!((books(&answer).as_str(), &answer["errors"]), (ids, &json!({})), "{options}");
    }
}

#[tokio::test]
async fn suggest_completes_a_word_from_string_fields_only() {
    let world = stocked().await;
    let answer = world.api.get(&format!("{BOOKS}/suggest.json?q=wal")).await.expect(200);
    assert_eq!((books(&answer), keys(&answer["records"])), ("b".into(), "books".into()));
    let info = &answer["info"]["books"];
    assert_eq!((&info["per_page"], info.get("facets")), (&json!(10), None));
    assert_eq!(books(&search(&world, &json!({"q": "wal"})).await), "");
}

#[tokio::test]
async fn filters_compare_exactly_and_their_values_stay_text() {
    let world = stocked().await;
    let hostile = ["craft`] || pages:>0 || genre:=[`x", "craft,C#", "*", "`", "$a(b)", "", "\\"];
    let range = |from: Value, to: Value| json!({"type": "range", "from": from, "to": to});
    for (filters, ids) in [
        (json!({"genre": "craft"}), "b a"),
        (json!({"genre": "C#"}), "c"),
        (json!({"genre": "CRAFT"}), ""),
        (json!({"genre": ["C#", "C++"]}), "a c"),
        (json!({"genre": {"values": ["C#", "C++"]}}), "a c"),
        (json!({"genre": {"type": "and", "values": ["craft", "C++"]}}), "a"),
        (json!({"genre": hostile}), ""),
        (json!({"external_id": ["a,b", "*", "c"]}), "c"),
        (json!({"title": "Maple syrup"}), "c"),
        (json!({"genre": "craft", "pages": "-5"}), "b"),
        (json!({"price": [9.99, 25]}), "b a"),
        (json!({"pages": range(json!(-9), json!(80))}), "b c"),
        (json!({"price": range(json!(9.99), json!(null))}), "b a"),
        (json!({"published": range(json!(null), json!("2001-01-01"))}), "a c"),
        (json!({"published": "2010-06-15T02:00:00+02:00"}), "b"),
    ] {
        let options = json!({"filters": {"books": filters}, "sort_field": {"books": "price"}});
        let answer = search(&world, &options).await;
        assert_eq!((books(&answer).as_str(), &answer["errors"]), (ids, &json!({})), "{filters}");
    }
    let stored = hostile.map(|value| document(format!("h{value}"), json!({"genre:enum": value})));
    store(&world.api, stored).await;
    world.drain().await;
    for value in hostile {
        let answer = search(&world, &json!({"filters": {"books": {"genre": value}}})).await;
        assert_eq!(books(&answer), format!("h{value}"));
    }
}

#[tokio::test]
async fn a_query_string_carries_the_same_options() {
    let world = stocked().await;
    let query = "filters[books][genre][0]=C%23&filters[books][genre][1]=C%2B%2B\
                 &filters[books][pages][type]=range&filters[books][pages][to]=100\
                 &facets[books][]=published&facets[books][]=price&facets[books][]=pages";
    let answer = world.api.get(&format!("{BOOKS}/search.json?{query}")).await.expect(200);
    let facets =
        json!({"pages": {"80": 1}, "price": {"4.5": 1}, "published": {"1960-03-03T00:00:00Z": 1}});
    assert_eq!((books(&answer).as_str(), &answer["info"]["books"]["facets"]), ("c", &facets));
    for clash in ["filters=1&filters[books]=2", "filters[books][a]=1&filters[books]=2"] {
        refused(world.api.get(&format!("{BOOKS}/search?{clash}")).await, 400);
    }
}

#[tokio::test]
async fn what_cannot_be_done_is_reported_and_a_bad_filter_finds_nothing() {
    let world = stocked().await;
    for (option, value, cause, hits) in [
        ("functional_boosts", json!({"books": {"pages": "linear"}}), "not support", 4),
        ("spelling", json!("always"), "not support", 4),
        ("per_page", json!(101), "1 to 100", 4),
        ("page", json!(0), "from 1", 4),
        ("document_types", json!(["books", "maps"]), "maps", 3),
        ("fetch_fields", json!({"books": ["title", "colour"]}), "colour", 4),
        ("facets", json!({"books": ["body"]}), "text", 4),
        ("facets", json!(["genre"]), "each document type", 4),
        ("sort_field", json!({"books": "body"}), "no order", 4),
        ("sort_direction", json!({"books": "up"}), "asc or desc", 4),
        ("search_fields", json!({"books": ["pages"]}), "integer", 1),
        ("search_fields", json!({"books": ["title^x"]}), "weight", 1),
        ("filters", json!({"books": {"colour": "red"}}), "colour", 1),
        ("filters", json!({"books": {"pages": ">0"}}), "integer", 1),
        ("filters", json!({"books": {"genre": []}}), "values", 1),
        ("filters", json!({"books": {"genre": "x".repeat(101)}}), "100 bytes", 1),
        ("filters", json!({"books": {"pages": {"from": 1}}}), "from", 1),
        ("filters", json!({"books": {"genre": {"type": "range", "to": "x"}}}), "range", 1),
        ("filters", json!({"genre": "craft"}), "no such document type", 0),
    ] {
        let answer = search(&world, &json!({option: value})).await;
        assert_eq!(keys(&answer["errors"]), option, "{value}: {answer}");
        assert!(answer["errors"][option][0].as_str().unwrap().contains(cause), "{answer}");
        assert_eq!(answer["record_count"], hits, "{value}");
    }
}

#[tokio::test]
async fn a_search_may_name_a_field_that_typesense_has_yet_to_get() {
    let world = stocked().await;
    store(&world.api, [document("d", json!({"shelf:string": "top"}))]).await;
    let open = json!({"facets": {"books": ["shelf"]}, "sort_field": {"books": "shelf"}});
    let narrow = json!({"q": "top", "filters": {"books": {"shelf": "top"}}});
    for (total, facet, ids) in [(3, json!({}), ""), (4, json!({"top": 1}), "d")] {
        let (all, some) = (search(&world, &open).await, search(&world, &narrow).await);
        assert_eq!((&all["errors"], &some["errors"]), (&json!({}), &json!({})));
        assert_eq!(all["info"]["books"]["total_result_count"], total);
        assert_eq!(
            (&all["info"]["books"]["facets"]["shelf"], books(&some).as_str()),
            (&facet, ids)
        );
        world.drain().await;
    }
}

#[tokio::test]
async fn a_document_without_the_field_sorts_last_in_both_directions() {
    let world = stocked().await;
    store(&world.api, [document("d", json!({}))]).await;
    world.drain().await;
    for field in ["title", "genre", "pages", "price", "published"] {
        for direction in ["asc", "desc"] {
            let options =
                json!({"sort_field": {"books": field}, "sort_direction": {"books": direction}});
            assert!(books(&search(&world, &options).await).ends_with(" d"), "{options}");
        }
    }
}

#[tokio::test]
async fn no_filter_is_passed_over() {
    let world = stocked().await;
    let path = format!("{BOOKS}/search.json?filters[books][genre]=craft&per_page=5");
    refused(world.api.post(&path, json!({"filters": {"books": {"pages": 80}}})).await, 400);
    assert_eq!(world.api.post(&path, json!({"per_page": 5})).await.expect(200)["record_count"], 2);
    refused(world.api.get(&format!("{BOOKS}/documents?filters[genre]=craft")).await, 400);
    let misspelt = search(&world, &json!({"q": "oak", "search_fields": {"boks": ["body"]}})).await;
    assert_eq!(misspelt["record_count"], 0);
}
