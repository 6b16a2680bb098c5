//! Evaluates a filter on stored documents, for a delete, an update or an export by filter.
//!
//! Typesense lacks the writes that are pending, so it cannot be asked. A filter selects here what it
//! finds in a search through Penstock. Where that cannot be known for certain, it is refused.

mod logic;
mod numbers;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeSet, HashSet};

use penstock_wire::{DocumentId, Field, Kind};

use self::{
    logic::{all, any},
    numbers::Numbers,
    words::Words,
};
use crate::{
    filter::{self, Clause, Filter, Operator, Value},
    fold::fold,
    json::{self, Entry},
    schema::{Schema, path},
};

/// A filter that has been checked against a schema.
#[derive(Debug)]
pub struct Selector(Condition);

#[derive(Debug, thiserror::Error)]
#[error("filter_by: {0}")]
pub struct InvalidSelector(String);

/// A document for which the filter cannot be evaluated.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "filter_by: only Typesense can tell whether the words of the document {0:?} match; compare \
     whole values with := instead, or name the ids"
)]
pub struct Undecidable(String);

/// What is done about a clause on a field that the schema does not have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnknownFields {
    Refuse,
    MatchNothing,
}

#[derive(Debug)]
enum Condition {
    Always(bool),
    Not(Box<Self>),
    And(Box<Self>, Box<Self>),
    Or(Box<Self>, Box<Self>),
    Ids(BTreeSet<DocumentId>),
    Field(Location, Test),
}

/// Where a field's values are in a document.
#[derive(Debug)]
struct Location {
    path: String,
    nests: bool,
    /// The outermost indexed object that it lies inside.
    object: Option<String>,
}

/// What one of a field's values has to pass.
#[derive(Debug)]
enum Test {
    /// The folded forms of whole texts.
    Equals(HashSet<String>),
    Words(Words),
    Booleans(Vec<bool>),
    Numbers(Numbers),
}

impl Selector {
    pub const EVERYTHING: Self = Self(Condition::Always(true));
    pub const NOTHING: Self = Self(Condition::Always(false));

    pub fn new(
        filter_by: &str,
        schema: &Schema,
        unknown: UnknownFields,
    ) -> Result<Self, InvalidSelector> {
        let filter = filter::parse_with_empty_lists(filter_by);
        let filter = filter.map_err(|error| InvalidSelector(error.to_string()))?;
        Condition::new(&filter, schema, unknown).map(Self)
    }

    /// The ids outside which it selects nothing, if it has such a list.
    pub fn candidate_ids(&self) -> Option<BTreeSet<DocumentId>> {
        self.0.candidate_ids()
    }

    /// Whether there can be a document for which [`Self::selects`] fails.
    pub fn may_be_undecidable(&self) -> bool {
        self.0.compares_words()
    }

    pub fn selects(&self, id: &DocumentId, body: &str) -> Result<bool, Undecidable> {
        let entries = match self.0 {
            Condition::Always(_) | Condition::Ids(_) => Vec::new(),
            _ => json::entries(body).unwrap_or_default(),
        };
        self.0.holds(id, &entries).ok_or_else(|| Undecidable(id.to_string()))
    }
}

impl Condition {
    fn new(
        filter: &Filter,
        schema: &Schema,
        unknown: UnknownFields,
    ) -> Result<Self, InvalidSelector> {
        let part = |filter| Self::new(filter, schema, unknown).map(Box::new);
        let clause = match filter {
            Filter::And(left, right) => return Ok(Self::And(part(left)?, part(right)?)),
            Filter::Or(left, right) => return Ok(Self::Or(part(left)?, part(right)?)),
            Filter::Clause(clause) => clause,
        };
        let name = &clause.field;
        let condition = match schema.field(name) {
            _ if clause.operator == Operator::Within => Err(
                "an area cannot be evaluated outside Typesense; search for it, and name the ids",
            ),
            _ if name == "id" => Self::on_ids(&clause.values),
            Some(field) if !field.index => Err("it is declared with index: false"),
            Some(field) => Test::new(clause, field, schema)
                .map(|test| Self::Field(Location::of(name, schema), test)),
            None if unknown == UnknownFields::MatchNothing => return Ok(Self::Always(false)),
            None => Err("the schema has no such field"),
        };
        match condition.map_err(|reason| InvalidSelector(format!("field {name:?}: {reason}")))? {
            condition if clause.operator.negates() => Ok(Self::Not(condition.into())),
            condition => Ok(condition),
        }
    }

