//! The names by which requests refer to indexes.
//!
//! Typesense takes any text as a collection's name, and a slug is far stricter. So a name that is no
//! valid slug has one derived from it, under which its index is stored and found.

use std::str::FromStr;

use penstock_wire::{IndexId, Slug, limits};
use sha2::{Digest, Sha256};

/// How much of a name its derived slug keeps, beside the digest that makes that unique.
const READABLE_CHARACTERS: usize = 40;

/// An index's id, slug or name as a collection, or the name of an alias.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct IndexName {
    text: String,
    slug: Slug,
}

#[derive(Debug, thiserror::Error)]
#[error("a name is 1 to {} bytes of text, with no NUL", limits::NAME_BYTES)]
pub struct InvalidName;

impl IndexName {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The slug of the index that has this name.
    pub fn slug(&self) -> &Slug {
        &self.slug
    }

    /// The id that it spells, if it spells one.
    pub fn id(&self) -> Option<IndexId> {
        self.text.parse().ok()
    }
}

impl From<Slug> for IndexName {
    fn from(slug: Slug) -> Self {
        Self { text: slug.to_string(), slug }
    }
}

impl FromStr for IndexName {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        if !(1..=limits::NAME_BYTES).contains(&text.len()) || text.contains('\0') {
            return Err(InvalidName);
        }
        let slug = text.parse().unwrap_or_else(|_| derive_slug(text));
        Ok(Self { text: text.to_owned(), slug })
    }
}

/// Stored indexes are found by this rule, so it may never change.
fn derive_slug(name: &str) -> Slug {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut readable = Vec::from_iter(words).join("-").to_ascii_lowercase();
    readable.truncate(READABLE_CHARACTERS);
    let readable = if readable.is_empty() { "index" } else { &readable };
    Slug::trusted(format!("{readable}_{}", hex::encode(&Sha256::digest(name)[..8])))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn slug_of(name: &str) -> String {
        name.parse::<IndexName>().expect("a valid name").slug().to_string()
    }

    #[test]
    fn a_slug_is_its_own_and_any_other_name_has_a_fixed_one() {
        assert_eq!(slug_of("products_2"), "products_2");
        assert_eq!(slug_of("sequin.public.Users"), "sequin-public-users_bbf477d0c9169e6d");
        assert_ne!(slug_of("Products"), slug_of("PRODUCTS"));
        for invalid in ["", "a\0b", &"n".repeat(limits::NAME_BYTES + 1)] {
            assert!(invalid.parse::<IndexName>().is_err());
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_derived_slug_is_a_valid_one(name in "[^\0]{1,100}|(idx_)?[0-9a-f]{16,32}") {
            prop_assert!(slug_of(&name).parse::<Slug>().is_ok());
        }
    }
}
