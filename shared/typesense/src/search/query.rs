//! What a search looks for, and where: `q`, `query_by`, and the lists with an item for each field.

use std::collections::HashSet;

use penstock_domain::locale;
use penstock_wire::{Field, Kind};

use super::{
    InvalidSearch, Search,
    fields::stored_name,
    syntax::{list, set_list, text},
    translator::Translator,
};
use crate::{equality::Folded, names};

/// The parameters that have one item for each field of `query_by`, or one item for all.
pub(super) const PER_FIELD_LISTS: [&str; 4] = ["query_by_weights", "num_typos", "prefix", "infix"];

fn is_text(field: &Field) -> bool {
    field.field_type.kind == Kind::String
}

impl Translator<'_> {
    /// Translates a name in `query_by`, which may stand for any number of fields.
    fn searched_names(&self, name: &str) -> Result<Vec<String>, String> {
        let Some(fields) = self.expand(name) else {
            return Ok(Vec::from_iter(self.field_unless_skipped(name)?.map(stored_name)));
        };
        let texts: Vec<_> = fields.into_iter().filter(|it| is_text(it)).map(stored_name).collect();
        // Typesense expands an object itself, which also reaches fields that no list can name.
        let is_whole_object = self.field(name).is_ok()
            && !self.hidden.hides_part_of(name)
            && self
                .schema
                .concrete_fields()
                .all(|field| field.index || !field.name.starts_with(name));
        match texts.is_empty() {
            true if name.ends_with('*') && name != "*" && !self.skips_unknown_fields => {
                Err(format!("no field of text matches {name:?}"))
            }
            false if is_whole_object => Ok(vec![names::stored_key(name).into_owned()]),
            _ => Ok(texts),
        }
    }

    /// Every field of text, apart from those that were found inside a declared object. Typesense
    /// splits the query by the first field's locale, so one whose locale suits the query comes first.
    fn default_searched_names(&self, query: &str) -> Vec<String> {
        let schema = self.schema;
        let is_in_declared_object = |field: &Field| {
            schema.objects_around(&field.name).any(|it| schema.is_declared(&it.name))
        };
        let found = schema.found().iter().filter(|field| !is_in_declared_object(field));
        let texts = schema.declared_fields().chain(found).filter(|field| is_text(field));
        let mut fields = Vec::from_iter(texts.filter(|field| self.field(&field.name).is_ok()));
        if fields.iter().any(|field| field.locale.is_some())
            && let Some(place) =
                fields.iter().position(|it| locale::suits(it.locale.as_deref(), query))
        {
            fields[..=place].rotate_right(1);
        }
        fields.into_iter().map(stored_name).collect()
    }
}

impl Search {
    /// Translates `query_by`. Where a name stands for several fields, each gets its item of the other lists.
    pub(super) fn expand_query_by(&mut self, translator: &Translator) -> Result<(), InvalidSearch> {
        let given = list(&self.parameters, "query_by");
        let expanded = given.iter().map(|name| translator.searched_names(name));
        let expanded = expanded.collect::<Result<Vec<_>, _>>();
        let expanded = expanded.map_err(|reason| InvalidSearch::new("query_by", reason))?;
        for parameter in PER_FIELD_LISTS {
            let items = list(&self.parameters, parameter);
            if items.len() == given.len() {
                let each = items.iter().zip(&expanded);
                let repeated = each.flat_map(|(item, fields)| fields.iter().map(|_| item.clone()));
                set_list(&mut self.parameters, parameter, &Vec::from_iter(repeated));
            }
        }
        let fields = expanded.concat();
        self.finds_nothing |= !given.is_empty() && fields.is_empty() && self.has_words();
        set_list(&mut self.parameters, "query_by", &fields);
        Ok(())
    }

    fn has_words(&self) -> bool {
        !matches!(text(&self.parameters, "q"), "" | "*")
    }

    /// Gives `q` and `query_by` their defaults, and takes the stop words out of `q`.
    pub(super) fn complete_query(
        &mut self,
        translator: &Translator,
        stop_words: &[String],
    ) -> Result<(), InvalidSearch> {
        self.parameters.entry("q").or_insert("*".into());
        if !self.has_words() {
            return Ok(());
        }
        if !self.parameters.contains_key("query_by") {
            let fields = translator.default_searched_names(text(&self.parameters, "q"));
            self.finds_nothing |= fields.is_empty();
            set_list(&mut self.parameters, "query_by", &fields);
        }
        if !stop_words.is_empty() {
            let kept = without_stop_words(text(&self.parameters, "q"), stop_words);
            // As in Typesense, a query of stop words alone finds nothing, unless it does by meaning.
            match kept.is_empty() {
                true => self.finds_nothing |= !self.parameters.contains_key("vector_query"),
                false => self.original_q = self.parameters.insert("q".into(), kept.into()),
            }
        }
        self.limit_infix(translator)
    }

    /// Turns `infix` off for the fields that have no index for it, which Typesense would refuse.
    fn limit_infix(&mut self, translator: &Translator) -> Result<(), InvalidSearch> {
        let (mut modes, fields) =
            (list(&self.parameters, "infix"), list(&self.parameters, "query_by"));
        if modes.iter().all(|mode| mode == "off") || fields.is_empty() {
            return Ok(());
        }
        if modes.len() == 1 {
            modes = vec![modes.remove(0); fields.len()];
        }
        for (mode, name) in modes.iter_mut().zip(&fields) {
            let field = names::callers_key(name).and_then(|name| translator.schema.field(name));
            if !field.is_some_and(|field| field.infix) {
                "off".clone_into(mode);
            }
        }
        if modes.iter().all(|mode| mode == "off") {
            return Err(InvalidSearch::new(
                "infix",
                "no field that it is for is declared with infix",
            ));
        }
        set_list(&mut self.parameters, "infix", &modes);
        Ok(())
    }
}

/// Removes each word that is a stop word, whatever its case, accents and symbols. One in a phrase or
/// after a minus sign is meant, and stays.
fn without_stop_words(query: &str, stop_words: &[String]) -> String {
    let plain =
        |word: &str| Folded::new(word).as_str().replace(|c: char| c.is_ascii_punctuation(), "");
    let stop_words: HashSet<_> =
        stop_words.iter().flat_map(|it| it.split_whitespace()).map(plain).collect();
    let mut in_phrase = false;
    let is_kept = |word: &&str| {
        let is_meant = in_phrase || word.starts_with('-') || word.contains('"');
        in_phrase ^= word.matches('"').count() % 2 == 1;
        is_meant || !stop_words.contains(&plain(word))
    };
    query.split_whitespace().filter(is_kept).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stop_words_leave_a_query_unless_they_are_quoted_or_excluded() {
        let stop_words = ["the", "Für", "of a"].map(String::from);
        for (query, kept) in [
            ("The lord OF  the rings", "lord rings"),
            ("fur, theme a", "theme"),
            (r#"the "lord of the" the -the"#, r#""lord of the" -the"#),
            ("the", ""),
        ] {
            assert_eq!(without_stop_words(query, &stop_words), kept);
        }
    }
}
