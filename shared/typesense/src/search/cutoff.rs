//! How long Typesense may work on a search, as its `search_cutoff_ms`. Typesense's own default is 30 s.

use std::time::Duration;

use super::{Search, syntax::text};

#[derive(Debug, Clone, Copy)]
pub struct Cutoff {
    /// For a search that sets none.
    pub default: Duration,
    /// A search that asks for longer gets this. Its answer says if it was cut off.
    pub longest: Duration,
}

impl Cutoff {
    /// Gives a cutoff to each of the searches that go to Typesense in one request.
    ///
    /// Typesense runs them in order, counts each one's time from the start of the request, and fails them
    /// all if one has none left. So the defaults rise to the longest, which leaves time after a slow search.
    pub fn apply<'a>(self, searches: impl Iterator<Item = &'a mut Search>) {
        let searches = Vec::from_iter(searches);
        let step = self.longest.saturating_sub(self.default) / (searches.len().max(2) - 1) as u32;
        for (place, Search { parameters, .. }) in (0..).zip(searches) {
            let asked = text(parameters, "search_cutoff_ms").parse().map(Duration::from_millis);
            let cutoff = asked.unwrap_or(self.default + step * place).min(self.longest);
            parameters.insert("search_cutoff_ms".into(), cutoff.as_millis().to_string().into());
        }
    }
}
