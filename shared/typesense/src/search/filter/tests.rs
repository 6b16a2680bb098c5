//! Properties of a filter's whole way, from the caller's text to the text that Typesense gets.

use penstock_domain::{
    filter::{Clause, Filter, Operator, Value, parse},
    layout::Layout,
    schema::Schema,
};
use penstock_wire::{CollectionId, OrganizationId};
use proptest::{prelude::*, sample::select};
use serde_json::json;

use super::{Purpose, Translator};
use crate::{
    Highlights, Search, SearchRequest, Target,
    equality::{Digests, Folded},
    names::{self, EXACT, SYMBOLS},
    testing::seeded,
};

/// Text in which the syntax of filters is common.
const HOSTILE: &str = r#"(&&|\|\||[`\\()\[\],:=!$*"' ]|title:|[aB1é]|(?s:.)){1,8}"#;

fn schema() -> Schema {
    let field = |name, kind| json!({"name": name, "type": kind});
    let fields = [("title", "string"), ("n", "int32"), ("new", "bool"), ("at", "geopoint")];
    let fields = fields.map(|(name, kind)| field(name, kind));
    // Every symbol is kept, so that any can reach the written filter.
    let symbols = Vec::from_iter(('!'..='~').filter(char::is_ascii_punctuation));
    let schema = json!({"fields": fields, "options": {"symbolsToIndex": symbols}});
    serde_json::from_value(schema).expect("a schema")
}

fn write(filter: &Filter, purpose: Purpose) -> Result<String, String> {
    Translator::new(&schema()).filter(filter, purpose)
}

fn clause(field: &str, operator: Operator, text: &str) -> Filter {
    let values = vec![Value { text: text.to_owned(), quoted: true }];
    Filter::Clause(Clause { field: field.to_owned(), operator, values })
}

fn evaluate(filter: &Filter, holds: &impl Fn(&Clause) -> bool) -> bool {
    match filter {
        Filter::Clause(clause) => holds(clause) != clause.operator.negates(),
        Filter::And(left, right) => evaluate(left, holds) && evaluate(right, holds),
        Filter::Or(left, right) => evaluate(left, holds) || evaluate(right, holds),
    }
}

/// The text outside all parentheses, read as Typesense reads it: a backtick has no escape. `None`
/// if the parentheses or backticks do not balance.
fn top_level(filter: &str) -> Option<String> {
    let (mut depth, mut quoted, mut outside) = (0_u32, false, String::new());
    for character in filter.chars() {
        match character {
            '`' => quoted = !quoted,
            _ if quoted => {}
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1)?,
            _ => outside.extend((depth == 0).then_some(character)),
        }
    }
    (depth == 0 && !quoted).then_some(outside)
}

/// Combines clauses by `&&`, `||` and parentheses.
fn expression(clause: impl Strategy<Value = String> + 'static) -> impl Strategy<Value = String> {
    clause.prop_recursive(3, 8, 2, |inner| {
        let joined = (inner.clone(), select(&["&&", "&&", "||"]), inner, any::<bool>());
        joined.prop_map(|(left, operator, right, grouped)| match grouped {
            true => format!("({left} {operator} {right})"),
            false => format!("{left} {operator} {right}"),
        })
    })
}

