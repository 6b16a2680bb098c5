//! Writes a parsed filter in Typesense's syntax. No unchecked text reaches the result.

mod number;
mod syntax;
#[cfg(test)]
mod tests;
mod text;

use penstock_domain::filter::{Clause, Filter, Operator, Value};
use penstock_wire::{FieldType, Kind};

use self::syntax::{Written, join, list};
use super::translator::{Purpose, Translator};
use crate::{equality::MAX_PATH_BYTES, names, release::Release};

impl Translator<'_> {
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
        let field = clause.field.as_str();
        let refused = |reason: &str| format!("field {field:?}: {reason}");
        if field == "id" {
            return self.id_clause(clause, purpose).map_err(refused);
        }
        let name = self.indexed_name(field).ok_or(refused("the index does not declare it"))?;
        if field.len() > MAX_PATH_BYTES {
            return Err(format!("a field's path has at most {MAX_PATH_BYTES} bytes"));
        }
        let field_type = match (self.schema.field(field), self.leaf_types) {
            (Some(declared), _) => declared.field_type,
            _ if purpose.restricts() => {
                return Err(refused("a token cannot filter on a nested field"));
            }
            (None, Some(leaves)) => *leaves.get(&name).ok_or(refused("no document has it"))?,
            // The collection does not exist yet.
            (None, None) => return Ok(match_nothing()),
        };
        self.typed_clause(clause, &name, field_type, purpose).map_err(|reason| {
            format!("field {field:?} is of type {}: {reason}", String::from(field_type))
        })
    }

    fn typed_clause(
        &mut self,
        clause: &Clause,
        name: &str,
        FieldType { kind, .. }: FieldType,
        purpose: Purpose,
    ) -> Written {
        let Clause { operator, values, .. } = clause;
        if (*operator == Operator::Within) != (kind == Kind::Geopoint) {
            return Err(AREA_ERROR);
        }
        // Releases of Typesense disagree on negating a list field, and some refuse it on numbers.
        let is_flag = kind == Kind::Bool && values.len() == 1;
        if purpose.restricts() && operator.negates() && !is_flag {
            return Err(NEGATION_ERROR);
        }
        match (kind, operator) {
            (Kind::Geopoint, _) => Ok(format!("{name}:({})", number::area(values)?)),
            (Kind::Object, _) => Err("name a field inside it, as in brand.name"),
            (Kind::String, _) if purpose.restricts() => text::exact_clause(clause, purpose),
            (Kind::String, _) => self.text_clause(clause, name),
            (_, Operator::NotMatch) => Err(":! is for words in text; use :!="),
            // Typesense 0.24 reads a negated list of booleans as "not this, or not that".
            (Kind::Bool, Operator::NotEqual) => {
                let each =
                    values.iter().map(|value| boolean(value).map(|b| format!("{name}:!={b}")));
                Ok(join(each.collect::<Result<_, _>>()?, "&&"))
            }
            (Kind::Bool, _) => Ok(format!("{name}:[{}]", list(values, boolean)?)),
            (Kind::Float, _) if purpose.restricts() && !values.iter().all(number::is_range) => {
                Err("floats are too coarse for a token's equality; use an integer or text")
            }
            _ => {
                let conditions = list(values, |value| number::condition(kind, value))?;
                Ok(format!("{name}:{}[{conditions}]", self.sign(*operator, "!= on a number")))
            }
        }
    }

    fn id_clause(&mut self, clause: &Clause, purpose: Purpose) -> Written {
        let Clause { operator, values, .. } = clause;
        match (operator, purpose) {
            (Operator::Within, _) => return Err(AREA_ERROR),
            (_, Purpose::Sort) => return Err("Typesense matches no id inside _eval"),
            _ if purpose.restricts() && operator.negates() => return Err(NEGATION_ERROR),
            (Operator::NotMatch, _) => return Err(":! is for words in text; use :!="),
            _ => {}
        }
        if purpose != Purpose::Restriction {
            values.iter().try_for_each(text::refuse_misplaced_operator)?;
            if values.iter().any(|value| value.text == "*" && !value.quoted) {
                return match (purpose, operator) {
                    (Purpose::NewRestriction, _) => Err(text::TOKEN_SYNTAX_ERROR),
                    (_, Operator::NotEqual) => Ok(match_nothing()),
                    _ => Ok(format!("{}:>=0", names::SLOT)),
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
        if operator != Operator::NotEqual {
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

fn boolean(value: &Value) -> Written {
    value.text.parse::<bool>().map(|value| value.to_string()).map_err(|_| "expected true or false")
}
