//! The part of a list that a request asks for.

use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Range {
    #[serde(default)]
    offset: usize,
    /// 0 is no limit.
    #[serde(default)]
    limit: usize,
}

impl Range {
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn limit(&self) -> usize {
        if self.limit == 0 { usize::MAX } else { self.limit }
    }
}
