//! `:=` and `:!=` ignore case and accents, and never confuse values that differ by a symbol.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Value, json};

use super::{SEARCH, hit_ids, matching, shop, store};

/// The values of one row equal each other, and no others.
const CLASSES: &[&[&str]] = &[
    &["45"],
    &["4.5"],
    &["4,5"],
    &["4 5"],
    &["-45"],
    &["C", "c"],
    &["C#", "c#"],
    &["C++"],
    &["$"],
    &["$$"],
    &[""],
    &["5*"],
    &["5"],
    &["€5"],
    &["eur5", "EUR5"],
    &["acme", "ACME", "Acme", "aCmE", "Acmé", " acme "],
    &["acme.", "ACMÉ."],
    &["red shoe", "Red Shoe", "Red shoe", "red  SHOE"],
    &["shoe red"],
    &["red-shoe", "Red-Shoe"],
    &["redshoe"],
    &["a`b\\", "A`B\\"],
    &["ab"],
    &["Straße", "strasse"],
    &["ёж", "ЁЖ"],
];

fn quoted(value: &str) -> String {
    format!("`{}`", value.replace('\\', "\\\\").replace('`', "\\`"))
}

/// Some values, each with its row of `CLASSES`.
fn pick(random: &mut StdRng, count: usize) -> (Vec<usize>, Vec<&'static str>) {
    let one = |_| {
        let class = random.random_range(0..CLASSES.len());
        (class, *CLASSES[class].choose(random).unwrap())
    };
    (0..count).map(one).unzip()
}

#[tokio::test]
async fn it_holds_for_values_lists_and_objects_and_after_changes() {
    let fields = ["one:string", "many:string[]", "box:object", "parts:object[]"];
    let world = shop(&fields, json!([{"id": "none"}])).await;
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..2 {
        let (mut documents, mut held) = (Vec::new(), Vec::new());
        for n in 0..80 {
            let (classes, values) = pick(&mut random, 1 + n % 4);
            documents.push(json!({
                "id": format!("{n:03}"), "one": values[0], "many": values,
                "box": {"inner": {"code": values[0]}},
                "parts": values.iter().map(|value| json!({"code": value})).collect::<Value>(),
            }));
            held.push(classes);
        }
        store(&world, documents.into()).await;
        for round in 0..120 {
            let (field, is_list) =
                [("one", false), ("many", true), ("box.inner.code", false), ("parts.code", true)]
                    [round % 4];
            let (wanted, values) = pick(&mut random, 1 + round % 3);
            let negated = random.random_bool(0.5);
            let values: Vec<_> = values.into_iter().map(quoted).collect();
            let filter = format!("{field}:{}=[{}]", ["", "!"][negated as usize], values.join(","));
            let passes = |classes: &[usize]| {
                let classes = if is_list { classes } else { &classes[..1] };
                classes.iter().any(|class| wanted.contains(class)) != negated
            };
            let expected = (0..).zip(&held).filter(|(_, classes)| passes(classes));
            let mut expected: Vec<_> = expected.map(|(n, _)| format!("{n:03}")).collect();
            expected.extend(negated.then(|| "none".to_owned()));
            assert_eq!(matching(&world, &filter).await, expected.join(" "), "{filter}");
        }
    }
}

#[tokio::test]
async fn it_holds_unquoted_beside_words_and_in_a_sort() {
    let documents = json!([
        {"id": "a", "title": "Boot", "size": ["4.5"], "lang": "C#"},
        {"id": "b", "title": "Boot", "size": ["45"], "lang": "C++"},
        {"id": "c", "title": "Boot", "size": ["4.5", "45"], "lang": "C"},
    ]);
    let world = shop(&["title:string", "size:string[]", "lang:string"], documents).await;
    let forty = |clause: &str| vec![clause; 40].join(" && ");
    for (filter, ids) in [
        ("size:=45", "b c"),
        ("size:=4.5", "a c"),
        ("size:!=45", "a"),
        ("size:!=4.5", "b"),
        ("size:=45 && size:!=4.5", "b"),
        ("lang:=c#", "a"),
        ("lang:=\"C#\"", "a"),
        ("lang:!=C# && lang:!=C", "b"),
        ("lang:!=C# || lang:!=C", "a b c"),
        (&forty("size:=45"), "b c"),
        (&forty("size:!=45"), "a"),
    ] {
        assert_eq!(matching(&world, filter).await, ids, "{filter}");
        let with_words = world.api.found("shop", json!({"q": "boot", "filter_by": filter})).await;
        assert_eq!(with_words.len(), ids.split(' ').count(), "{filter}");
    }
    for (order, first) in [("_eval(lang:=c#):desc", "a"), ("_eval(size:=45):asc", "a")] {
        let answer = world.api.search("shop", json!({"sort_by": order, "per_page": 1})).await;
        assert_eq!(hit_ids(&answer), first, "{order}");
        assert!(!answer.to_string().contains("_ps_"), "{answer}");
    }
}

#[tokio::test]
async fn long_values_are_told_apart() {
    let url = |end: &str| format!("https://shop.example/{}/{end}", "x".repeat(120));
    let documents = ["a-b", "ab"].map(|end| json!({"id": end, "url": url(end)}));
    let world = shop(&["url:string"], json!(documents)).await;
    assert_eq!(matching(&world, &format!("url:={}", url("A-B"))).await, "a-b");
    let reply = world.api.post(SEARCH, json!({"filter_by": format!("url:!={}", url("ab"))})).await;
    match world.typesense_release().await {
        24 => assert!(reply.refused(400, "invalid_request").contains("0.25")),
        _ => assert_eq!(hit_ids(&reply.expect(200)), "a-b"),
    }
}

#[tokio::test]
async fn a_field_that_is_added_finds_its_values_throughout_and_ends_exact() {
    let document = |size| json!({"id": size, "size": size, "box": {"size": size}});
    let world = shop(&["title:string"], json!([document("4.5"), document("45")])).await;
    for (name, kind, path) in [("size", "string", "size"), ("box", "object", "box.size")] {
        let fields = json!({"fields": [{"name": name, "type": kind, "optional": true}]});
        world.api.send(Method::PATCH, "/v1/indexes/shop", fields).await.expect(200);
        let search = json!({"filter_by": format!("{path}:=4.5")});
        while world.worker.turn().await.unwrap() {
            let reply = world.api.post(SEARCH, &search).await;
            // Typesense may have yet to hear of the field.
            assert!(reply.status == 400 || hit_ids(&reply.json).contains("4.5"), "{}", reply.text);
        }
        world.pass(4, 2).await;
        assert_eq!(matching(&world, &format!("{path}:=45")).await, "45");
    }
}
