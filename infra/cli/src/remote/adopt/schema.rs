//! Turns a collection's schema into an index's, and says what is lost on the way.
//!
//! Typesense lists the fields that it has detected among the declared ones. They are declared here
//! too, so that they keep their types whichever document is sent first.

use anyhow::{Context, Result};
use penstock_client::{Field, IndexOptions, Kind};
use penstock_domain::schema::Schema;
use penstock_wire::limits;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{history::digest, source::Collection};

pub(super) struct Translation {
    pub fields: Vec<Field>,
    pub options: IndexOptions,
    /// What the index cannot have.
    pub problems: Vec<String>,
}

impl Translation {
    pub(super) fn of(collection: &Collection) -> Result<Self> {
        let mut problems = Vec::new();
        let read = |definition| read_field(definition, &mut problems);
        let mut fields = Vec::from_iter(collection.fields.iter().filter_map(read));
        let all = Schema::trusted(fields.clone());
        for field in &mut fields {
            field.inferred = field.field_type.kind == Kind::Int64 && is_detected(field, &all);
        }
        if fields.len() > limits::SCHEMA_FIELDS {
            // Documents bring these again. Only a float could get another type, from a whole number.
            fields
                .retain(|field| field.field_type.kind == Kind::Float || !is_detected(field, &all));
        }

        let mut options = IndexOptions::deserialize(&collection.options)
            .context("cannot read the collection's options")?;
        let has_objects = fields.iter().any(|field| field.field_type.kind == Kind::Object);
        options.enable_nested_fields.get_or_insert(has_objects);
        options.token_separators.get_or_insert_default();
        options.symbols_to_index.get_or_insert_default();
        let can_order = |name: &String| {
            name.is_empty() || fields.iter().any(|field| field.name == *name && !field.optional)
        };
        if let Some(name) = options.default_sorting_field.take_if(|name| !can_order(name)) {
            problems.push(format!("it is copied without its default sorting field {name:?}"));
        }
        options.default_sorting_field.get_or_insert_default();
        if collection.options.get("voice_query_model").is_some_and(|model| !model.is_null()) {
            problems.push("it is copied without its voice query model".to_owned());
        }
        Ok(Self { fields, options, problems })
    }

    pub(super) fn digest(&self) -> String {
        digest(&json!([self.fields, self.options]))
    }
}

/// Reads as much of a field as Penstock can have. The values of one that is left out are still stored.
fn read_field(definition: &Value, problems: &mut Vec<String>) -> Option<Field> {
    let name = &definition["name"];
    let mut field = match Field::deserialize(definition) {
        Ok(field) => field,
        Err(error) => {
            problems.push(format!("field {name}: {error}; it is stored and not searchable"));
            return None;
        }
    };
    let mut lose = |what: &str| problems.push(format!("field {name}: {what}"));
    for (option, value) in std::mem::take(field.unknown_options()) {
        match option.as_str() {
            _ if value == "" || value == false || value.is_null() => {}
            "nested" | "nested_array" | "async_reference" | "cascade_delete" => {}
            "reference" => lose(&format!(
                "it is copied without its reference to {value}, since Penstock has no joins"
            )),
            _ => lose(&format!("it is copied without {option}, which Penstock does not have")),
        }
    }
    if !field.store {
        field.optional = true;
        if field.embed.is_none() {
            lose(
                "the source does not store its values, so write its documents again to search by it",
            );
        }
    }
    let check = |field: &Field| Schema::partial(vec![field.clone()]);
    let mut checked = check(&field);
    if let Err(error) = &checked
        && field.embed.take().is_some()
    {
        problems.push(format!("{error}; {KEPT_AS_VECTORS}"));
        field.optional = true;
        checked = check(&field);
    }
    let left_out = |error| problems.push(format!("{error}; it is stored and not searchable"));
    checked.map_err(left_out).ok()?.fields().first().cloned()
}

/// What becomes of a field whose `embed` is refused.
pub(super) const KEPT_AS_VECTORS: &str = "its vectors are copied, and no new text is embedded";

/// Whether a field's type may have come from its first value. Typesense does not say which have.
fn is_detected(field: &Field, schema: &Schema) -> bool {
    let mut patterns = schema.patterns_matching(&field.name);
    let is_open = match patterns.next() {
        Some(pattern) => pattern.field_type.kind.is_open(),
        None => schema.is_inside_indexed_object(&field.name),
    };
    is_open && field.optional && !field.is_pattern() && field.num_dim.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translate(fields: Value) -> Result<Translation> {
        let collection = json!({"name": "c", "num_documents": 0, "fields": fields});
        Translation::of(&Collection::deserialize(collection)?)
    }

    #[test]
    fn a_field_keeps_all_that_penstock_can_have_and_the_rest_is_named() -> Result<()> {
        let Translation { fields, problems, .. } = translate(json!([
            {"name": "plain", "type": "string", "stem_dictionary": "", "nested": false},
            {"name": "brand", "type": "string", "reference": "brands.id", "async_reference": true},
            {"name": "hidden", "type": "string", "store": false},
            {"name": "picture", "type": "image"},
            {"name": "Size (cm)", "type": "float"},
        ]))?;
        let kept = Vec::from_iter(fields.iter().map(|field| (&*field.name, field.optional)));
        assert_eq!(kept, [("plain", false), ("brand", false), ("hidden", true)]);
        let named = Vec::from_iter(problems.iter().filter_map(|it| it.split('"').nth(1)));
        assert_eq!(named, ["brand", "hidden", "picture", "Size (cm)"]);
        Ok(())
    }

    #[test]
    fn detected_fields_that_a_schema_has_no_room_for_are_left_to_be_found() -> Result<()> {
        let field = |name: &str, kind: &str| json!({"name": name, "type": kind, "optional": true});
        let many = (0..limits::SCHEMA_FIELDS).map(|n| field(&format!("text{n}"), "string"));
        let all = [field(".*", "auto"), field("price", "float")].into_iter().chain(many);
        let Translation { fields, .. } = translate(all.collect())?;
        assert_eq!(Vec::from_iter(fields.iter().map(|field| &*field.name)), [".*", "price"]);
        Ok(())
    }
}
