//! Parses `sort_by` and writes it again from the checked parts.

use super::{
    parameters::split_list,
    translator::{Purpose, Translator},
};

pub(crate) const VECTOR_DISTANCE: &str = "_vector_distance";

impl Translator<'_> {
    pub fn sort_by(&mut self, text: &str) -> Result<String, String> {
        let keys = split_list(text).map(|key| self.sort_key(key));
        Ok(keys.collect::<Result<Vec<_>, _>>()?.join(","))
    }

    fn sort_key(&mut self, item: &str) -> Result<String, String> {
        let malformed = || format!("expected field:asc or field:desc, got {item:?}");
        let (key, order) = item.rsplit_once(':').ok_or_else(malformed)?;
        let order = order.trim().to_lowercase();
        let (name, arguments) = match key.trim().split_once('(') {
            Some((name, rest)) => {
                (name.trim(), Some(rest.strip_suffix(')').ok_or_else(malformed)?))
            }
            None => (key.trim(), None),
        };
        let harmless = |c: char| c.is_ascii_alphanumeric() || " .,:_-".contains(c);
        let arguments = match arguments {
            _ if order != "asc" && order != "desc" => return Err(malformed()),
            Some(filter) if name == "_eval" => {
                format!("({})", self.filter_text(filter, Purpose::Sort)?)
            }
            Some(options) if options.chars().all(harmless) => format!("({options})"),
            None if name != "_eval" => String::new(),
            _ => return Err(malformed()),
        };
        let name = match name {
            "_text_match" | VECTOR_DISTANCE | "_eval" => name.to_owned(),
            _ => self.field(name)?,
        };
        Ok(format!("{name}{arguments}:{order}"))
    }
}
