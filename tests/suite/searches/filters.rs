//! Each form of Typesense's filters has its meaning there, or draws a 400.

use serde_json::{Value, json};

use super::{hit_ids, matching, refusal, shop, store};
use crate::harness::World;

async fn shoes() -> World {
    let fields = [
        "title:string",
        "brand:string",
        "price:string",
        "stock:int32",
        "flags:bool[]",
        "address:object",
        "place:geopoint",
    ];
    let documents = json!([
        {"id": "a", "title": "red shoe", "brand": "Acme Corp", "price": "20", "stock": 1,
         "flags": [true], "address": {"zip": "02134", "floor": 2, "note": "true"},
         "place": [48.85, 2.35]},
        {"id": "b", "title": "shoe, red", "brand": "Bolt", "price": "100", "stock": 2,
         "flags": [false], "address": {"zip": "2134", "floor": 12, "note": "1.50"}},
        {"id": "*", "title": "hat", "brand": "Acorn"},
    ]);
    shop(&fields, documents).await
}

#[tokio::test]
async fn these_mean_the_same_on_every_server() {
    let world = shoes().await;
    for (filter, ids) in [
        ("id:*", "* a b"),
        ("id:[a, *]", "* a b"),
        ("id:!=*", ""),
        ("id:`*`", "*"),
        ("title:red shoe", "a b"),
        ("title:\"red\"", "a b"),
        ("title:=\"red shoe\"", "a"),
        ("price:=`>20`", ""),
        ("address.zip:=[02134]", "a"),
        ("address.zip:02134", "a"),
        ("address.zip:!=2134", "* a"),
        ("address.note:=[1.50, true]", "a b"),
        ("address.floor:>3", "b"),
        ("address.floor:=[`2`]", "a"),
        ("flags:!=[true, false]", "*"),
        ("place:(48.8, 2.3, 10 km)", "a"),
        ("place:(48, 2, 48, 3, 49, 3, 49, 2)", "a"),
    ] {
        assert_eq!(matching(&world, filter).await, ids, "{filter}");
    }
}

#[tokio::test]
async fn these_work_where_the_server_has_them_and_are_refused_elsewhere() {
    let world = shoes().await;
    let is_old = world.typesense_release().await == 24;
    for (filter, ids) in [
        ("brand:!acme", "* b"),
        ("brand:![acme, bolt]", "*"),
        ("brand:ac*", "* a"),
        ("brand:=[acme c*, bolt]", "a b"),
        ("stock:!=1", "* b"),
        ("stock:!=1 && stock:!=2", "*"),
        ("stock:!1", "* b"),
        ("id:!=a", "* b"),
        ("id:!a", "* b"),
    ] {
        match is_old {
            true => {
                let reason = refusal(&world, json!({"filter_by": filter})).await;
                assert!(reason.contains("or later, and this is 0.24"), "{filter}: {reason}");
            }
            false => assert_eq!(matching(&world, filter).await, ids, "{filter}"),
        }
    }
    if !is_old {
        let brand = |n| json!({"id": format!("z{n}"), "brand": format!("zed{n}")});
        store(&world, (0..60).map(brand).collect::<Value>()).await;
        assert_eq!(world.api.search("shop", json!({"filter_by": "brand:zed*"})).await["found"], 60);
    }
}

#[tokio::test]
async fn these_would_get_another_meaning_and_are_refused() {
    let world = shoes().await;
    for (filter, cause) in [
        ("title:!\"red shoe\"", "phrase"),
        ("title:=[\"shoe, red\"]", "not closed"),
        ("price:>20", "of type string"),
        ("price:[10..30]", "of type string"),
        ("price:=[<=20]", "of type string"),
        ("address.zip:>2000", "of type string"),
        ("address.floor:=two", "of type int64"),
        ("address.nope:=1", "no document has the field"),
        ("brand:==Bolt", "operators"),
        ("brand:[!Bolt]", "operators"),
        ("brand:*", "letter or a digit"),
        ("id:a*", "no prefix"),
        ("id:>a", "number field"),
        ("place:(48.8, 2.3, 10)", "unit"),
        ("place:(122.3, 48.8, 10 km)", "latitude"),
        ("place:(48, 2, 48, 3, 49, 3, 49)", "corners"),
    ] {
        let reason = refusal(&world, json!({"filter_by": filter})).await;
        assert!(reason.contains(cause), "{filter}: {reason}");
    }
}

#[tokio::test]
async fn a_sort_reads_its_filter_in_the_same_way() {
    let world = shoes().await;
    let search = json!({"sort_by": "_eval(address.zip:=02134):desc", "per_page": 1});
    assert_eq!(hit_ids(&world.api.search("shop", search).await), "a");
    for (order, cause) in [("_eval(price:>20):desc", "string"), ("_eval(id:a):desc", "no id")] {
        assert!(refusal(&world, json!({"sort_by": order})).await.contains(cause), "{order}");
    }
}
