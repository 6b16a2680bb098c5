//! The worker: it takes turns at indexes, sending their writes to Typesense and stepping their runs.
//!
//! Start reading at `turn.rs`. `drain.rs` and `daemon.rs` are the loops around turns.

mod cluster_upkeep;
mod collections;
mod daemon;
mod drain;
mod embed;
mod import;
mod maintenance;
mod reach;
mod reachability;
mod rests;
mod rules;
mod runs;
mod send;
mod settings;
mod stalls;
mod turn;
mod turn_context;
mod vectors;
mod webhooks;
mod worker;
mod write;

pub use drain::Drained;
pub use settings::WorkerSettings;
pub use worker::Worker;
