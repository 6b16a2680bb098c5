//! A stored document as a line of an import.

use std::{borrow::Cow, fmt::Write};

use penstock_domain::{document::Document, ids::DocumentId, json, schema::Kind};

use crate::{Target, names};

pub(crate) fn push(
    out: &mut String,
    target: Target,
    id: &DocumentId,
    document: &Document,
) -> serde_json::Result<()> {
    let mut digests = Vec::new();
    out.extend([r#"{"id":""#, &names::stored_id(id.as_str()), "\""]);
    for (key, value) in json::entries(&document.body)? {
        let field = target.schema.field(&key);
        if key == "id" || (field.is_some() && value == "null") {
            continue;
        }
        json::push_key(out, &names::stored_key(&key));
        out.push_str(value);
        if field.is_some_and(|field| field.field_type.kind == Kind::String) {
            let items = if value.starts_with('[') { json::items(value)? } else { vec![value] };
            let short = items.into_iter().filter_map(short_text);
            digests.extend(short.map(|text| names::exact(&key, &text)));
        }
    }
    let _ = writeln!(
        out,
        r#","{}":"{}","{}":"{}","{}":{},"{}":{}}}"#,
        names::TENANT,
        names::tenant(target.tenant),
        names::HASH,
        hex::encode(document.hash),
        names::SLOT,
        names::slot(id.as_str()),
        names::EXACT,
        serde_json::to_string(&digests)?,
    );
    Ok(())
}

fn short_text(string: &str) -> Option<Cow<'_, str>> {
    // An escape takes up to six bytes, so anything longer need not be decoded to be ruled out.
    let inner = string.strip_prefix('"')?.strip_suffix('"')?;
    let text = match inner.len() <= 6 * names::EXACT_BYTES && inner.contains('\\') {
        true => Cow::Owned(serde_json::from_str(string).ok()?),
        false => Cow::Borrowed(inner),
    };
    (text.len() <= names::EXACT_BYTES).then_some(text)
}
