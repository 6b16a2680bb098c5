//! What only the server can tell a search: its release, and the types that it found inside objects.

use std::{
    collections::HashMap,
    fmt,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use penstock_wire::{CollectionId, FieldType};
use reqwest::Method;
use serde_json::Value;

use crate::{Error, Result, Search, Typesense, http::Call};

/// How long after an upgrade of Typesense its new features may still be refused.
const RELEASE_LIFETIME: Duration = Duration::from_secs(60);

/// The type of each field of a collection, by its name in Typesense, such as `maker.zip`.
pub type LeafTypes = HashMap<String, FieldType>;

/// Typesense went from 0.25 to 26, so one number orders its releases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(u32);

impl Release {
    pub const V0_25: Self = Self(25);
    pub const V26: Self = Self(26);
    pub const V27: Self = Self(27);

    /// A version with no number, such as `nightly`, is taken for the newest.
    fn of(version: &str) -> Self {
        let mut numbers = version.trim_start_matches('v').split('.').filter(|part| *part != "0");
        Self(numbers.next().and_then(|number| number.parse().ok()).unwrap_or(u32::MAX))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if *self < Self::V26 { "0." } else { "" }, self.0)
    }
}

/// Something in a search that older servers ignore, or give another meaning.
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

/// The server's release, and when it said so.
#[derive(Default)]
pub(crate) struct KnownRelease(Mutex<Option<(Release, Instant)>>);

impl Typesense {
    /// `Error::Refused` if the server is too old for this search. Most searches need no call.
    pub async fn ensure_supported(&self, search: &Search, deadline: Instant) -> Result<()> {
        if search.requirements.is_empty() {
            return Ok(());
        }
        let release = self.release(deadline).await?;
        match search.requirements.iter().find(|required| required.release > release) {
            Some(unmet) => Err(Error::Refused(format!("{}, and this is {release}", unmet.refusal))),
            None => Ok(()),
        }
    }

    async fn release(&self, deadline: Instant) -> Result<Release> {
        let known = || self.known_release.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((release, _)) = known().filter(|(_, at)| at.elapsed() < RELEASE_LIFETIME) {
            return Ok(release);
        }
        let answer = match self.send(Call::new(Method::GET, &["debug"]), deadline).await {
            Err(Error::NotFound) => return Err(Error::Outage("it has no /debug".to_owned())),
            answer => serde_json::from_slice::<Value>(&answer?)?,
        };
        let release = Release::of(answer["version"].as_str().unwrap_or_default());
        *known() = Some((release, Instant::now()));
        Ok(release)
    }

    /// Typesense gives a leaf inside an object the type of the first value that it sees there.
    pub async fn leaf_types(&self, id: CollectionId, deadline: Instant) -> Result<LeafTypes> {
        let path = ["collections", &id.to_string()];
        let held = self.send(Call::new(Method::GET, &path), deadline).await?;
        let held: Value = serde_json::from_slice(&held)?;
        let typed = |field: &Value| {
            let field_type = field["type"].as_str()?.to_owned().try_into().ok()?;
            Some((field["name"].as_str()?.to_owned(), field_type))
        };
        Ok(held["fields"].as_array().into_iter().flatten().filter_map(typed).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_typesense_spells_them() {
        let shown = ["0.24.1", "0.25.2", "26.0", "v30.2.rc1"].map(|v| Release::of(v).to_string());
        assert_eq!(shown, ["0.24", "0.25", "26", "30"]);
        assert!(Release::of("nightly") > Release::V27);
    }
}
