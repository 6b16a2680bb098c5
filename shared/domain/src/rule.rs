//! Rules: an index's synonyms and curations. They outlive its collections, and the worker gives
//! them to each one. What Typesense would refuse in a rule is refused here, when it is written.

use penstock_wire::{Curation, DocumentId, Synonym, limits};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use crate::schema::{SYMBOLS_RULE, are_symbols, is_locale};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum RuleKind {
    Synonym,
    Curation,
}

impl RuleKind {
    pub const ALL: [Self; 2] = [Self::Synonym, Self::Curation];

    /// Names one rule in a message, as in `the synonym "coats"`.
    pub fn describe(self, id: &str) -> String {
        format!("the {self} {id:?}")
    }
}

/// It is stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    Synonym(Synonym),
    Curation(Box<Curation>),
}

impl Rule {
    pub fn kind(&self) -> RuleKind {
        match self {
            Self::Synonym(_) => RuleKind::Synonym,
            Self::Curation(_) => RuleKind::Curation,
        }
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Synonym(synonym) => &synonym.id,
            Self::Curation(curation) => &curation.id,
        }
    }

    pub fn into_synonym(self) -> Option<Synonym> {
        if let Self::Synonym(synonym) = self { Some(synonym) } else { None }
    }

    pub fn into_curation(self) -> Option<Curation> {
        if let Self::Curation(curation) = self { Some(*curation) } else { None }
    }

    /// Takes the ids that `is_erased` out of a curation's pins and exclusions. Returns whether it had any.
    pub fn remove_documents(&mut self, is_erased: impl Fn(&str) -> bool) -> bool {
        let Self::Curation(curation) = self else { return false };
        let before = curation.includes.len() + curation.excludes.len();
        curation.includes.retain(|pin| !is_erased(&pin.id));
        curation.excludes.retain(|exclusion| !is_erased(&exclusion.id));
        curation.includes.len() + curation.excludes.len() < before
    }

    /// Checks all that does not depend on the index's fields.
    pub fn check(&self) -> Result<(), String> {
        check_id(self.id())?;
        match self {
            Self::Synonym(synonym) => check_synonym(synonym),
            Self::Curation(curation) => check_curation(curation),
        }
        .map_err(str::to_owned)
    }
}

/// Checks the id of a rule, a set of stop words or a preset.
pub fn check_id(id: &str) -> Result<(), String> {
    if !(1..=limits::RULE_ID_BYTES).contains(&id.len()) || id.contains(char::is_control) {
        Err(format!("an id is 1 to {} bytes of printable text", limits::RULE_ID_BYTES))
    } else if matches!(id, "." | "..") {
        Err("an id cannot be . or .., which clients take out of a URL".to_owned())
    } else {
        Ok(())
    }
}

fn check_synonym(synonym: &Synonym) -> Result<(), &'static str> {
    let Synonym { root, synonyms, locale, symbols_to_index, .. } = synonym;
    // Typesense drops other symbols, and a synonym with no word left would match every query.
    let is_kept = |c: char| c.is_alphanumeric() || symbols_to_index.contains(&c);
    let has_word = |text: &String| text.contains(is_kept) || !text.trim().is_ascii();
    if synonyms.is_empty() {
        Err("synonyms: give at least one")
    } else if !synonyms.iter().all(has_word) || !(root.is_empty() || has_word(root)) {
        Err("each synonym and the root need a letter, a digit or one of symbols_to_index")
    } else if !locale.is_empty() && !is_locale(locale) {
        Err("locale is two lowercase letters, such as ja")
    } else if !are_symbols(symbols_to_index) {
        Err(SYMBOLS_RULE)
    } else {
        Ok(())
    }
}

fn check_curation(curation: &Curation) -> Result<(), &'static str> {
    let Curation { rule, includes, excludes, filter_by, sort_by, replace_query, .. } = curation;
    let has_effect = !includes.is_empty()
        || !excludes.is_empty()
        || [filter_by, sort_by, replace_query].iter().any(|text| !text.is_empty())
        || curation.remove_matched_tokens.is_some()
        || !curation.metadata.is_empty();
    let mut ids = includes.iter().map(|pin| &pin.id).chain(excludes.iter().map(|it| &it.id));
    let is_tag = |tag: &String| !tag.is_empty() && tag.trim() == tag && !tag.contains(',');
    if rule.matching.is_none()
        && (!rule.query.is_empty() || rule.filter_by.is_empty() && rule.tags.is_empty())
    {
        Err("rule: give a query and its match, a filter_by, or tags")
    } else if !rule.tags.iter().all(is_tag) {
        Err("rule.tags: a tag is text with no comma and no spaces around it")
    } else if !has_effect {
        Err("give includes, excludes, filter_by, sort_by, replace_query, remove_matched_tokens or \
             metadata")
    } else if ids.any(|id| id.parse::<DocumentId>().is_err()) {
        Err("includes and excludes name documents by ids of 1 to 512 bytes, with no NUL")
    } else if includes.iter().any(|pin| pin.position == 0) {
        Err("includes: a position counts from 1")
    } else if !replace_query.is_empty() && curation.remove_matched_tokens == Some(true) {
        Err("give either replace_query or remove_matched_tokens")
    } else {
        Ok(())
    }
}
