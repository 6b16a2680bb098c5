//! Typesense's alteration of a collection, which drops and adds fields at once.
//!
//! Writes are checked against the altered schema from then on. If Typesense cannot be given it in
//! place, the worker rebuilds the index, as it does when a type widens.

use penstock_wire::{Field, IndexOptions};

use super::{InvalidSchema, Lookup, Schema, path};

/// The changes that one request makes to a schema. A field that is in both lists is replaced.
#[derive(Debug, Default)]
pub struct Alteration {
    pub dropped: Vec<String>,
    pub added: Vec<Field>,
    /// Only `metadata` and `version_field` can be set, since Typesense is not told of them.
    pub options: IndexOptions,
}

impl Schema {
    pub fn altered(&self, alteration: &Alteration) -> Result<Self, InvalidSchema> {
        let Alteration { dropped, added, options } = alteration;
        let refuse = |name: &str, reason: &str| {
            Err(InvalidSchema::Field { name: name.to_owned(), reason: reason.to_owned() })
        };
        let mut known = self.fields.iter().chain(&self.found);
        if let Some(name) = dropped.iter().find(|name| !known.clone().any(|it| it.name == **name)) {
            return refuse(name, "it is not part of the schema");
        }
        if added.iter().any(|field| field.name == "id") {
            return refuse("id", "it cannot be altered");
        }
        let added = Self::partial(added.clone())?.fields;
        let is_dropped = |field: &Field| dropped.contains(&field.name);
        let is_added = |field: &Field| added.iter().any(|new| new.name == field.name);
        if let Some(field) = known.find(|field| is_added(field) && !is_dropped(field)) {
            return refuse(
                &field.name,
                "it is already part of the schema; to change it, drop it too",
            );
        }

        // A field that is dropped and added back as it was has not changed.
        let is_gone = |old: &Field| is_dropped(old) && !added.iter().any(|new| new.is_same_as(old));
        let is_new = |new: &&Field| !self.fields.iter().any(|old| old.is_same_as(new));
        let mut altered = Self { lookup: Lookup::default(), ..self.clone() };
        altered.fields.retain(|field| !is_gone(field));
        altered.fields.extend(added.iter().filter(is_new).cloned());
        altered.found.retain(|field| !is_added(field) && !self.came_with(field, is_gone));
        altered.unchecked.retain(|name| !dropped.contains(name));
        // The caller checks stored documents without a lock, so a write may come in between.
        altered.unchecked.extend(added.iter().filter(is_new).map(|field| field.name.clone()));

        let version = options.version_field.as_ref();
        if let Some(field) = altered.found.iter().find(|it| Some(&it.name) == version)
            && (field.field_type.list || !field.field_type.kind.is_whole_number())
        {
            return refuse(&field.name, "a version field has to hold whole numbers");
        }

        let own = &mut altered.options;
        own.default_sorting_field.take_if(|name| !altered.fields.iter().any(|it| it.name == *name));
        own.metadata = options.metadata.clone().or(own.metadata.take());
        own.version_field = options.version_field.clone().or(own.version_field.take());
        own.version_field.take_if(|name| name.is_empty());
        Self::new(altered.fields.clone(), altered.options.clone())?;
        Ok(altered)
    }

    /// Whether a found field is one that `is_gone`, or was found inside one or by one's pattern.
    fn came_with(&self, found: &Field, is_gone: impl Fn(&Field) -> bool) -> bool {
        path::parents(&found.name).chain([found.name.as_str()]).any(|name| {
            let pattern = self.patterns_matching(name).next().filter(|_| !self.is_declared(name));
            self.field(name).into_iter().chain(pattern).any(&is_gone)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fields(list: Value) -> Vec<Field> {
        serde_json::from_value(list).expect("fields")
    }

    fn schema() -> Schema {
        let declared = json!([
            {"name": "rank", "type": "int32"},
            {"name": "spec", "type": "object", "optional": true},
            {"name": ".*_tag", "type": "auto"},
        ]);
        let options =
            IndexOptions { default_sorting_field: Some("rank".into()), ..Default::default() };
        let found =
            json!([{"name": "spec.kg", "type": "float"}, {"name": "a_tag", "type": "bool"}]);
        Schema::new(fields(declared), options).expect("a schema").with_found(fields(found))
    }

    fn alter(dropped: &[&str], added: Value) -> Result<Schema, InvalidSchema> {
        let dropped = dropped.iter().map(|name| (*name).to_owned()).collect();
        schema().altered(&Alteration { dropped, added: fields(added), ..Default::default() })
    }

    #[test]
    fn a_dropped_field_takes_along_what_depends_on_it() {
        let names = |dropped| {
            let altered = alter(&[dropped], json!([])).expect("an alteration");
            assert!(!altered.can_be_reached_in_place(&schema()));
            let found = altered.found().iter().map(|field| field.name.clone());
            Vec::from_iter(found.chain(altered.options().default_sorting_field.clone()))
        };
        assert_eq!(names("spec"), ["a_tag", "rank"]);
        assert_eq!(names(".*_tag"), ["spec.kg", "rank"]);
        assert_eq!(names("rank"), ["spec.kg", "a_tag"]);
    }

    #[test]
    fn only_a_real_change_of_a_field_takes_a_rebuild() {
        let same = alter(&["rank"], json!([{"name": "rank", "type": "int32", "sort": true}]));
        assert_eq!(same.expect("an alteration"), schema());
        let facet = alter(&["rank"], json!([{"name": "rank", "type": "int32", "facet": true}]));
        assert!(!facet.expect("an alteration").can_be_reached_in_place(&schema()));
        let new = alter(&[], json!([{"name": "title", "type": "string"}]));
        assert!(new.expect("an alteration").can_be_reached_in_place(&schema()));
    }

    #[test]
    fn a_field_is_neither_dropped_if_unknown_nor_added_twice() {
        assert!(alter(&["nothing"], json!([])).is_err());
        assert!(alter(&[], json!([{"name": "a_tag", "type": "bool"}])).is_err());
        assert!(alter(&[], json!([{"name": "id", "type": "string"}])).is_err());
    }
}
