//! Parses `facet_by` and `facet_query`, and writes them again from the checked parts.

use penstock_wire::{Field, Kind};

use super::{
    fields::{Unusable, has_facet_values, stored_name},
    filter::number,
    syntax::{boolean, one_of, split_call, split_list},
    translator::Translator,
};
use crate::release::Release;

impl Translator<'_> {
    /// Translates a list such as `brand(sort_by:_alpha:asc), price(low:[0, 50], high:[50, ]), spec.*`.
    pub fn facet_by(&mut self, text: &str) -> Result<String, String> {
        let mut facets = Vec::new();
        for item in split_list(text) {
            let (name, options) =
                split_call(item).ok_or(format!("a parenthesis is not closed in {item:?}"))?;
            if let Some(fields) =
                self.expand(name).filter(|_| name.ends_with('*') && options.is_none())
            {
                let names = fields.into_iter().filter(|it| has_facet_values(it)).map(stored_name);
                let names = Vec::from_iter(names);
                self.wildcard_facets.extend_from_slice(&names);
                facets.extend(names);
                continue;
            }
            let field = match self.field_unless_skipped(name) {
                // A hierarchical menu asks for levels that no document may have.
                Err(Unusable::NotFoundYet(name))
                    if self.template_of(&name).is_some_and(|it| it.facet) =>
                {
                    self.empty_facets.push(name);
                    continue;
                }
                Ok(None) => continue,
                Ok(Some(field)) => field,
                Err(reason) => return Err(reason.into()),
            };
            if !field.facet {
                return Err(format!("the field {name:?} is not declared as a facet"));
            }
            let options =
                split_list(options.unwrap_or_default()).map(|it| self.facet_option(field, it));
            facets.push(match options.collect::<Result<Vec<_>, _>>()?.join(",") {
                none if none.is_empty() => stored_name(field),
                options => format!("{}({options})", stored_name(field)),
            });
        }
        Ok(facets.join(","))
    }

    fn facet_option(&mut self, field: &Field, option: &str) -> Result<String, String> {
        let malformed =
            || format!("expected sort_by:…, top_k:… or label:[from, to], got {option:?}");
        let (name, value) = option.split_once(':').ok_or_else(malformed)?;
        match (name.trim(), value.trim()) {
            ("sort_by", order) => {
                self.require(Release::V26, "sorting a facet");
                let (key, direction) = order.rsplit_once(':').ok_or_else(malformed)?;
                let key = match key.trim() {
                    "_alpha" => "_alpha".to_owned(),
                    sibling => stored_name(self.field(sibling)?),
                };
                Ok(format!("sort_by:{key}:{}", one_of(&["asc", "desc"], direction.trim())?))
            }
            ("top_k", flag) => {
                self.require(Release::V28, "top_k");
                Ok(format!("top_k:{}", boolean(flag)?))
            }
            (label, range) => {
                self.require(Release::V26, "a range in a facet");
                let bounds = range.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
                let (from, to) = bounds.and_then(|it| it.split_once(',')).ok_or_else(malformed)?;
                if label.is_empty()
                    || label.contains(|c: char| "()[],*`".contains(c) || c.is_control())
                {
                    return Err(format!(
                        "the label {label:?} is empty, or has one of ( ) [ ] , * `"
                    ));
                }
                Ok(format!("{label}:[{},{}]", bound(field, from)?, bound(field, to)?))
            }
        }
    }

    /// Translates `field:text`.
    pub fn facet_query(&mut self, text: &str) -> Result<String, String> {
        let (name, words) = text.split_once(':').ok_or("expected field:text")?;
        let field = self.field_unless_skipped(name)?;
        Ok(field.map(|field| format!("{}:{words}", stored_name(field))).unwrap_or_default())
    }
}

/// Writes one end of a range, which may be open.
fn bound(field: &Field, text: &str) -> Result<String, String> {
    let (kind, text) = (field.field_type.kind, text.trim());
    let written = match kind {
        _ if !kind.is_number() => Err("a range needs a field of numbers"),
        _ if text.is_empty() => Ok(String::new()),
        Kind::Int64 if field.inferred => number::next_whole(text),
        _ => number::number(kind, text),
    };
    written.map_err(|reason| format!("field {:?}: {reason}", field.name))
}
