//! The differences from Typesense that are meant. docs/typesense.md has a row for each, under its name.

use serde_json::{Value, json};

use super::unique_name;
use crate::harness::{Caller, World};

/// A method, a path in which `C` stands for the collection's, and a body. `NAME` is its name.
type Call = (&'static str, &'static str, &'static str);

/// Each has a name, and calls. Penstock's answer to the last has the status and holds the text, which
/// Typesense's answer does not. They start from an empty collection with a declared `n`, and `auto`.
#[rustfmt::skip]
const MEANT: &[(&str, &[Call], u16, &str)] = &[
    ("A decimal in a detected whole number", &[
        ("POST", "C/documents", r#"{"id": "1", "price": 9}"#),
        ("POST", "C/documents", r#"{"id": "2", "price": 9.99}"#),
    ], 201, "9.99"),
    ("A decimal in a declared whole number", &[("POST", "C/documents", r#"{"n": 9.99}"#)], 400, "`n`"),
    ("A decimal as text", &[
        ("POST", "C/documents", r#"{"id": "1", "code": "a"}"#),
        ("POST", "C/documents", r#"{"id": "2", "code": 1.2345678}"#),
    ], 201, r#""1.2345678""#),
    ("A number out of range", &[("POST", "C/documents", r#"{"n": 4294967296}"#)], 400, "out of range"),
    ("A refused document's fields", &[
        ("POST", "C/documents", r#"{"id": "1", "code": 1, "n": "x"}"#),
        ("POST", "C/documents", r#"{"id": "2", "code": "a"}"#),
    ], 201, r#""code":"a""#),
    ("A null for an optional object", &[
        ("DELETE", "C", ""),
        ("POST", "/collections", r#"{"name": "NAME", "enable_nested_fields": true,
                                     "fields": [{"name": "o", "type": "object", "optional": true}]}"#),
        ("POST", "C/documents", r#"{"id": "1", "o": null}"#),
    ], 201, r#"{"id":"1"}"#),
    ("A generated id", &[("POST", "C/documents", "{}"), ("GET", "C/documents/0", "")], 404, "id: 0"),
    ("An increment that cannot be applied", &[
        ("POST", "C/documents", r#"{"id": "1", "code": "a"}"#),
        ("PATCH", "C/documents/1", r#"{"$operations": {"increment": {"code": 1}}}"#),
    ], 400, "whole number"),
    ("A key that is given twice", &[("POST", "C/documents", r#"{"n": 1, "n": 2}"#)], 400, "more than once"),
    ("A misspelt `dirty_values` or flag", &[("POST", "C/documents?dirty_values=dorp", "{}")], 400, "dirty_values"),
    ("The order of an export", &[
        ("POST", "C/documents/import", "{\"id\": \"b\"}\n{\"id\": \"a\"}"),
        ("GET", "C/documents/export", ""),
    ], 200, "{\"id\":\"a\"}\n{\"id\":\"b\"}"),
    ("Symbols in `:=`", &[
        ("POST", "C/documents", r#"{"id": "1", "size": "4.5"}"#),
        ("DELETE", "C/documents?filter_by=size:=45", ""),
    ], 200, r#""num_deleted":0"#),
    ("A filter that only Typesense can evaluate", &[
        ("POST", "C/documents", r#"{"id": "1", "code": "abc"}"#),
        ("DELETE", "C/documents?filter_by=code:ab*", ""),
    ], 400, "prefix"),
    ("A filter that Typesense would ignore", &[
        ("POST", "C/documents", r#"{"id": "1", "n": 1}"#),
        ("DELETE", "C/documents/1?filter_by=n:2", ""),
    ], 400, "filter_by"),
    ("An alias named like a collection", &[("PUT", "/aliases/NAME", r#"{"collection_name": "x"}"#)], 409, "conflicts"),
    ("A short key", &[
        ("POST", "/keys", r#"{"description": "", "actions": ["x"], "collections": ["NAME"], "value": "k1"}"#),
    ], 400, "16 to 256"),
];

async fn last_answer(client: &Caller, calls: &[Call]) -> (u16, String) {
    let name = unique_name("difference");
    let collection = format!("/collections/{name}");
    let fields: Value =
        json!([{"name": "n", "type": "int32", "optional": true}, {"name": ".*", "type": "auto"}]);
    client.post("/collections", json!({"name": name, "fields": fields})).await.expect(201);
    let mut last = None;
    for (method, path, body) in calls {
        let path =
            path.strip_prefix('C').map_or(path.to_string(), |rest| collection.clone() + rest);
        let (path, body) = (path.replace("NAME", &name), body.replace("NAME", &name));
        last = Some(client.send(method.parse().unwrap(), &path, body).await);
    }
    client.delete(&collection).await.expect(200);
    last.map(|reply| (reply.status, reply.text)).unwrap()
}

#[tokio::test]
async fn each_listed_difference_is_real() {
    let world = World::new().await;
    for &(name, calls, status, text) in MEANT {
        let is_as_listed = |answer: &(u16, String)| answer.0 == status && answer.1.contains(text);
        let ours = last_answer(&world.api.as_typesense_client(), calls).await;
        assert!(is_as_listed(&ours), "{name}: {ours:?}");
        let theirs = last_answer(&world.direct(), calls).await;
        assert!(!is_as_listed(&theirs), "{name} is no difference: {theirs:?}");
    }
}

#[test]
fn the_docs_list_just_these() {
    let page = include_str!("../../../docs/typesense.md");
    let (_, section) = page.split_once("| The same call with |").unwrap();
    let rows = section.lines().skip(2).take_while(|line| line.starts_with('|'));
    let documented = Vec::from_iter(rows.map(|row| row.split('|').nth(1).unwrap().trim()));
    assert_eq!(documented, Vec::from_iter(MEANT.iter().map(|difference| difference.0)));
}
