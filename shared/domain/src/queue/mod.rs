//! The rules of the queue: what a turn does, what a batch holds, and how a batch is settled.

mod batch;
mod settlement;
mod turn;

pub use batch::{
    Batch, BatchDocument, BatchSize, Half, Lane, QueuedWrite, Repair, RepairReason, Source, Task,
};
pub use settlement::{BatchReport, Rejection, Settlement, TaskOutcome, Verdict};
pub use turn::{Action, IndexStatus};
