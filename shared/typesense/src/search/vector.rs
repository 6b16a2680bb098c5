//! Parses `vector_query` and writes it again.
//!
//! The field and the vector's length are checked here, because in a hybrid search Typesense 27 to
//! 30 checks neither, and reads past the end of a short vector.

use serde_json::json;

use super::{fields::Unusable, syntax::integer, translator::Translator};
use crate::{names, release::Release};

fn malformed() -> String {
    "expected field:([numbers], k:10)".to_owned()
}

impl Translator<'_> {
    /// Translates `field:([0.1, 0.2], k: 10)`. An empty vector is filled in later, from `q`,
    /// unless an `id` names the document to take it from.
    pub fn vector_query(&mut self, text: &str) -> Result<String, String> {
        let (name, query) = text.split_once(':').ok_or_else(malformed)?;
        let name = name.trim();
        if self.hidden.hides(name) {
            return Err(Unusable::Hidden(name.to_owned()).into());
        }
        let dimensions = (self.field(name).ok().and_then(|field| field.num_dim))
            .ok_or_else(|| format!("{name:?} is not a declared float[] field with numDim"))?;
        let inner = query.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let inner = inner.ok_or_else(malformed)?;
        let (numbers, options) = inner.split_at(inner.find(']').ok_or_else(malformed)? + 1);
        let numbers: Vec<f64> = serde_json::from_str(numbers).map_err(|_| malformed())?;
        if ![0, dimensions as usize].contains(&numbers.len()) {
            return Err(format!("{name:?} takes {dimensions} numbers, got {}", numbers.len()));
        }
        let mut written = format!("{}:({}", names::stored_key(name), json!(numbers));
        for option in options.split(',').filter(|option| !option.trim().is_empty()) {
            let (name, value) = option.split_once(':').ok_or_else(malformed)?;
            written += &format!(", {}:{}", name.trim(), self.vector_option(name.trim(), value)?);
        }
        Ok(written + ")")
    }

    fn vector_option(&mut self, name: &str, value: &str) -> Result<String, String> {
        match name {
            "k" | "flat_search_cutoff" | "ef" => integer(value).map_err(|e| format!("{name}: {e}")),
            "distance_threshold" | "alpha" => {
                self.require(Release::V0_25, name);
                let number = value.trim().parse::<f32>().ok();
                let number = number.filter(|n| n.is_normal() || *n == 0.0);
                Ok(number.ok_or_else(malformed)?.to_string())
            }
            "id" => Ok(names::stored_id(value.trim())),
            "queries" | "query_weights" => {
                Err(format!("Penstock does not allow {name}, since it embeds only q"))
            }
            _ => Err(format!("Penstock does not allow the option {name:?}")),
        }
    }
}
