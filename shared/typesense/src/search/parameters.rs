//! The allow-list of search parameters. Each value is parsed and written again, because Typesense
//! reads an invalid value as `false` or as its default, and ignores parameters newer than itself.

use serde_json::Value;

use super::{
    syntax::{as_text, boolean, integer, one_of, split_list},
    translator::{Purpose, Translator},
};
use crate::{names, release::Release};

/// How a parameter's value is read.
#[derive(Clone, Copy)]
enum Syntax {
    /// Passed on as it is: it cannot name a field or a document.
    Text,
    Integer,
    Boolean,
    OneOf(&'static [&'static str]),
    DropTokensMode,
    Filter,
    FacetQuery,
    VectorQuery,
    // The rest are lists, separated by commas.
    /// Passed on as it is.
    Texts,
    /// Passed on as it is, for `query` and `hits` to translate.
    Fields,
    Integers,
    Booleans,
    Infix,
    Sort,
    Facets,
    FacetFields,
    HighlightedFields,
    Ids,
    Pins,
}

#[rustfmt::skip]
const PARAMETERS: &[(&str, Syntax)] = {
    use Syntax::*;
    &[
        ("q", Text),
        ("query_by", Fields),
        ("query_by_weights", Integers),
        ("prefix", Booleans),
        ("infix", Infix),
        ("max_extra_prefix", Integer),
        ("max_extra_suffix", Integer),
        ("pre_segmented_query", Boolean),
        ("vector_query", VectorQuery),
        ("rerank_hybrid_matches", Boolean),
        ("exhaustive_search", Boolean),
        ("max_candidates", Integer),
        ("rank_tokens_by", OneOf(&["default_sorting_field", "frequency"])),
        ("search_cutoff_ms", Integer),

        ("num_typos", Integers),
        ("min_len_1typo", Integer),
        ("min_len_2typo", Integer),
        ("typo_tokens_threshold", Integer),
        ("drop_tokens_threshold", Integer),
        ("drop_tokens_mode", DropTokensMode),
        ("split_join_tokens", OneOf(&["off", "fallback", "always", "true", "false"])),
        ("enable_typos_for_numerical_tokens", Boolean),
        ("enable_typos_for_alpha_numerical_tokens", Boolean),

        ("filter_by", Filter),
        ("max_filter_by_candidates", Integer),
        ("enable_lazy_filter", Boolean),
        ("validate_field_names", Boolean),
        ("sort_by", Sort),
        ("text_match_type", OneOf(&["max_score", "max_weight", "sum_score"])),
        ("prioritize_exact_match", Boolean),
        ("prioritize_token_position", Boolean),
        ("prioritize_num_matching_fields", Boolean),

        ("enable_synonyms", Boolean),
        ("synonym_prefix", Boolean),
        ("synonym_num_typos", Integer),
        ("demote_synonym_match", Boolean),
        ("enable_overrides", Boolean),
        ("enable_curations", Boolean),
        ("override_tags", Texts),
        ("curation_tags", Texts),
        ("pinned_hits", Pins),
        ("hidden_hits", Ids),
        ("filter_curated_hits", Boolean),

        ("facet_by", Facets),
        ("facet_query", FacetQuery),
        ("facet_query_num_typos", Integer),
        ("facet_return_parent", FacetFields),
        ("facet_strategy", OneOf(&["automatic", "exhaustive", "top_values"])),
        ("max_facet_values", Integer),
        ("facet_sample_percent", Integer),
        ("facet_sample_threshold", Integer),
        ("facet_sample_slope", Integer),
        ("group_by", FacetFields),
        ("group_limit", Integer),
        ("group_missing_values", Boolean),
        ("group_max_candidates", Integer),

        ("page", Integer),
        ("per_page", Integer),
        ("offset", Integer),
        ("limit", Integer),
        ("limit_hits", Integer),

        ("include_fields", Fields),
        ("exclude_fields", Fields),
        ("highlight_fields", HighlightedFields),
        ("highlight_full_fields", HighlightedFields),
        ("highlight_affix_num_tokens", Integer),
        ("highlight_start_tag", Text),
        ("highlight_end_tag", Text),
        ("snippet_threshold", Integer),
        ("enable_highlight_v1", Boolean),
    ]
};

/// Parameters that are accepted and dropped, since none changes which hits there are. A cached
/// response could lack a completed write, and Penstock has no analytics and embeds queries itself.
const IGNORED: [&str; 7] = [
    "use_cache",
    "cache_ttl",
    "enable_analytics",
    "analytics_tag",
    "x-typesense-user-id",
    "remote_embedding_timeout_ms",
    "remote_embedding_num_tries",
];

/// The parameters that stay refused, by the start of their names, each with the reason.
const REFUSED: [(&str, &str); 8] = [
    ("collection", "the path names the index"),
    ("x-typesense-api-key", "all the searches of a request use the request's key"),
    ("conversation", "a conversation's model and history are shared by a whole server"),
    ("nl_", "a language model would write a filter that Penstock has not checked"),
    ("voice_query", "its model is shared by a whole server"),
    ("personalization_", "it reads analytics, which Penstock does not keep"),
    ("synonym_sets", "sets have names for a whole server; an index uses its own synonyms"),
    ("diversity_", "Penstock's curations have no diversity"),
];

/// Every parameter that a search acts on. The API resolves the last two before it comes here.
pub fn search_parameters() -> impl Iterator<Item = &'static str> {
    PARAMETERS.iter().map(|(name, _)| *name).chain(["stopwords", "preset"])
}

