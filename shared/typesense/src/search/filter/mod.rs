//! Writes a parsed filter in Typesense's syntax. No unchecked text reaches the result.

pub(super) mod number;
mod syntax;
#[cfg(test)]
mod tests;
mod text;

use penstock_domain::filter::{self, Clause, Filter, Operator, Value};
use penstock_wire::{Field, Kind};

use self::syntax::{Written, join, list};
use super::{
    fields::stored_name,
    translator::{Purpose, Translator},
};
use crate::{names, release::Release};

impl Translator<'_> {
    pub fn filter_text(&mut self, text: &str, purpose: Purpose) -> Result<String, String> {
        let filter = filter::parse(text).map_err(|error| error.to_string())?;
        if purpose == Purpose::Search {
            self.clauses += filter.clauses().len();
        }
        self.filter(&filter, purpose)
    }

    pub fn filter(&mut self, filter: &Filter, purpose: Purpose) -> Result<String, String> {
        match filter {
            Filter::Clause(clause) => self.clause(clause, purpose),
            Filter::Or(left, right) => {
                Ok(join(vec![self.filter(left, purpose)?, self.filter(right, purpose)?], "||"))
            }
            Filter::And(..) => {
                let mut parts = Vec::new();
                collect_conditions(filter, purpose, &mut parts);
                let parts = parts.iter().map(|part| self.filter(part, purpose));
                Ok(join(parts.collect::<Result<_, _>>()?, "&&"))
            }
        }
    }

    fn clause(&mut self, clause: &Clause, purpose: Purpose) -> Result<String, String> {
        let name = clause.field.as_str();
        let purpose = match purpose {
            Purpose::ScopedKey if self.can_compare_exactly(clause) => Purpose::Restriction,
            Purpose::ScopedKey => Purpose::Search,
            other => other,
        };
        if name == "id" {
            return self
                .id_clause(clause, purpose)
                .map_err(|reason| format!("field \"id\": {reason}"));
        }
        let schema = self.schema;
        if purpose.restricts() && !schema.is_declared(name) && schema.is_inside_indexed_object(name)
        {
            return Err(format!(
                "field {name:?}: a token cannot filter on a nested field unless it is declared"
            ));
        }
        let Some(field) = self.field_unless_skipped(name)? else { return Ok(match_nothing()) };
        self.typed_clause(clause, field, purpose)
            .map_err(|reason| format!("field {name:?} is of type {}: {reason}", field.field_type))
    }

    /// Whether a clause compares whole texts that all have exact digests.
    fn can_compare_exactly(&self, Clause { field, operator, values }: &Clause) -> bool {
        let is_plain = |value: &Value| {
            value.text.len() <= names::MAX_EXACT_BYTES
                && value.in_quotation_marks().is_none()
                && value.refuse_misplaced_operator().is_ok()
                && (value.quoted || !value.text.ends_with('*'))
        };
        *operator == Operator::Equal
            && self.schema.field(field).is_some_and(|it| it.field_type.kind == Kind::String)
            && (self.schema.is_declared(field) || !self.schema.is_inside_indexed_object(field))
            && values.iter().all(is_plain)
    }

    fn typed_clause(&mut self, clause: &Clause, field: &Field, purpose: Purpose) -> Written {
        let (Clause { operator, values, .. }, kind) = (clause, field.field_type.kind);
        let name = stored_name(field);
        if (*operator == Operator::Within) != matches!(kind, Kind::Geopoint | Kind::Geopolygon) {
            return Err(AREA_ERROR);
        }
        // Releases of Typesense disagree on negating a list field, and some refuse it on numbers.
        let is_flag = kind == Kind::Bool && values.len() == 1;
        if purpose.restricts() && operator.negates() && !is_flag {
            return Err(NEGATION_ERROR);
        }
        match kind {
            Kind::Geopoint => Ok(format!("{name}:({})", number::area(values)?)),
            Kind::Geopolygon => {
                self.require(Release::V28, "a geopolygon");
                Ok(format!("{name}:({})", number::single_point(values)?))
            }
            Kind::Object => Err("name a field inside it, as in brand.name"),
            Kind::String if purpose.restricts() => text::exact_clause(clause, purpose),
            Kind::String => self.text_clause(clause, field),
            // Typesense 0.24 reads a negated list of booleans as "not this, or not that".
            Kind::Bool if operator.negates() => {
                let each =
                    values.iter().map(|value| boolean(value).map(|b| format!("{name}:!={b}")));
                Ok(join(each.collect::<Result<_, _>>()?, "&&"))
            }
            Kind::Bool => Ok(format!("{name}:[{}]", list(values, boolean)?)),
            Kind::Float if purpose.restricts() && !values.iter().all(number::is_range) => {
                Err("floats are too coarse for a token's equality; use an integer or text")
            }
            _ => self.number_clause(clause, field),
        }
    }

    fn number_clause(&mut self, clause: &Clause, field: &Field) -> Written {
        let conditions =
            clause.values.iter().filter_map(|it| number::condition(field, it).transpose());
        let conditions = conditions.collect::<Result<Vec<_>, _>>()?.join(",");
        match (conditions.is_empty(), clause.operator.negates()) {
            (true, false) => Ok(match_nothing()),
            (true, true) => Ok(match_everything()),
            (false, _) => {
                let sign = self.sign(clause.operator, "!= on a number");
                Ok(format!("{}:{sign}[{conditions}]", stored_name(field)))
            }
        }
    }

    fn id_clause(&mut self, clause: &Clause, purpose: Purpose) -> Written {
        let Clause { operator, values, .. } = clause;
        match (operator, purpose) {
            (Operator::Within, _) => return Err(AREA_ERROR),
            (_, Purpose::Sort) => return Err("Typesense matches no id inside _eval"),
            _ if purpose.restricts() && operator.negates() => return Err(NEGATION_ERROR),
            _ => {}
        }
        if purpose != Purpose::Restriction {
            values.iter().try_for_each(Value::refuse_misplaced_operator)?;
            if values.iter().any(|value| value.text == "*" && !value.quoted) {
                return match (purpose, operator) {
                    (Purpose::NewRestriction, _) => Err(text::TOKEN_SYNTAX_ERROR),
                    _ if operator.negates() => Ok(match_nothing()),
                    _ => Ok(match_everything()),
                };
            }
            if values.iter().any(|value| value.text.ends_with('*') && !value.quoted) {
                return Err("an id has no prefix match; put one that ends in * in backticks");
            }
        }
        let id = |value: &Value| match value.text.as_str() {
            "" => Err("an id is never empty"),
            id => Ok(names::stored_id(id)),
        };
        Ok(format!("id:{}[{}]", self.sign(*operator, "!= on ids"), list(values, id)?))
    }

    /// The operator to put before a list of numbers or ids. Negating one needs 0.25.
    fn sign(&mut self, operator: Operator, feature: &str) -> &'static str {
        if !operator.negates() {
            return "";
        }
        self.require(Release::V0_25, feature);
        "!="
    }
}

