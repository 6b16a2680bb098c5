use penstock_wire::FailureCode;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{change::StoredValues, *};
use crate::{json, testing::seeded};

fn fields(fields: Value) -> Vec<Field> {
    serde_json::from_value(fields).expect("fields")
}

fn schema(declared: Value) -> Schema {
    Schema::for_new_index(fields(declared), IndexOptions::default()).expect("a schema")
}

fn everything() -> Schema {
    schema(json!([{"name": ".*", "type": "auto"}]))
}

/// Checks a document, and gives the schema what it brings.
fn admit(schema: &mut Schema, document: &Value) -> Result<(), FailureCode> {
    let text = document.to_string();
    let changes = check(schema, &json::entries(&text).expect("an object"), Origin::Request);
    changes.map(|changes| schema.take_in(&changes)).map_err(|errors| errors[0].code)
}

fn types(schema: &Schema) -> Value {
    schema.found().iter().map(|field| (&field.name, field.field_type.to_string())).collect()
}

#[test]
fn a_leaf_has_the_type_of_its_first_value_and_is_a_list_inside_one() {
    let mut schema = everything();
    let document =
        json!({"a": {"n": 1, "parts": [{"x": 1.5}, {"x": 2}], "none": null, "empty": []}});
    admit(&mut schema, &document).expect("it fits");
    assert_eq!(types(&schema), json!({"a": "object", "a.n": "int64", "a.parts.x": "float[]"}));
}

#[test]
fn a_type_changes_only_from_whole_numbers_to_floats() {
    let mut schema = everything();
    admit(&mut schema, &json!({"n": 1, "list": [1], "text": "a"})).expect("it fits");
    let before = schema.clone();
    for wrong in [json!({"n": "1"}), json!({"n": [1]}), json!({"list": 1}), json!({"text": 1})] {
        assert_eq!(admit(&mut schema, &wrong), Err(FailureCode::InvalidType), "{wrong}");
    }
    for large in [json!({"n": 1e39}), json!({"n": u64::MAX}), json!({"other": 1e39})] {
        assert_eq!(admit(&mut schema, &large), Err(FailureCode::OutOfRange), "{large}");
    }
    admit(&mut schema, &json!({"n": 1.5, "list": [1, 1.5], "new": true})).expect("it fits");
    let expected = json!({"n": "float", "list": "float[]", "text": "string", "new": "bool"});
    assert_eq!(types(&schema), expected);
    assert!(!schema.can_be_reached_in_place(&before));
}

#[test]
fn the_pattern_for_everything_comes_last_and_a_found_field_has_its_patterns_options() {
    let mut schema = schema(json!([
        {"name": ".*", "type": "auto"},
        {"name": ".*_facet", "type": "string*", "facet": true},
    ]));
    admit(&mut schema, &json!({"a_facet": ["x"], "a_facets": "x"})).expect("it fits");
    assert_eq!(Vec::from_iter(schema.found().iter().map(|field| field.facet)), [true, false]);
}

#[test]
fn keys_that_typesense_would_confuse_are_refused_in_either_order() {
    let (dotted, plain) = (json!({"a": {"No.": 1}}), json!({"a": {"No": {"x": "y"}}}));
    for (first, second) in [(&dotted, &plain), (&plain, &dotted)] {
        let mut schema = everything();
        admit(&mut schema, first).expect("it fits");
        assert_eq!(admit(&mut schema, second), Err(FailureCode::InvalidKey));
    }
}

#[test]
fn a_plain_field_is_added_in_place_and_an_object_is_not() {
    let before = schema(json!([{"name": "title", "type": "string"}]));
    for (kind, in_place) in [("int32", true), ("object", false), ("auto", false)] {
        let new = fields(json!([{"name": "new", "type": kind, "optional": true}]));
        let after =
            before.extended(&before.new_fields(&new).expect("new fields"), StoredValues::Checked);
        assert_eq!(after.can_be_reached_in_place(&before), in_place, "{kind}");
    }
}

#[test]
fn a_field_is_added_unchecked_only_under_a_key_of_its_own() {
    let before =
        schema(json!([{"name": "maker.name", "type": "string"}, {"name": "n", "type": "int32"}]));
    for (name, alone) in
        [("size.w", true), ("x_.*", true), ("maker.age", false), ("maker", false), ("m.*", false)]
    {
        let new = fields(json!([{"name": name, "type": "auto"}]));
        assert_eq!(before.check_stands_alone(&new[0]).is_ok(), alone, "{name}");
    }
}

fn documents() -> impl Strategy<Value = Vec<Value>> {
    let leaves = vec![json!(null), json!(1), json!(2), json!(1.5), json!("a"), json!(true)];
    let object = |inner| {
        let key = prop::sample::select(vec!["a", "b", "c", "d", "a.b", "b."]);
        prop::collection::btree_map(key, inner, 0..3).prop_map(|entries| json!(entries))
    };
    let value = prop::sample::select(leaves).prop_recursive(3, 8, 3, move |inner| {
        prop_oneof![object(inner.clone()), prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    });
    prop::collection::vec(object(value.boxed()), 1..12)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_was_accepted_fits_the_final_schema_and_gives_the_same_types_in_any_order(
        (arrived, order) in documents().prop_flat_map(|documents| {
            let order = Just(Vec::from_iter(0..documents.len())).prop_shuffle();
            (Just(documents), order)
        }),
    ) {
        let mut first = everything();
        let accepted = Vec::from_iter(arrived.iter().map(|it| admit(&mut first, it).is_ok()));
        let (mut kept, mut afresh) = (first.clone(), everything());
        for document in order.into_iter().filter(|n| accepted[*n]).map(|n| &arrived[n]) {
            prop_assert_eq!(admit(&mut kept, document), Ok(()), "{}", document);
            prop_assert_eq!(admit(&mut afresh, document), Ok(()), "{}", document);
        }
        prop_assert_eq!(&kept, &first);
        prop_assert_eq!(types(&afresh), types(&first));
    }
}
