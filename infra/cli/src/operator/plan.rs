//! `penstock plan`

use anyhow::Result;
use clap::{Args, Subcommand, builder::NonEmptyStringValueParser, value_parser};
use penstock_store::Plan;
use serde_json::json;

use super::Options;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create a plan, or replace all its limits. A limit that is left out does not apply
    Set(Set),
    /// List plans
    List(Options),
    /// Delete a plan that no organization is on
    Delete {
        name: String,
        #[command(flatten)]
        options: Options,
    },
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
    #[command(flatten)]
    options: Options,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Set(set) => {
                let plan = Plan {
                    name: set.name,
                    monthly_writes: set.monthly_writes,
                    monthly_embeddings: set.monthly_embeddings,
                    documents: set.documents,
                    indexes: set.indexes,
                    rate_limit_per_minute: set.rate_limit_per_minute,
                    backlog: set.backlog,
                };
                set.options.store().await?.set_plan(&plan).await?;
                set.options.print(&plan, describe(&plan))
            }
            Self::List(options) => {
                let plans = options.store().await?.plans().await?;
                let lines: Vec<_> = plans.iter().map(describe).collect();
                options.print(json!({"plans": plans}), lines.join("\n"))
            }
            Self::Delete { name, options } => {
                options.store().await?.delete_plan(&name).await?;
                options.print(json!({"deleted": name}), format!("Deleted {name}."))
            }
        }
    }
}

fn describe(plan: &Plan) -> String {
    let limits = [
        (plan.monthly_writes, "writes a month"),
        (plan.monthly_embeddings, "embeddings a month"),
        (plan.documents, "documents"),
        (plan.indexes, "indexes"),
        (plan.rate_limit_per_minute.map(i64::from), "requests a minute"),
        (plan.backlog, "writes waiting"),
    ];
    let limits: Vec<_> =
        limits.iter().filter_map(|(n, unit)| Some(format!("{} {unit}", (*n)?))).collect();
    format!(
        "{}: {}",
        plan.name,
        if limits.is_empty() { "no limits".into() } else { limits.join(", ") }
    )
}
