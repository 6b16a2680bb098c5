//! How often a kind of value occurs, and where first.

use std::fmt;

use penstock_wire::clip;

#[derive(Default)]
pub(crate) struct Occurrences {
    pub count: u64,
    pub line: u64,
    pub example: String,
}

impl Occurrences {
    pub(crate) fn add(&mut self, line: u64, value: &str) {
        if self.count == 0 {
            (self.line, self.example) = (line, clip(value, 40));
        }
        self.count += 1;
    }
}

impl fmt::Display for Occurrences {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} has `{}`", self.line, self.example)
    }
}
