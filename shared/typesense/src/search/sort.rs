//! Parses `sort_by` and writes it again from the checked parts.

use super::{
    fields::{Unusable, stored_name},
    syntax::{integer, split_call, split_list},
    translator::{Purpose, Translator},
};
use crate::release::Release;

pub(crate) const VECTOR_DISTANCE: &str = "_vector_distance";

impl Translator<'_> {
    pub fn sort_by(&mut self, text: &str) -> Result<String, String> {
        let keys = split_list(text).filter_map(|key| self.sort_key(key).transpose());
        Ok(keys.collect::<Result<Vec<_>, _>>()?.join(","))
    }

    /// Returns `None` for a field that the search has asked to pass over.
    fn sort_key(&mut self, item: &str) -> Result<Option<String>, String> {
        let malformed = || format!("expected field:asc or field:desc, got {item:?}");
        if item.starts_with('$') {
            return Err(Unusable::Join.into());
        }
        let (key, order) = item.rsplit_once(':').ok_or_else(malformed)?;
        let order = order.trim().to_lowercase();
        let (name, arguments) = split_call(key).ok_or_else(malformed)?;
        let is_harmless = |c: char| c.is_ascii_alphanumeric() || " .,:_-".contains(c);
        let arguments = match (name, arguments) {
            _ if order != "asc" && order != "desc" => return Err(malformed()),
            ("_eval", Some(conditions)) => format!("({})", self.conditions(conditions)?),
            ("_vector_query", Some(query)) => format!("({})", self.sorting_vector(query)?),
            ("_rand", seed) => {
                self.require(Release::V28, "_rand");
                let seed = seed.filter(|seed| !seed.is_empty()).map(str::parse::<u32>).transpose();
                let seed = seed.map_err(|_| "a seed is a whole number of 32 bits, from 0")?;
                format!("({})", seed.map(|seed| seed.to_string()).unwrap_or_default())
            }
            ("_eval" | "_vector_query", None) | (_, Some("")) => return Err(malformed()),
            (_, Some(options)) if options.chars().all(is_harmless) => format!("({options})"),
            (_, Some(_)) => return Err(malformed()),
            (_, None) => String::new(),
        };
        let name = match name {
            "_group_found" => {
                self.require(Release::V0_25, name);
                name.to_owned()
            }
            "_text_match" | VECTOR_DISTANCE | "_eval" | "_vector_query" | "_rand" | "_seq_id" => {
                name.to_owned()
            }
            _ => match self.field_unless_skipped(name)? {
                Some(field) => stored_name(field),
                None => return Ok(None),
            },
        };
        Ok(Some(format!("{name}{arguments}:{order}")))
    }

    /// Translates what is inside `_eval(…)`: one filter, or a list such as `[(a:1):3, (b:2):1]`.
    fn conditions(&mut self, text: &str) -> Result<String, String> {
        let Some(list) = text.strip_prefix('[') else {
            return self.filter_text(text, Purpose::Sort);
        };
        self.require(Release::V26, "a list in _eval");
        let malformed = || "expected _eval([(filter):score, (filter):score])".to_owned();
        let scored = split_list(list.strip_suffix(']').ok_or_else(malformed)?).map(|item| {
            let (filter, score) = item.rsplit_once(':').ok_or_else(malformed)?;
            let (sign, digits) =
                score.trim().strip_prefix('-').map_or(("", score), |rest| ("-", rest));
            Ok(format!("({}):{sign}{}", self.filter_text(filter, Purpose::Sort)?, integer(digits)?))
        });
        let scored = scored.collect::<Result<Vec<_>, String>>()?;
        if scored.is_empty() { Err(malformed()) } else { Ok(format!("[{}]", scored.join(","))) }
    }

    /// Translates what is inside `_vector_query(…)`.
    fn sorting_vector(&mut self, query: &str) -> Result<String, String> {
        self.require(Release::V26, "_vector_query");
        match self.vector_query(query)? {
            written if written.contains("([]") => {
                Err("_vector_query takes the vector's numbers".to_owned())
            }
            written => Ok(written),
        }
    }
}
