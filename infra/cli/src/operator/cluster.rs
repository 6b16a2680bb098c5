//! The command line of `penstock cluster`.

use clap::{Args, Subcommand, value_parser};
use penstock_operator::{ClusterOptions, Task};
use penstock_wire::Slug;

use super::{moves::Destination, request::Request};
use crate::services::TypesenseCluster;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Add a cluster. Servers that are running use it at once, if they can read its key
    #[command(mut_arg("urls", |urls| urls.required(true)))]
    Add(Options),
    /// List the clusters, with their health, version and memory
    List,
    /// Change a cluster's address or capacity, or whether it takes new organizations
    Set(Options),
    /// Move all of a cluster's organizations to another, with no downtime
    Drain {
        name: Slug,
        #[command(flatten)]
        destination: Destination,
    },
    /// Remove a cluster that has been drained
    Remove {
        name: Slug,
        /// Count the indexes that have yet to leave it as lost. They are rebuilt, and unsearchable until then
        #[arg(long)]
        force: bool,
    },
    /// Have all writes to a cluster wait. They are still accepted, and searches go on
    Pause { name: Slug },
    /// Let the writes to a cluster go on
    Resume { name: Slug },
    /// Take whichever Typesense the worker reaches for this cluster, and rebuild what that lacks
    Reset { name: Slug },
}

#[derive(Args)]
pub(crate) struct Options {
    /// Lowercase letters, digits, - and _
    name: Slug,
    /// One node, or several separated by commas
    #[arg(long = "url", value_delimiter = ',', value_name = "URLS")]
    urls: Option<Vec<String>>,
    /// The variable that holds its admin key, here and in every server
    #[arg(long, value_name = "VARIABLE", conflicts_with = "key_secret")]
    key_env: Option<String>,
    /// The secret in Secrets Manager that holds its admin key
    #[arg(long, value_name = "ARN")]
    key_secret: Option<String>,
    /// Place new organizations on it when it has the most room, as a new cluster does
    #[arg(long, conflicts_with = "closed")]
    open: bool,
    /// Place an organization on it only when that is asked for
    #[arg(long)]
    closed: bool,
    /// The memory that it may use [default: all of its machine's]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    capacity: Option<u32>,
    #[command(flatten)]
    typesense: TypesenseCluster,
}

impl Options {
    fn into_request(self, task: fn(ClusterOptions) -> Task) -> Request {
        let Self { name, urls, key_env, key_secret, typesense, .. } = self;
        let open = (self.open || self.closed).then_some(self.open);
        let capacity_bytes = self.capacity.map(|mebibytes| i64::from(mebibytes) << 20);
        let task = task(ClusterOptions { name, urls, key_env, key_secret, open, capacity_bytes });
        Request { task, typesense, waits: false }
    }
}

impl Command {
    pub(super) fn into_request(self) -> Request {
        match self {
            Self::Add(options) => options.into_request(Task::AddCluster),
            Self::List => Task::ListClusters {}.into(),
            Self::Set(options) => options.into_request(Task::ChangeCluster),
            Self::Drain { name, destination } => {
                let cancel = Task::CancelDrain { name: name.clone() };
                destination.into_request(|to| Task::DrainCluster { name, to }, cancel)
            }
            Self::Remove { name, force } => Task::RemoveCluster { name, force }.into(),
            Self::Pause { name } => Task::PauseCluster { name }.into(),
            Self::Resume { name } => Task::ResumeCluster { name }.into(),
            Self::Reset { name } => Task::ResetCluster { name }.into(),
        }
    }
}
