//! Documents' earlier states: how much of them is kept, and how they are shown as changes.

mod changes;
mod diff;

pub use changes::{Replacement, Timeline, Version};
use penstock_wire::limits;

/// Checks an index's own term for its history.
pub fn check_seconds(seconds: Option<i64>) -> Result<(), &'static str> {
    match seconds.is_none_or(|seconds| (0..=limits::HISTORY_SECONDS).contains(&seconds)) {
        true => Ok(()),
        false => Err("historySeconds is from 0 to ten years, or null for as long as jobs are kept"),
    }
}
