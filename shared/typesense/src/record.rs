//! Writes a stored document as a record: a line of an import, with Penstock's own fields added.

use std::{borrow::Cow, collections::BTreeMap, fmt::Write};

use penstock_domain::{
    document::{ContentHash, ParsedDocument},
    json,
    layout::Layout,
};
use penstock_wire::{DocumentId, Kind};

use crate::{
    Target,
    equality::{Digests, MAX_PATH_BYTES},
    names,
};

/// The start of a document's content hash, which is what its record holds for the audit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ShortHash([u8; 8]);

impl ShortHash {
    pub fn of(hash: ContentHash) -> Self {
        Self(std::array::from_fn(|place| hash[place]))
    }

    /// Reads a record's `_ps_hash`. Older records have the whole hash there.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        hex::decode(text).ok()?.first_chunk().copied().map(Self)
    }
}

/// The strings inside a declared object, by dotted path.
type Strings<'a> = BTreeMap<String, Vec<Cow<'a, str>>>;

pub(crate) fn push_line(
    out: &mut String,
    target: Target,
    id: &DocumentId,
    document: &ParsedDocument,
) -> serde_json::Result<()> {
    let folds = target.layout == Layout::FoldedDigests;
    let mut digests = Digests::default();
    let mut add_digests = |path: &str, values: &[Cow<str>]| {
        digests.add_exact(path, values);
        if folds {
            digests.add_folded(path, values);
        }
    };
    out.extend([r#"{"id":""#, &names::stored_id(id.as_str()), "\""]);
    for (key, value) in &document.entries {
        let kind = target.schema.field(key).map(|field| field.field_type.kind);
        if key == "id" || (kind.is_some() && *value == "null") {
            continue;
        }
        json::push_key(out, &names::stored_key(key));
        out.push_str(value);
        match kind {
            Some(Kind::String) if value.starts_with('"') => add_digests(key, &[json::text(value)?]),
            Some(Kind::String) => {
                let texts = json::items(value)?.into_iter().map(json::text);
                add_digests(key, &texts.collect::<Result<Vec<_>, _>>()?);
            }
            Some(Kind::Object) if folds => {
                let mut strings = Strings::new();
                collect_strings(key, value, &mut strings)?;
                strings.iter().for_each(|(path, values)| add_digests(path, values));
            }
            _ => {}
        }
    }
    if !digests.symbols.is_empty() {
        json::push_key(out, names::SYMBOLS);
        out.push_str(&serde_json::to_string(&digests.symbols)?);
    }
    let _ = writeln!(
        out,
        r#","{}":"{}","{}":"{}","{}":{},"{}":{}}}"#,
        names::TENANT,
        names::tenant(target.tenant),
        names::HASH,
        hex::encode(ShortHash::of(document.hash).0),
        names::SLOT,
        names::slot(id.as_str()),
        names::EXACT,
        serde_json::to_string(&digests.exact)?,
    );
    Ok(())
}

/// Collects the strings in the JSON text `value`, flattening lists and objects as Typesense does.
fn collect_strings<'a>(
    path: &str,
    value: &'a str,
    strings: &mut Strings<'a>,
) -> serde_json::Result<()> {
    match value.as_bytes() {
        [b'"', ..] => strings.entry(path.to_owned()).or_default().push(json::text(value)?),
        [b'[', ..] => {
            for item in json::items(value)? {
                collect_strings(path, item, strings)?;
            }
        }
        [b'{', ..] => {
            for (key, inner) in json::entries(value)? {
                if path.len() + 1 + key.len() <= MAX_PATH_BYTES {
                    collect_strings(&format!("{path}.{key}"), inner, strings)?;
                }
            }
        }
        _ => {}
    }
    Ok(())
}
