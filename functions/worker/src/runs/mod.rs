//! The steps of runs, with a file for each kind. `step.rs` chooses among them.

mod audit;
mod by_filter;
mod compare;
mod erase;
mod moving;
mod refresh;
mod reindex;
mod revert;
mod rule;
mod sleep;
pub(crate) mod step;
mod sync;
mod vector_pacing;
mod wait;