    fn on_ids(values: &[Value]) -> Result<Self, &'static str> {
        values.iter().try_for_each(Value::refuse_misplaced_operator)?;
        match values {
            [Value { text, quoted: false }] if text == "*" => Ok(Self::Always(true)),
            _ if values.iter().any(|value| value.text.ends_with('*') && !value.quoted) => {
                Err("* stands alone, for every id; put an id that ends in * in backticks")
            }
            _ => Ok(Self::Ids(values.iter().filter_map(|id| id.text.parse().ok()).collect())),
        }
    }

    /// `None` if that is not known.
    fn holds(&self, id: &DocumentId, entries: &[Entry]) -> Option<bool> {
        let holds = |condition: &Self| condition.holds(id, entries);
        match self {
            Self::Always(holds) => Some(*holds),
            Self::Not(inner) => holds(inner).map(|holds| !holds),
            Self::And(left, right) => all([holds(left), holds(right)]),
            Self::Or(left, right) => any([holds(left), holds(right)]),
            Self::Ids(ids) => Some(ids.contains(id)),
            Self::Field(location, test) => test.is_passed_by(&location.values(entries)),
        }
    }

    fn candidate_ids(&self) -> Option<BTreeSet<DocumentId>> {
        match self {
            Self::Always(false) => Some(BTreeSet::new()),
            Self::Ids(ids) => Some(ids.clone()),
            Self::And(left, right) => left.candidate_ids().or_else(|| right.candidate_ids()),
            Self::Or(left, right) => Some(&left.candidate_ids()? | &right.candidate_ids()?),
            _ => None,
        }
    }

    fn compares_words(&self) -> bool {
        match self {
            Self::Not(inner) => inner.compares_words(),
            Self::And(left, right) | Self::Or(left, right) => {
                left.compares_words() || right.compares_words()
            }
            other => matches!(other, Self::Field(_, Test::Words(_))),
        }
    }
}

impl Location {
    fn of(path: &str, schema: &Schema) -> Self {
        let object = schema.objects_around(path).find(|object| object.index);
        let object = object.map(|object| object.name.clone());
        Self { path: path.to_owned(), nests: schema.nests(), object }
    }

    /// The field's strings, numbers and booleans, as JSON.
    fn values<'a>(&self, entries: &[Entry<'a>]) -> Vec<&'a str> {
        let is_flat = json::value_of(entries, &self.path).is_some_and(|value| value != "null");
        let start = self.object.as_ref().filter(|_| !is_flat).unwrap_or(&self.path);
        let mut leaves = path::leaves(start, &path::values_at(entries, start, self.nests));
        leaves.swap_remove(&self.path).map(|values| values.items).unwrap_or_default()
    }
}

impl Test {
    fn new(clause: &Clause, field: &Field, schema: &Schema) -> Result<Self, &'static str> {
        let Clause { operator, values, .. } = clause;
        match field.field_type.kind {
            Kind::String => {
                let by_words = matches!(operator, Operator::Match | Operator::NotMatch);
                let texts = values.iter().map(|value| text_of(value, by_words));
                let texts = texts.collect::<Result<Vec<_>, _>>()?;
                match by_words {
                    true => Words::new(&texts, field, schema).map(Self::Words),
                    false => Ok(Self::Equals(texts.into_iter().map(fold).collect())),
                }
            }
            Kind::Bool => {
                let flags = values.iter().map(|value| value.text.parse());
                flags
                    .collect::<Result<_, _>>()
                    .map(Self::Booleans)
                    .or(Err("expected true or false"))
            }
            kind if kind.is_number() => Numbers::new(values, field).map(Self::Numbers),
            _ => Err("only text, numbers and booleans can be compared outside Typesense"),
        }
    }

    fn is_passed_by(&self, values: &[&str]) -> Option<bool> {
        let mut texts = values.iter().filter_map(|value| json::text(value).ok());
        Some(match self {
            Self::Equals(folded) => texts.any(|text| folded.contains(&fold(&text))),
            Self::Words(words) => return words.are_in(&Vec::from_iter(texts)),
            Self::Booleans(flags) => {
                values.iter().any(|value| value.parse().is_ok_and(|flag| flags.contains(&flag)))
            }
            Self::Numbers(numbers) => values.iter().any(|value| numbers.include(value)),
        })
    }
}

/// The text that a value stands for, unless it is a prefix or a phrase.
fn text_of(value: &Value, by_words: bool) -> Result<&str, &'static str> {
    value.refuse_misplaced_operator()?;
    let is_prefix =
        value.text.len() > 1 && value.text.ends_with('*') && (by_words || !value.quoted);
    match value.in_quotation_marks() {
        Some(_) if by_words => Err("a phrase cannot be evaluated outside Typesense"),
        Some(text) => Ok(text),
        None if is_prefix => Err("a prefix cannot be evaluated outside Typesense"),
        None => Ok(&value.text),
    }
}
