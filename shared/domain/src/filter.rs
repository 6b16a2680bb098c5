//! A strict parser for Typesense's `filter_by`.
//!
//! Filters are combined as text, so an unmatched parenthesis or backtick could escape a clause that
//! is added to them. A caller's filter is therefore parsed into this tree and written again.

/// Typesense takes 100 operands and operators. A search's filters and its token's share these.
pub const MAX_CLAUSES: usize = 50;
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub enum Filter {
    Clause(Clause),
    And(Box<Filter>, Box<Filter>),
    Or(Box<Filter>, Box<Filter>),
}

impl Filter {
    pub fn and(self, other: Self) -> Self {
        Self::And(Box::new(self), Box::new(other))
    }

    /// All of its clauses, from left to right.
    pub fn clauses(&self) -> Vec<&Clause> {
        match self {
            Self::Clause(clause) => vec![clause],
            Self::And(left, right) | Self::Or(left, right) => {
                [left.clauses(), right.clauses()].concat()
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Clause {
    pub field: String,
    pub operator: Operator,
    /// The clause holds if any of these does. For `Within`, they are the coordinates.
    pub values: Vec<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    /// `:`, where a number carries its own comparison, as in `>=5` or `1..9`.
    Match,
    /// `:!`, text that lacks these words.
    NotMatch,
    Equal,
    NotEqual,
    /// `:(…)`, a circle, a polygon or a point.
    Within,
}

impl Operator {
    pub fn negates(self) -> bool {
        matches!(self, Self::NotMatch | Self::NotEqual)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Value {
    pub text: String,
    /// Whether it was between backticks, in which case none of it is syntax.
    pub quoted: bool,
}

impl Value {
    /// Refuses a value that was probably meant as an operator, and would be compared as text.
    pub fn refuse_misplaced_operator(&self) -> Result<(), &'static str> {
        let text = self.text.as_str();
        let is_bound = |c: char| c.is_alphanumeric() || c == '-';
        let is_range = text.split_once("..").is_some_and(|(low, high)| {
            low.trim_end().ends_with(is_bound) && high.trim_start().starts_with(is_bound)
        });
        if self.quoted {
            Ok(())
        } else if text.starts_with(['<', '>']) || is_range {
            Err("comparisons and ranges need a number field; put text with <, > or .. in backticks")
        } else if text.starts_with(['!', '=']) {
            Err(
                "the operators are :, :=, :! and :!=; put text that starts with ! or = in backticks",
            )
        } else if text.starts_with('"') && self.in_quotation_marks().is_none() {
            Err(
                "a quotation mark is not closed; put text with commas or quotation marks in backticks",
            )
        } else {
            Ok(())
        }
    }

    /// The text inside `"…"` or `'…'`. Between backticks those marks are a part of the value.
    pub fn in_quotation_marks(&self) -> Option<&str> {
        let inside = |mark| self.text.strip_prefix(mark)?.strip_suffix(mark);
        inside('"').or(inside('\'')).filter(|_| !self.quoted)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{reason} at character {position}")]
pub struct InvalidFilter {
    reason: &'static str,
    position: usize,
}

/// Parses a filter. As in Typesense, `&&` and `||` have equal precedence and group from the left.
pub fn parse(text: &str) -> Result<Filter, InvalidFilter> {
    parse_with(Parser { text, rest: text, clauses: 0, takes_empty_lists: false })
}

/// Like [`parse`], but takes a list with no values, as clients send to delete nothing.
pub(crate) fn parse_with_empty_lists(text: &str) -> Result<Filter, InvalidFilter> {
    parse_with(Parser { text, rest: text, clauses: 0, takes_empty_lists: true })
}

fn parse_with(mut parser: Parser) -> Result<Filter, InvalidFilter> {
    let filter = parser.expression(0)?;
    match parser.rest.trim_start() {
        "" => Ok(filter),
        _ => Err(parser.error("expected && or ||; put a value with symbols in backticks")),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    clauses: usize,
    takes_empty_lists: bool,
}

impl<'a> Parser<'a> {
    fn expression(&mut self, depth: usize) -> Result<Filter, InvalidFilter> {
        let mut left = self.operand(depth)?;
        loop {
            let join = if self.eat("&&") {
                Filter::And
            } else if self.eat("||") {
                Filter::Or
            } else {
                return Ok(left);
            };
            left = join(Box::new(left), Box::new(self.operand(depth)?));
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Filter, InvalidFilter> {
        if !self.eat("(") {
            return self.clause();
        }
        if depth == MAX_DEPTH {
            return Err(self.error("parentheses are nested more than 16 deep"));
        }
        let inner = self.expression(depth + 1)?;
        self.expect(")", "expected )")?;
        Ok(inner)
    }

    fn clause(&mut self) -> Result<Filter, InvalidFilter> {
        if self.eat("$") || self.eat("!$") {
            return Err(self.error("Penstock has no joins, since one reads another collection"));
        }
        let field = self.unquoted(":{").to_owned();
        if field.ends_with('.') && self.eat("{") {
            return Err(self.error(
                "field.{…} is refused, since Typesense never answers it if one object lacks a key; \
                 name each field in full, or give each object a value that joins them",
            ));
        }
        self.count_clause()?;
        self.expect(":", "expected a field name and a colon")?;
        let operator = [
            ("!=", Operator::NotEqual),
            ("!", Operator::NotMatch),
            ("=", Operator::Equal),
            ("(", Operator::Within),
        ]
        .into_iter()
        .find(|(symbol, _)| self.eat(symbol))
        .map_or(Operator::Match, |(_, operator)| operator);
        let values = if operator == Operator::Within {
            self.area()?
        } else if !self.eat("[") {
            vec![self.value("")?]
        } else if operator == Operator::Match && self.eat("(") {
            return self.areas(&field);
        } else if self.takes_empty_lists && !operator.negates() && self.eat("]") {
            Vec::new()
        } else {
            self.list("]")?
        };
        Ok(Filter::Clause(Clause { field, operator, values }))
    }

    fn count_clause(&mut self) -> Result<(), InvalidFilter> {
        self.clauses += 1;
        match self.clauses > MAX_CLAUSES {
            true => Err(self.error("more than 50 clauses; use a list such as field:=[a,b]")),
            false => Ok(()),
        }
    }

    /// Reads the rest of `[(…), (…)]`, as a clause for each area.
    fn areas(&mut self, field: &str) -> Result<Filter, InvalidFilter> {
        let within = |values| {
            Filter::Clause(Clause { field: field.to_owned(), operator: Operator::Within, values })
        };
        let mut filter = within(self.area()?);
        while self.eat(",") {
            self.count_clause()?;
            self.expect("(", "expected another area")?;
            filter = Filter::Or(Box::new(filter), Box::new(within(self.area()?)));
        }
        self.expect("]", "expected a comma or the end of the list")?;
        Ok(filter)
    }

    /// Reads the rest of `(48.8, 2.3, 5 km)`, or of `([48.8, 2.3], radius: 5 km)`, which is the same.
    fn area(&mut self) -> Result<Vec<Value>, InvalidFilter> {
        if !self.eat("[") {
            return self.list(")");
        }
        let mut values = self.list("]")?;
        while self.eat(",") {
            if values.len() == 2 && self.eat("radius") {
                self.expect(":", "expected a colon")?;
                values.push(self.value(",")?);
            } else {
                // It lets Typesense include points just outside a large area, which it need not do.
                self.expect("exact_filter_radius", "expected radius or exact_filter_radius")?;
                self.value(",")?;
            }
        }
        self.expect(")", "expected )")?;
        Ok(values)
    }

    fn list(&mut self, close: &str) -> Result<Vec<Value>, InvalidFilter> {
        let mut values = vec![self.value(",")?];
        while self.eat(",") {
            values.push(self.value(",")?);
        }
        self.expect(close, "expected a comma or the end of the list")?;
        Ok(values)
    }

    fn value(&mut self, stops: &str) -> Result<Value, InvalidFilter> {
        if !self.eat("`") {
            return match self.unquoted(stops) {
                "" => Err(self.error("expected a value")),
                text => Ok(Value { text: text.to_owned(), quoted: false }),
            };
        }
        let mut text = String::new();
        let mut characters = self.rest.char_indices().peekable();
        while let Some((at, character)) = characters.next() {
            match character {
                '`' => {
                    self.rest = &self.rest[at + 1..];
                    return Ok(Value { text, quoted: true });
                }
                '\\' => {
                    let escaped = characters.next_if(|(_, next)| matches!(next, '`' | '\\'));
                    text.push(escaped.map_or('\\', |(_, next)| next));
                }
                other => text.push(other),
            }
        }
        Err(self.error("a backtick is not closed"))
    }

    /// Reads unquoted text, up to one of the grammar's symbols or a character of `stops`.
    fn unquoted(&mut self, stops: &str) -> &'a str {
        let rest = self.rest;
        let end = rest.char_indices().find(|&(at, c)| {
            "()[]`".contains(c)
                || stops.contains(c)
                || rest[at..].starts_with("&&")
                || rest[at..].starts_with("||")
        });
        let (text, rest) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));
        self.rest = rest;
        text.trim()
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: &str, reason: &'static str) -> Result<(), InvalidFilter> {
        if self.eat(symbol) { Ok(()) } else { Err(self.error(reason)) }
    }

    fn error(&self, reason: &'static str) -> InvalidFilter {
        let read = &self.text[..self.text.len() - self.rest.len()];
        InvalidFilter { reason, position: read.chars().count() + 1 }
    }
}

#[cfg(test)]
mod tests;
