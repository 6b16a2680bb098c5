//! Fields and index options, as they are given on a command line and shown on a screen.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use penstock_client::{Embed, Field, FieldType, Index, IndexOptions, Kind, VectorDistance};
use penstock_domain::schema::{Schema, check_summary};
use penstock_stack::Embedder;
use penstock_wire::CollectionSummary;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::output;

#[derive(Args)]
pub(crate) struct FieldOptions {
    /// A field, such as price:float or 'tags:string[]:facet'. The options are facet, sort,
    /// required, infix, stem, range-index, no-index, locale=ja, separators=-/, symbols=+#,
    /// dimensions=384 and distance=ip
    #[arg(long = "field", value_name = "NAME:TYPE[:OPTION...]", value_parser = parse)]
    fields: Vec<Field>,

    /// A JSON file with all the fields, such as `penstock index show --json` prints, or Typesense's
    /// own `GET /collections/NAME`
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// A required field whose highest values come first among equal matches, or '' for none
    #[arg(long, value_name = "FIELD")]
    default_sorting_field: Option<String>,

    /// The characters that split words, as a space does, or '' for none [default: -/]
    #[arg(long, value_name = "CHARACTERS", allow_hyphen_values = true)]
    token_separators: Option<String>,

    /// The symbols that count as letters, such as '+#'
    #[arg(long, value_name = "CHARACTERS", allow_hyphen_values = true)]
    symbols_to_index: Option<String>,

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
    /// The file's fields and options, with those of the command line added or put in their place.
    pub(super) fn read(&self) -> Result<(Schema, IndexOptions)> {
        let (mut fields, mut options) = match &self.schema {
            Some(path) => (|| from_json(&fs::read(path)?))()
                .with_context(|| format!("cannot read the fields in {}", path.display()))?,
            None => Default::default(),
        };
        let characters = |text: &Option<String>| text.as_ref().map(|text| text.chars().collect());
        options.default_sorting_field =
            self.default_sorting_field.clone().or(options.default_sorting_field);
        options.token_separators = characters(&self.token_separators).or(options.token_separators);
        options.symbols_to_index = characters(&self.symbols_to_index).or(options.symbols_to_index);
        let mut given = self.fields.clone();
        if !self.embed.is_empty() {
            let from = self.embed.iter().map(|name| name.trim().to_owned()).collect();
            let model = self.embed_model.as_deref().unwrap_or(Embedder::MODEL);
            let dimensions = self.embed_dimensions.unwrap_or(Embedder::DIMENSIONS);
            given.push(embedded_field(from, model, dimensions));
        }
        fields.retain(|field| given.iter().all(|given| given.name != field.name));
        fields.extend(given);
        Ok((Schema::partial(fields)?, options))
    }

    /// Whether these are all the fields, which they are if `--schema` is given.
    pub(super) fn is_complete(&self) -> bool {
        self.schema.is_some()
    }
}

/// A schema as a file holds it.
#[derive(Deserialize)]
struct SchemaFile {
    fields: Vec<Field>,
    #[serde(flatten)]
    options: IndexOptions,
    #[serde(flatten)]
    summary: CollectionSummary,
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// Reads a JSON file, whose text is UTF-8 or what a byte-order mark says.
pub(super) fn decode_json(bytes: &[u8]) -> Result<Value> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not valid {}", encoding.name());
    Ok(serde_json::from_str(&text)?)
}

/// Reads a list of fields, or an object with one and with options.
fn from_json(bytes: &[u8]) -> Result<(Vec<Field>, IndexOptions)> {
    let schema = decode_json(bytes)?;
    if schema.is_array() {
        return Ok((serde_json::from_value(schema)?, IndexOptions::default()));
    }
    let SchemaFile { fields, options, summary, others } = serde_json::from_value(schema)?;
    check_summary(&summary)?;
    // The command's own output has many more keys, none of which is an option.
    let is_own_output = ["alias", "records"].iter().any(|key| others.contains_key(*key));
    if let Some(key) = others.keys().find(|key| *key != "slug" && !is_own_output) {
        bail!("unknown option {key:?}");
    }
    Ok((fields, options))
}

