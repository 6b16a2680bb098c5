use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Map, Value, json};

use super::*;
use crate::testing::seeded;

/// Few keys, so that a patch and its target share many, and some that need escapes.
fn objects_of(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    vec((select(&["a", "b", "c", "", "é\"\n", "{"]), values), 0..4).prop_map(Value::from_iter)
}

fn objects() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        select(vec![json!(null), json!(true), json!(1), json!(-2.5), json!("null")]),
        r#"(["\\{/é\x00😀]|(?s:.)){0,3}"#.prop_map(Value::from),
    ];
    objects_of(leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![3 => objects_of(inner.clone()), 1 => vec(inner, 0..3).prop_map(Value::from)]
    }))
}

/// The algorithm of RFC 7396, section 2.
fn merge_patch(target: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else { return patch };
    let mut target = if let Value::Object(target) = target { target } else { Map::new() };
    for (name, value) in patch {
        if value.is_null() {
            target.shift_remove(&name);
        } else {
            let current = target.entry(name).or_insert(Value::Null);
            *current = merge_patch(current.take(), value);
        }
    }
    target.into()
}

/// The same JSON with spaces between its tokens, and `\u` escapes for what is not ASCII.
fn respelled(value: &Value) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("{value:#}").encode_utf16().map(escape).collect()
}

fn id() -> DocumentId {
    "p1".parse().expect("a valid id")
}

fn stored(text: &str) -> Document {
    let entries = json::entries(text).expect("an object");
    Document::validated(&id(), &entries, &Schema::default()).expect("a valid document").document
}

fn patched(text: &str, patch: &str) -> Document {
    let patch = Patch { json: patch, format: Format::Native, keeps_other_keys: true };
    Document::patched(&id(), &stored(text).body, patch, &Schema::default())
        .expect("a valid patch")
        .document
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_patch_gives_what_rfc_7396_says(target in objects(), patch in objects()) {
        let document = patched(&target.to_string(), &respelled(&patch));
        let expected = stored(&merge_patch(target, patch).to_string());
        prop_assert_eq!((document.body, document.hash), (expected.body, expected.hash));
    }

    #[test]
    fn every_spelling_is_stored_as_the_same_compact_text(object in objects()) {
        let mut expected = Map::from_iter([("id".to_owned(), json!("p1"))]);
        expected.extend(object.as_object().cloned().unwrap_or_default());
        prop_assert_eq!(stored(&respelled(&object)).body, Value::from(expected).to_string());
    }

    #[test]
    fn the_hash_follows_the_content_but_not_the_order_of_top_level_keys(
        object in objects(),
        patch in objects(),
    ) {
        let hash = |object: &Value| stored(&object.to_string()).hash;
        let reversed = object.as_object().cloned().into_iter().flatten().rev().collect();
        prop_assert_eq!(hash(&reversed), hash(&object));
        let other = merge_patch(object.clone(), patch);
        prop_assert!(other == object || hash(&other) != hash(&object));
    }

    #[test]
    fn numbers_keep_their_digits(number in r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,25})?([eE][+-]?[0-9])?") {
        let document = patched(&format!(r#"{{"a": [{number}]}}"#), &format!(r#"{{"b": {number}}}"#));
        prop_assert_eq!(document.body, format!(r#"{{"id":"p1","a":[{number}],"b":{number}}}"#));
    }
}

/// Stored documents and Typesense's records hold hashes that earlier releases made.
#[test]
fn the_hash_does_not_change() {
    let document = stored(r#"{"b": [1.0], "a": "x"}"#);
    assert_eq!(document.hash, Sha256::digest(r#","a":"x","b":[1.0]"#)[..16]);
}

#[test]
fn a_patch_cannot_store_an_id_or_a_version() {
    let document = patched(r#"{"a": 1}"#, r#"{"id": "other", "_version": 7}"#);
    assert_eq!(document.body, r#"{"id":"p1","a":1}"#);
}

#[test]
fn what_typesense_would_alter_is_refused() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for (value, expected) in [
        (&*nested(31), None),
        (&*nested(32), Some(FailureCode::DocumentTooDeep)),
        ("18446744073709551615", None),
        ("18446744073709551616", Some(FailureCode::OutOfRange)),
        ("1e999", Some(FailureCode::OutOfRange)),
        (r#"{"k": 1, "\u006b": 2}"#, Some(FailureCode::DuplicateKey)),
        (r#""\ud800""#, Some(FailureCode::InvalidValue)),
    ] {
        let error = canonicalize(&id(), &[("a".into(), value)]).err();
        assert_eq!(error.map(|error| error.code), expected, "{value}");
    }
}