fn hostile_filter() -> impl Strategy<Value = String> {
    let quoted = |text: String| text.replace('\\', r"\\").replace('`', r"\`");
    expression(prop_oneof![
        4 => ("(title|id):(=|!=|!|)", HOSTILE)
            .prop_map(move |(start, text)| format!("{start}`{}`", quoted(text))),
        4 => r"n:(>|!=|)-?[0-9]|new:(!=|)(true|false)|at:\(1,2,3 km\)",
        1 => ("(title|id|n|new|at|tenantId|):", HOSTILE).prop_map(|(start, text)| start + &text),
    ])
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_written_filter_selects_the_same_documents(
        text in expression(r"n:(=|!=|)([0-3]|\[[0-3],[0-3]\])|new:(!=|)(true|false|\[true,false\])"),
    ) {
        let filter = parse(&text)?;
        let written = parse(&write(&filter, Purpose::Search).map_err(TestCaseError::fail)?)?;
        for n in ["0", "1", "2", "3"] {
            for new in ["true", "false"] {
                let holds = |clause: &Clause| {
                    let own = if clause.field == "n" { n } else { new };
                    clause.values.iter().any(|value| value.text == own)
                };
                prop_assert_eq!(evaluate(&written, &holds), evaluate(&filter, &holds));
            }
        }
    }

    #[test]
    fn any_text_stays_one_value(
        field in select(&["title", "id"]),
        operator in select(&[Operator::Match, Operator::NotMatch, Operator::Equal, Operator::NotEqual]),
        text in HOSTILE,
    ) {
        let Ok(written) = write(&clause(field, operator, &text), Purpose::Search) else {
            return Ok(());
        };
        prop_assert!(!written.contains('\\'), "{}", written);
        let (own, digests): (Vec<_>, Vec<_>) =
            parse(&written)?.clauses().into_iter().cloned().partition(|clause| clause.field == field);
        prop_assert!(own.iter().map(|clause| clause.values.len()).sum::<usize>() <= 1);
        for Clause { field, values, .. } in digests {
            prop_assert!(field == EXACT || field == SYMBOLS);
            prop_assert!(values.iter().all(|value| value.text.parse::<i64>().is_ok()));
        }
    }

    #[test]
    fn no_filter_escapes_the_token(
        own in hostile_filter(),
        common in hostile_filter(),
        allowed in HOSTILE,
    ) {
        let (schema, tenant) = (schema(), OrganizationId(Default::default()));
        let collection = CollectionId(Default::default());
        let token = Filter::Or(
            Box::new(clause("title", Operator::Equal, &allowed)),
            Box::new(clause("new", Operator::Equal, "true")),
        );
        let request = SearchRequest { is_scoped_key: false,
            target: Target { collection, tenant, schema: &schema, layout: Layout::LATEST },
            name: "products",
            refreshing: &[],
            parameters: &[("filter_by".to_owned(), own.into())].into_iter().collect(),
            other_filters: &[common.into()],
            hidden: &[],
            stop_words: &[],
            restriction: Some(&token),
            highlights: Highlights::Raw,
        };
        let Ok(search) = Search::new(&request) else { return Ok(()) };
        let written = search.parameters["filter_by"].as_str().unwrap_or_default();
        let digest = names::exact("title", &allowed);
        let start = format!("({EXACT}:[{digest}] || new:[true]) && ");
        prop_assert!(written.starts_with(&start), "{}", written);
        prop_assert!(top_level(written).is_some_and(|text| !text.contains("||")), "{}", written);
    }

    #[test]
    fn equality_finds_a_record_exactly_when_it_should(
        stored in "[aAé.]{1,2}( [aA])?",
        sought in "[aAé.]{1,2}( [aA])?",
    ) {
        let mut record = Digests::default();
        record.add_exact("title", &[&stored]);
        record.add_folded("title", &[&stored], false);
        let holds = |clause: &Clause| {
            clause.values.iter().any(|Value { text, .. }| match clause.field.as_str() {
                EXACT => record.exact.iter().any(|digest| digest.to_string() == *text),
                _ => record.symbols.contains(text),
            })
        };
        for sought in [sought, stored.clone(), stored.to_uppercase(), stored.replace('é', "e")] {
            for (purpose, expected) in [
                (Purpose::Restriction, stored == sought),
                (Purpose::Search, Folded::new(&stored) == Folded::new(&sought)),
            ] {
                let written = write(&clause("title", Operator::Equal, &sought), purpose);
                let written = parse(&written.map_err(TestCaseError::fail)?)?;
                prop_assert_eq!(evaluate(&written, &holds), expected, "{:?} {}", purpose, sought);
            }
        }
    }
}
