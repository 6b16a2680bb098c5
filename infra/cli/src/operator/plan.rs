//! The command line of `penstock plan`.

use clap::{Args, Subcommand, builder::NonEmptyStringValueParser, value_parser};
use penstock_operator::Task;
use penstock_store::tenancy::Plan;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create a plan, or replace all its limits. A limit that is left out does not apply
    Set(Set),
    /// List plans
    List,
    /// Delete a plan that no organization is on
    Delete { name: String },
}

#[derive(Args)]
pub(crate) struct Set {
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// Documents created or changed in a calendar month
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(0..))]
    monthly_writes: Option<i64>,
    /// Texts embedded in a calendar month, for documents and for searches
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(0..))]
    monthly_embeddings: Option<i64>,
    /// Documents stored, over all indexes
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(0..))]
    documents: Option<i64>,
    /// Indexes
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(0..))]
    indexes: Option<i64>,
    /// Requests a minute, for each key
    #[arg(long = "rate-limit", value_name = "N", value_parser = value_parser!(i32).range(1..))]
    rate_limit_per_minute: Option<i32>,
    /// Writes that may wait for the worker, in place of the deployment's cap
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(1..))]
    backlog: Option<i64>,
    /// Have an index sleep once it has gone this long without a search
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(i64).range(1..))]
    sleep_after: Option<i64>,
    /// The size of documents' earlier states [default: 16 MiB, and 8 KiB for each write or document]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(i64).range(0..))]
    history_bytes: Option<i64>,
}

impl Command {
    pub fn into_task(self) -> Task {
        match self {
            Self::Set(set) => Task::SetPlan {
                plan: Plan {
                    name: set.name,
                    monthly_writes: set.monthly_writes,
                    monthly_embeddings: set.monthly_embeddings,
                    documents: set.documents,
                    indexes: set.indexes,
                    rate_limit_per_minute: set.rate_limit_per_minute,
                    backlog: set.backlog,
                    sleep_after: set.sleep_after,
                    history_bytes: set.history_bytes,
                },
            },
            Self::List => Task::ListPlans {},
            Self::Delete { name } => Task::DeletePlan { name },
        }
    }
}