/// The oldest release that supports this value, or `None` if all do or ignoring it does no harm.
fn first_release(parameter: &str, value: &str) -> Option<Release> {
    match (parameter, value) {
        ("offset", "0") | ("drop_tokens_mode", "right_to_left") => None,
        ("offset" | "drop_tokens_mode", _)
        | ("group_missing_values" | "prioritize_num_matching_fields", "false") => {
            Some(Release::V0_25)
        }
        ("enable_typos_for_numerical_tokens", "false") | ("text_match_type", "sum_score") => {
            Some(Release::V26)
        }
        ("synonym_num_typos", "0") => None,
        ("enable_synonyms" | "enable_typos_for_alpha_numerical_tokens", "false")
        | ("synonym_prefix", "true")
        | ("synonym_num_typos", _) => Some(Release::V27),
        ("rerank_hybrid_matches", "true") => Some(Release::V28),
        ("demote_synonym_match", "true") => Some(Release::V30),
        _ => None,
    }
}

impl<'a> Translator<'a> {
    /// The value to send to Typesense. `None` if it is ignored, or empty, as front ends often send.
    pub fn translate(
        &mut self,
        parameter: &'a str,
        value: &Value,
    ) -> Result<Option<String>, String> {
        self.parameter = parameter;
        let text = as_text(value).ok_or("expected text or a number")?;
        if text.trim().is_empty() || IGNORED.contains(&parameter) {
            return Ok(None);
        }
        let Some((_, syntax)) = PARAMETERS.iter().find(|(name, _)| *name == parameter) else {
            return match REFUSED.iter().find(|(start, _)| parameter.starts_with(start)) {
                Some(_) if matches!(parameter, "conversation" | "nl_query") && text == "false" => {
                    Ok(None)
                }
                Some((_, reason)) => {
                    Err(format!("Penstock does not allow this parameter: {reason}"))
                }
                None => {
                    Err("Penstock does not allow this parameter, which it does not know".to_owned())
                }
            };
        };
        if !syntax.is_list() && value.as_array().is_some_and(|items| items.len() > 1) {
            return Err("expected one value, and not a list".to_owned());
        }
        if syntax.names_fields() {
            self.check_field_count(&text)?;
        }
        let written = self.rewrite(*syntax, &text)?;
        if let Some(release) = first_release(parameter, &written) {
            self.require(release, "this value");
        }
        Ok(Some(written).filter(|written| !written.is_empty()))
    }

    fn rewrite(&mut self, syntax: Syntax, given: &str) -> Result<String, String> {
        let text = given.trim();
        let each = |item: &dyn Fn(&str) -> Result<String, String>| {
            let mut items = split_list(text).map(item).collect::<Result<Vec<_>, _>>()?;
            items.retain(|item| !item.is_empty());
            Ok(items.join(","))
        };
        // An id may have parentheses that do not balance.
        let ids = || text.split(',').map(str::trim).filter(|id| !id.is_empty());
        match syntax {
            Syntax::Text | Syntax::Texts | Syntax::Fields => Ok(given.to_owned()),
            Syntax::Integer => integer(text),
            Syntax::Boolean => boolean(text),
            Syntax::OneOf(choices) => one_of(choices, text),
            Syntax::DropTokensMode => match text.strip_prefix("both_sides:") {
                Some(words) => Ok(format!("both_sides:{}", integer(words)?)),
                None => one_of(&["right_to_left", "left_to_right", "both_sides:3"], text),
            },
            Syntax::Filter => self.filter_text(text, Purpose::Search),
            Syntax::FacetQuery => self.facet_query(text),
            Syntax::VectorQuery => self.vector_query(text),
            Syntax::Integers => each(&integer),
            Syntax::Booleans => each(&boolean),
            Syntax::Infix => each(&|mode| one_of(&["off", "fallback", "always"], mode)),
            Syntax::Sort => self.sort_by(text),
            Syntax::Facets => self.facet_by(text),
            Syntax::FacetFields => each(&|name| Ok(self.facet_names(name)?.join(","))),
            Syntax::HighlightedFields => {
                match each(&|name| Ok(self.highlighted_names(name).join(",")))? {
                    // Without the parameter, Typesense would highlight the fields of `query_by`.
                    none if none.is_empty() && self.parameter == "highlight_fields" => {
                        Ok("none".to_owned())
                    }
                    names => Ok(names),
                }
            }
            Syntax::Ids => Ok(ids().map(names::stored_id).collect::<Vec<_>>().join(",")),
            Syntax::Pins => Ok(ids().map(pin).collect::<Result<Vec<_>, _>>()?.join(",")),
        }
    }
}

impl Syntax {
    fn names_fields(self) -> bool {
        matches!(self, Self::Fields | Self::Facets | Self::FacetFields | Self::HighlightedFields)
    }

    fn is_list(self) -> bool {
        use Syntax::*;
        !matches!(
            self,
            Text | Integer
                | Boolean
                | OneOf(_)
                | DropTokensMode
                | Filter
                | FacetQuery
                | VectorQuery
        )
    }
}

/// Translates `id:position`.
fn pin(text: &str) -> Result<String, String> {
    let (id, position) = text.rsplit_once(':').ok_or("expected id:position")?;
    Ok(format!("{}:{}", names::stored_id(id.trim()), integer(position)?))
}
