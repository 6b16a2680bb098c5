//! Reads search parameters from a query or a JSON object. `penstock_typesense` checks their values.

use penstock_domain::{json, request_body::InvalidBody};
use serde_json::{Map, Value, value::RawValue};

use crate::http::problem::{Problem, Result};

/// The parameters of one search, under Typesense's names.
pub(crate) type Parameters = Map<String, Value>;

/// Pairs of parameters that say the same thing, so that overriding either replaces both.
const SYNONYMS: [[&str; 2]; 3] =
    [["index", "collection"], ["per_page", "limit"], ["page", "offset"]];

/// The header or query parameter in which Typesense's clients send their key.
pub(crate) const TYPESENSE_KEY: &str = "x-typesense-api-key";

/// Reads a query's parameters, apart from any key in it.
pub(crate) fn from_query(mut pairs: Vec<(String, String)>) -> Result<Parameters> {
    pairs.retain(|(name, _)| !name.eq_ignore_ascii_case(TYPESENSE_KEY));
    collect_distinct(pairs.into_iter().map(|(name, value)| Ok((name, value.into()))))
}

pub(crate) fn from_json(object: &RawValue) -> Result<Parameters> {
    let entries = json::entries(object.get()).map_err(InvalidBody::from)?;
    collect_distinct(entries.into_iter().map(|(name, value)| {
        Ok((name.into_owned(), serde_json::from_str(value).map_err(InvalidBody::from)?))
    }))
}

/// Returns a search's own parameters with `overrides` in the place of those that it also sets.
pub(super) fn with_overrides(mut own: Parameters, overrides: &Parameters) -> Parameters {
    for pair in SYNONYMS {
        if pair.iter().any(|name| overrides.contains_key(*name)) {
            own.retain(|name, _| !pair.contains(&name.as_str()));
        }
    }
    own.extend(overrides.clone());
    own
}

/// Refuses a parameter that is given twice, since one of its values would be dropped.
fn collect_distinct(pairs: impl Iterator<Item = Result<(String, Value)>>) -> Result<Parameters> {
    let mut parameters = Parameters::new();
    for pair in pairs {
        let (name, value) = pair?;
        if parameters.insert(name.clone(), value).is_some() {
            return Err(Problem::invalid(format!("{name}: the parameter is given twice")));
        }
    }
    Ok(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Result<Parameters> {
        from_json(serde_json::from_str(json).expect("valid JSON"))
    }

    #[test]
    fn a_repeated_parameter_is_refused() {
        assert!(parse(r#"{"q": "a", "\u0071": "b"}"#).is_err());
        assert!(from_query(vec![("q".into(), "a".into()); 2]).is_err());
    }

    #[test]
    fn a_key_in_the_query_is_not_a_parameter() -> Result<()> {
        assert!(from_query(vec![("X-TYPESENSE-API-KEY".into(), "k".into())])?.is_empty());
        Ok(())
    }

    #[test]
    fn an_override_also_replaces_its_synonym() -> Result<()> {
        let own = parse(r#"{"q": "a", "limit": 5, "page": 2}"#)?;
        let merged = with_overrides(own, &parse(r#"{"q": "b", "per_page": 9}"#)?);
        assert_eq!(merged, parse(r#"{"q": "b", "per_page": 9, "page": 2}"#)?);
        Ok(())
    }
}
