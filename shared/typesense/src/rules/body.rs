//! Translates a rule for a collection, as a search is translated: its ids, fields and filters.

use penstock_domain::{
    rule::{Rule, RuleKind},
    schema::Schema,
};
use penstock_wire::{Curation, Kind, Synonym};
use serde_json::{Value, json};

use crate::{
    Target, names,
    release::Release,
    search::translator::{Purpose, Translator},
};

/// Refuses a rule that names a field which this schema lacks, or has a filter or a sort that is not valid.
pub fn check_rule(rule: &Rule, schema: &Schema) -> Result<(), String> {
    rule.check()?;
    match rule {
        Rule::Synonym(_) => Ok(()),
        Rule::Curation(curation) => {
            write_curation(curation, &mut Translator::new(schema)).map(drop)
        }
    }
}

/// The body that Typesense is sent, or the reason why this collection cannot have the rule.
pub(super) fn write(rule: &Rule, target: Target, release: Release) -> Result<Value, String> {
    let curation = match rule {
        Rule::Synonym(synonym) => return Ok(write_synonym(synonym, target.schema)),
        Rule::Curation(curation) => curation,
    };
    let mut translator = Translator { layout: target.layout, ..Translator::new(target.schema) };
    let body = write_curation(curation, &mut translator)?;
    release.check(&translator.requirements)?;
    Ok(body)
}

/// Typesense splits a synonym into words without the index's separators and symbols, and so would
/// never match `t-shirt` or `c++` with the words of a query. This gives it both.
fn write_synonym(synonym: &Synonym, schema: &Schema) -> Value {
    let options = schema.options();
    let symbols = match &synonym.symbols_to_index[..] {
        [] => options.symbols_to_index.as_deref().unwrap_or_default(),
        own => own,
    };
    let separators = options.token_separators.as_deref().unwrap_or_default();
    let split = |text: &String| {
        text.replace(
            |c: char| separators.contains(&c) && !symbols.contains(&c) && !c.is_alphanumeric(),
            " ",
        )
    };
    json!(Synonym {
        id: String::new(),
        root: split(&synonym.root),
        synonyms: synonym.synonyms.iter().map(split).collect(),
        locale: synonym.locale.clone(),
        symbols_to_index: symbols.to_vec(),
    })
}

fn write_curation(curation: &Curation, translator: &mut Translator) -> Result<Value, String> {
    let mut written = Curation {
        id: String::new(),
        remove_matched_tokens: Some(
            curation
                .remove_matched_tokens
                .unwrap_or(!curation.filter_by.is_empty() && curation.replace_query.is_empty()),
        ),
        filter_curated_hits: curation.filter_curated_hits.or(Some(false)),
        stop_processing: curation.stop_processing.or(Some(true)),
        ..curation.clone()
    };
    let pinned = written.includes.iter_mut().map(|pin| &mut pin.id);
    for id in pinned.chain(written.excludes.iter_mut().map(|exclusion| &mut exclusion.id)) {
        *id = names::stored_id(id);
    }

    let Curation { rule, filter_by, sort_by, .. } = &mut written;
    rule.query = in_lower_case(&rule.query);
    if placeholders(&rule.filter_by).next().is_some() {
        return Err(
            "rule.filter_by: it cannot have a {placeholder}, since Typesense would look for \
                    that in a filter which Penstock has rewritten"
                .to_owned(),
        );
    }
    // A search's filter is translated in the same way. So Typesense finds the two equal, unless
    // another filter, such as a token's, has been joined to that.
    translate(translator, "rule.filter_by", &mut rule.filter_by)?;
    for name in placeholders(&rule.query) {
        let field = translator.field(name).map_err(|reason| format!("rule.query: {reason}"))?;
        if field.field_type.kind != Kind::String || names::stored_key(name) != name {
            return Err(format!("rule.query: a placeholder cannot stand for the field {name:?}"));
        }
        translator.placeholders.push(format!("{{{name}}}"));
    }
    translate(translator, "filter_by", filter_by)?;
    translate(translator, "sort_by", sort_by)?;
    for (parameter, is_set) in
        [("rule.tags", !rule.tags.is_empty()), ("metadata", !curation.metadata.is_empty())]
    {
        if is_set {
            translator.parameter = parameter;
            translator.require(Release::V26, "this key");
        }
    }
    Ok(json!(written))
}

fn translate(
    translator: &mut Translator,
    key: &'static str,
    text: &mut String,
) -> Result<(), String> {
    translator.parameter = key;
    let written = match key {
        _ if text.is_empty() => return Ok(()),
        "sort_by" => translator.sort_by(text),
        _ => translator.filter_text(text, Purpose::Search),
    };
    *text = written.map_err(|reason| format!("{key}: {reason}"))?;
    Ok(())
}

/// A rule's query with its Latin capitals lowered, outside its placeholders. Some releases lower only
/// the search's query, so that a rule with a capital would match none.
fn in_lower_case(query: &str) -> String {
    let mut in_placeholder = false;
    let lower = |c: char| {
        in_placeholder = c == '{' || in_placeholder && c != '}';
        if in_placeholder { c } else { c.to_ascii_lowercase() }
    };
    query.chars().map(lower).collect()
}

/// The names between braces, as in `{brand} phone`.
fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.trim()))
}

/// Whether Typesense holds what it was sent. It shows an id too, and keys with nothing in them.
pub(super) fn is_same(sent: &Value, held: &Value) -> bool {
    let kind = if sent["rule"].is_null() { RuleKind::Synonym } else { RuleKind::Curation };
    let parse = |body: &Value| {
        let mut body = body.clone();
        body.as_object_mut()?.insert("id".to_owned(), "".into());
        parse(kind, body).ok()
    };
    parse(sent) == parse(held)
}

/// Reads a rule that was given to Typesense directly.
pub(super) fn read(kind: RuleKind, id: &str, held: Value) -> Result<Rule, String> {
    let mut rule = parse(kind, held).map_err(|error| error.to_string())?;
    let restore = |id: &mut String| *id = names::callers_id(id).unwrap_or_else(|| id.clone());
    match &mut rule {
        Rule::Synonym(synonym) => restore(&mut synonym.id),
        Rule::Curation(curation) => {
            restore(&mut curation.id);
            curation.includes.iter_mut().for_each(|pin| restore(&mut pin.id));
            curation.excludes.iter_mut().for_each(|exclusion| restore(&mut exclusion.id));
        }
    }
    penstock_domain::rule::check_id(id).map(|()| rule)
}

fn parse(kind: RuleKind, mut body: Value) -> serde_json::Result<Rule> {
    if let Some(rule) = body.get_mut("rule").and_then(Value::as_object_mut) {
        rule.retain(|_, value| value != "");
    }
    Ok(match kind {
        RuleKind::Synonym => Rule::Synonym(serde_json::from_value(body)?),
        RuleKind::Curation => Rule::Curation(serde_json::from_value(body)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_querys_words_are_lowered_and_its_placeholders_are_not() {
        assert_eq!(in_lower_case("Red {brandName} MUG"), "red {brandName} mug");
    }

    #[test]
    fn what_typesense_adds_to_a_rule_is_no_difference() {
        let sent = json!({"rule": {"tags": ["sale"]}, "sort_by": "n:asc"});
        let mut held = json!({
            "id": "a", "rule": {"tags": ["sale"], "query": "", "match": ""},
            "includes": [], "excludes": [], "sort_by": "n:asc",
        });
        assert!(is_same(&sent, &held));
        held["sort_by"] = "n:desc".into();
        assert!(!is_same(&sent, &held));
    }
}
