//! Fields, as they are given on a command line and shown on a screen.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use penstock_client::{Embed, Field, FieldType, Kind};
use penstock_domain::schema::Schema;
use penstock_stack::Embedder;
use serde_json::Value;

use crate::output;

#[derive(Args)]
pub(crate) struct FieldOptions {
    /// A field, such as price:float or 'tags:string[]:facet'. The options are facet, sort and
    /// required
    #[arg(long = "field", value_name = "NAME:TYPE[:OPTION...]", value_parser = parse)]
    fields: Vec<Field>,

    /// A JSON file with all the fields, such as `penstock index show --json` prints
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// Add the field `embedding`, made from these text fields, for `search --query-by embedding`
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    embed: Vec<String>,

    /// Its model [default: the one that `penstock dev --embeddings` serves]
    #[arg(long, value_name = "NAME", requires = "embed", requires = "embed_dimensions")]
    embed_model: Option<String>,

    /// The size of that model's vectors
    #[arg(long, value_name = "N", requires = "embed_model")]
    embed_dimensions: Option<u32>,
}

/// Makes the vector field that `--embed` declares.
pub(crate) fn embedded_field(from: Vec<String>, model: &str, dimensions: u32) -> Field {
    let mut field = Field::new("embedding", FieldType { kind: Kind::Float, list: true });
    (field.optional, field.num_dim) = (true, Some(dimensions));
    field.embed = Some(Embed::new(from, model));
    field
}

impl FieldOptions {
    /// The file's fields, with those of `--field` added or put in their place.
    pub(super) fn read(&self) -> Result<Schema> {
        let mut fields = match &self.schema {
            Some(path) => (|| from_json(&fs::read(path)?))()
                .with_context(|| format!("cannot read the fields in {}", path.display()))?,
            None => Vec::new(),
        };
        let mut given = self.fields.clone();
        if !self.embed.is_empty() {
            let from = self.embed.iter().map(|name| name.trim().to_owned()).collect();
            let model = self.embed_model.as_deref().unwrap_or(Embedder::MODEL);
            let dimensions = self.embed_dimensions.unwrap_or(Embedder::DIMENSIONS);
            given.push(embedded_field(from, model, dimensions));
        }
        fields.retain(|field| given.iter().all(|given| given.name != field.name));
        fields.extend(given);
        Ok(Schema::partial(fields)?)
    }

    /// Whether these are all the fields, which they are if `--schema` is given.
    pub(super) fn is_complete(&self) -> bool {
        self.schema.is_some()
    }
}

/// Reads a list of fields, or an object with one. The text is UTF-8, or what a byte-order mark says.
fn from_json(bytes: &[u8]) -> Result<Vec<Field>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not valid {}", encoding.name());
    let mut schema: Value = serde_json::from_str(&text)?;
    let fields = schema.get_mut("fields").map(Value::take).unwrap_or(schema);
    Ok(serde_json::from_value(fields)?)
}

fn parse(text: &str) -> Result<Field, String> {
    let mut parts = text.split(':').map(str::trim);
    let (name, field_type) =
        parts.next().zip(parts.next()).ok_or("expected NAME:TYPE, such as price:float")?;
    let mut field = Field::new(name, FieldType::try_from(field_type.to_owned())?);
    field.optional = true;
    for option in parts {
        match option {
            "facet" => field.facet = true,
            "sort" => field.sort = Some(true),
            "required" => field.optional = false,
            _ => return Err(format!("unknown option {option:?}: use facet, sort or required")),
        }
    }
    Ok(field)
}

pub(super) fn show(fields: &[Field]) -> Result<()> {
    let rows = fields.iter().map(|field| {
        let options = [
            field.facet.then(|| "facet".to_owned()),
            (field.sort == Some(true)).then(|| "sort".to_owned()),
            (!field.optional).then(|| "required".to_owned()),
            field.num_dim.map(|dimensions| format!("{dimensions} dimensions")),
            field.embed.as_ref().map(|e| format!("from {} by {}", e.from.join(" + "), e.model)),
        ];
        let options: Vec<_> = options.into_iter().flatten().collect();
        [field.name.clone(), field.field_type.into(), options.join(", ")]
    });
    output::headed_table(["FIELD", "TYPE", "OPTIONS"], rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_file_is_read_as_its_byte_order_mark_says() -> Result<()> {
        let text = "\u{feff}{\"fields\": [{\"name\": \"é\", \"type\": \"bool\"}]}";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(from_json(bytes)?[0].name, "é");
        }
        assert!(from_json(b"[{\"name\": \"\xe9\", \"type\": \"bool\"}]").is_err());
        Ok(())
    }
}