fn parse(text: &str) -> Result<Field, String> {
    let mut parts = text.split(':').map(str::trim);
    let (name, field_type) =
        parts.next().zip(parts.next()).ok_or("expected NAME:TYPE, such as price:float")?;
    let mut field = Field::new(name, FieldType::try_from(field_type.to_owned())?);
    field.optional = true;
    for option in parts {
        match option.split_once('=').unwrap_or((option, "")) {
            ("facet", "") => field.facet = true,
            ("sort", "") => field.sort = Some(true),
            ("required", "") => field.optional = false,
            ("infix", "") => field.infix = true,
            ("stem", "") => field.stem = true,
            ("range-index", "") => field.range_index = true,
            ("no-index", "") => field.index = false,
            ("locale", code) => field.locale = Some(code.to_owned()),
            ("separators", characters) => field.token_separators = characters.chars().collect(),
            ("symbols", characters) => field.symbols_to_index = characters.chars().collect(),
            ("dimensions", size) => {
                field.num_dim = Some(size.parse().map_err(|_| "dimensions takes a number")?)
            }
            ("distance", "cosine") => field.vec_dist = Some(VectorDistance::Cosine),
            ("distance", "ip") => field.vec_dist = Some(VectorDistance::Ip),
            _ => {
                return Err(format!(
                    "unknown option {option:?}: use facet, sort, required or another that --help lists"
                ));
            }
        }
    }
    Ok(field)
}

pub(super) fn show(index: &Index) -> Result<()> {
    let options = &index.options;
    let options = [
        options.default_sorting_field.as_ref().map(|name| format!("sorted by {name}")),
        listed("separators", options.token_separators.as_deref().unwrap_or_default()),
        listed("symbols", options.symbols_to_index.as_deref().unwrap_or_default()),
    ];
    let options: Vec<_> = options.into_iter().flatten().collect();
    if !options.is_empty() {
        output::line(format_args!("Options: {}", options.join(", ")))?;
    }
    output::line("")?;
    show_table(&index.fields, &index.found_fields)
}

pub(super) fn show_table(declared: &[Field], found: &[Field]) -> Result<()> {
    let rows = declared.iter().chain(found).enumerate().map(|(place, field)| {
        let flag = |is_set: bool, name: &str| is_set.then(|| name.to_owned());
        let options = [
            flag(place >= declared.len(), "found"),
            flag(field.facet, "facet"),
            flag(field.sort == Some(true), "sort"),
            flag(!field.optional, "required"),
            flag(field.infix, "infix"),
            flag(field.stem, "stem"),
            flag(field.range_index, "range-index"),
            flag(!field.index, "no-index"),
            field.locale.as_ref().map(|code| format!("locale={code}")),
            listed("separators", &field.token_separators),
            listed("symbols", &field.symbols_to_index),
            flag(field.vec_dist == Some(VectorDistance::Ip), "distance=ip"),
            field.num_dim.map(|dimensions| format!("{dimensions} dimensions")),
            field.embed.as_ref().map(|e| format!("from {} by {}", e.from.join(" + "), e.model)),
        ];
        let options: Vec<_> = options.into_iter().flatten().collect();
        [field.name.clone(), field.field_type.into(), options.join(", ")]
    });
    output::headed_table(["FIELD", "TYPE", "OPTIONS"], rows)
}

fn listed(name: &str, characters: &[char]) -> Option<String> {
    (!characters.is_empty()).then(|| format!("{name}={}", String::from_iter(characters)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_file_is_read_as_its_byte_order_mark_says() -> Result<()> {
        let text = "\u{feff}{\"fields\": [{\"name\": \"é\", \"type\": \"bool\"}]}";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(from_json(bytes)?.0[0].name, "é");
        }
        assert!(from_json(b"[{\"name\": \"\xe9\", \"type\": \"bool\"}]").is_err());
        Ok(())
    }
}
