//! Patterns: the declared names that stand for the keys which documents will bring.

use penstock_wire::Field;
use regex_lite::{Regex, RegexBuilder};

/// Every key that has no field yet is matched against every pattern, so each has to be small.
const MAX_PATTERN_MEMORY: usize = 32 * 1024;

/// The expression that matches the whole names which a pattern stands for.
pub(super) fn compile(pattern: &Field) -> Result<Regex, regex_lite::Error> {
    let expression = match pattern.name.contains(".*") {
        true => pattern.name.clone(),
        false => regex_lite::escape(&pattern.name),
    };
    // By itself first, since `a)(b` would be valid inside the group.
    RegexBuilder::new(&expression).size_limit(MAX_PATTERN_MEMORY).build()?;
    Regex::new(&format!("^(?:{expression})$"))
}
