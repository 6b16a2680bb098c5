use proptest::{collection::vec, prelude::*, sample::select};

use super::*;
use crate::testing::seeded;

/// Text in which the grammar's symbols are common.
const HOSTILE: &str = r"(&&|\|\||[`\\()\[\],:=!&| ]|a:|[aé]|(?s:.)){0,12}";

fn filters() -> impl Strategy<Value = Filter> {
    use Operator::*;
    let value = prop_oneof![
        HOSTILE.prop_map(|text| Value { text, quoted: true }),
        "[a-c1.>é]+( [a-c:=*]+)?".prop_map(|text| Value { text, quoted: false }),
    ];
    let operator = select(&[Match, NotMatch, Equal, NotEqual, Within]);
    let clause = ("[a-c.]{1,3}", operator, vec(value, 1..3))
        .prop_map(|(field, operator, values)| Filter::Clause(Clause { field, operator, values }));
    clause.prop_recursive(3, 8, 2, |inner| {
        let join = select(vec![Filter::And, Filter::Or]);
        (inner.clone(), join, inner).prop_map(|(a, join, b)| join(Box::new(a), Box::new(b)))
    })
}

/// Writes a filter by the rules in docs/api.md, with only the parentheses that it needs.
fn print(filter: &Filter) -> String {
    let Clause { field, operator, values } = match filter {
        Filter::And(left, right) => return format!("{} && {}", print(left), operand(right)),
        Filter::Or(left, right) => return format!("{}||{}", print(left), operand(right)),
        Filter::Clause(clause) => clause,
    };
    let value = |Value { text, quoted }: &Value| match quoted {
        true => format!("`{}`", text.replace('\\', r"\\").replace('`', r"\`")),
        false => text.clone(),
    };
    let list = values.iter().map(value).collect::<Vec<_>>().join(" , ");
    let sign = match operator {
        Operator::Within => return format!("{field}:({list})"),
        Operator::Match => "",
        Operator::NotMatch => "!",
        Operator::Equal => "=",
        Operator::NotEqual => "!=",
    };
    if values.len() == 1 {
        format!("{field}:{sign}{list}")
    } else {
        format!("{field}: {sign}[{list}]")
    }
}

fn operand(filter: &Filter) -> String {
    if matches!(filter, Filter::Clause(_)) { print(filter) } else { format!("({})", print(filter)) }
}

proptest! {
    #![proptest_config(seeded())]

    /// The values include any text in backticks, so this also shows that such text stays one value.
    #[test]
    fn a_printed_filter_parses_to_the_same_tree(filter in filters()) {
        prop_assert_eq!(parse(&print(&filter))?, filter);
    }

    #[test]
    fn any_text_is_refused_at_a_place_in_it_or_cannot_leave_parentheses(
        start in select(&["", "a:", "(a:", "a:[", "a:`"]),
        rest in HOSTILE,
    ) {
        let text = format!("{start}{rest}");
        match parse(&text) {
            Ok(filter) => {
                let guarded = parse(&format!("tenant:=1 && ({text})"))?;
                prop_assert_eq!(guarded, parse("tenant:=1")?.and(filter));
            }
            Err(error) => prop_assert!((1..=text.chars().count() + 1).contains(&error.position)),
        }
    }
}

#[test]
fn depth_and_clauses_are_limited() {
    let nested = |depth| parse(&format!("{}a:1{}", "(".repeat(depth), ")".repeat(depth)));
    assert!(nested(16).is_ok() && nested(17).is_err() && nested(100_000).is_err());
    let chained = |clauses| parse(&vec!["a:1"; clauses].join(" || "));
    assert!(chained(50).is_ok() && chained(51).is_err());
}

#[test]
fn text_after_a_complete_filter_is_refused() {
    for text in ["a:1) || (b:2", "a:`1` b:2", "a:[1] ]", "a:1 &&", "a:`1"] {
        assert!(parse(text).is_err(), "{text}");
    }
}

#[test]
fn an_area_reads_the_same_in_either_spelling() -> Result<(), InvalidFilter> {
    for (newer, older) in [
        ("at:([1, 2], radius: 3 km)", "at:(1, 2, 3 km)"),
        ("at:([1,2], exact_filter_radius: 9km, radius:3km)", "at:(1, 2, 3km)"),
        (
            "a:1 && at:[([1,2], radius: 3 mi), ([1,2,3,4,5,6])]",
            "a:1 && (at:(1,2,3 mi) || at:(1,2,3,4,5,6))",
        ),
    ] {
        assert_eq!(parse(newer)?, parse(older)?);
    }
    assert!(parse("at:([1,2,3,4], radius: 3 km)").is_err());
    Ok(())
}