const AREA_ERROR: &str =
    "a geopoint, and nothing else, takes (latitude, longitude, 5 km) or a polygon";
const NEGATION_ERROR: &str =
    "a token can use != only on one boolean; list the values that it may see";

/// Lists the operands of a chain of `&&`. Except in a token, a field's `!=` clauses are merged into
/// one list, since Typesense limits a filter's operations and each `!=` on text takes six.
fn collect_conditions(filter: &Filter, purpose: Purpose, parts: &mut Vec<Filter>) {
    match filter {
        Filter::And(left, right) => {
            collect_conditions(left, purpose, parts);
            collect_conditions(right, purpose, parts);
        }
        Filter::Clause(clause) if !purpose.restricts() && clause.operator == Operator::NotEqual => {
            let earlier = parts.iter_mut().find_map(|part| match part {
                Filter::Clause(earlier) => (earlier.field == clause.field
                    && earlier.operator == clause.operator)
                    .then_some(earlier),
                _ => None,
            });
            match earlier {
                Some(earlier) => earlier.values.extend_from_slice(&clause.values),
                None => parts.push(filter.clone()),
            }
        }
        _ => parts.push(filter.clone()),
    }
}

fn match_nothing() -> String {
    format!("{}:<0", names::SLOT)
}

fn match_everything() -> String {
    format!("{}:>=0", names::SLOT)
}

fn boolean(value: &Value) -> Written {
    value.text.parse::<bool>().map(|value| value.to_string()).map_err(|_| "expected true or false")
}
