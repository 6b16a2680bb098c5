//! Reads values that a newer server may show in an answer, and that a request may not hold.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value};

use crate::{
    key::Scope,
    schema::{Field, FieldType, Kind},
};

/// Leaves out the scopes that this version lacks.
pub(super) fn scopes<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Scope>, D::Error> {
    let names = Vec::<String>::deserialize(source)?;
    Ok(names.iter().filter_map(|name| Scope::from_name(name)).collect())
}

/// Gives a type that this version lacks as [`Kind::Unknown`].
pub(super) fn fields<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Field>, D::Error> {
    #[derive(Deserialize)]
    struct Shown {
        r#type: String,
        #[serde(flatten)]
        rest: Map<String, Value>,
    }

    let read = |Shown { r#type, mut rest }| {
        let unknown = FieldType { kind: Kind::Unknown, list: r#type.ends_with("[]") };
        // `Field` refuses an unknown type, so any known one stands in while the rest is read.
        rest.insert("type".to_owned(), Kind::String.name().into());
        let mut field = Field::deserialize(rest).map_err(D::Error::custom)?;
        field.field_type = r#type.try_into().unwrap_or(unknown);
        Ok(field)
    };
    Vec::deserialize(source)?.into_iter().map(read).collect()
}
