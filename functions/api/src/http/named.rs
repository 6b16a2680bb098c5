//! The ids that callers give to synonyms, curations, stop words and presets.

use std::{ops::Deref, str::FromStr};

use penstock_domain::rule::check_id;
use schemars::JsonSchema;
use serde::Deserialize;

use super::problem::{Problem, Result};

/// Up to 200 bytes of printable text.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub(crate) struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        check_id(&text).map(|()| Self(text))
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Gives a body the id in its path, unless it has another.
pub(crate) fn take_id(in_body: &mut String, in_path: &str) -> Result<()> {
    if !in_body.is_empty() && in_body != in_path {
        return Err(Problem::invalid("the id in the body differs from the id in the path"));
    }
    in_path.clone_into(in_body);
    Ok(())
}
