//! Typesense's releases, and the features that need a recent one.

use std::{fmt, sync::Mutex, time::Instant};

/// The server's release, and when it was fetched.
pub(crate) type ReleaseCache = Mutex<Option<(Release, Instant)>>;

/// A release, by its first number that is not 0. That orders them, since 26 came after 0.25.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(u32);

impl Release {
    pub const V0_25: Self = Self(25);
    pub const V26: Self = Self(26);
    pub const V27: Self = Self(27);
    pub const V28: Self = Self(28);
    pub const V30: Self = Self(30);

    /// Parses a version. One with no number, such as `nightly`, counts as the newest.
    pub fn parse(version: &str) -> Self {
        let mut numbers = version.trim_start_matches('v').split('.').filter(|part| *part != "0");
        Self(numbers.next().and_then(|number| number.parse().ok()).unwrap_or(u32::MAX))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if *self < Self::V26 { "0." } else { "" }, self.0)
    }
}

/// A feature that servers older than `release` would ignore or misread.
#[derive(Debug)]
pub(crate) struct Requirement {
    release: Release,
    refusal: String,
}

impl Requirement {
    pub fn new(parameter: &str, feature: &str, release: Release) -> Self {
        let refusal = format!("{parameter}: {feature} needs Typesense {release} or later");
        Self { release, refusal }
    }
}

impl Release {
    /// Says which of these features this release lacks, if any.
    pub fn check(self, requirements: &[Requirement]) -> Result<(), String> {
        match requirements.iter().find(|required| required.release > self) {
            Some(unmet) => Err(format!("{}, and this is {self}", unmet.refusal)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_typesense_spells_them() {
        let shown =
            ["0.24.1", "0.25.2", "26.0", "v30.2.rc1"].map(|v| Release::parse(v).to_string());
        assert_eq!(shown, ["0.24", "0.25", "26", "30"]);
        assert!(Release::parse("nightly") > Release::V27);
    }
}
