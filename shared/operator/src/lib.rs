//! What an operator can do to a deployment, apart from how it is asked for.
//!
//! A caller makes a [`Task`], from a command line or from JSON, and [`Operator::run`] gives an
//! [`Answer`]. Callers do their own authorization. To add a task, give it a variant of each and an
//! arm in `run`. The worker function then takes it. `infra/cli/src/operator` needs its flags, and
//! `functions/api/src/operator` its path.

mod clusters;
mod error;
mod orphans;
mod run;
mod task;

pub use error::Error;
pub use orphans::Orphan;
pub use run::Operator;
pub use task::{Answer, ClusterOptions, Task};
