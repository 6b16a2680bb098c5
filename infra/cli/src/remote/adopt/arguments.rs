//! The command line of `penstock adopt`.

use std::path::PathBuf;

use clap::Args;
use secrecy::SecretString;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The address of the Typesense to copy, such as http://localhost:8108. It is only read
    #[arg(long, value_name = "URL")]
    pub(super) from: String,

    /// Its admin key. Prefer the variable: other users of the machine can see a flag
    #[arg(long, env = "PENSTOCK_FROM_KEY", value_name = "KEY", hide_env_values = true)]
    pub(super) from_key: SecretString,

    /// A PEM file of more certificates to trust for --from
    #[arg(long, value_name = "FILE")]
    pub(super) from_ca_bundle: Option<PathBuf>,

    /// Copy only this collection, by its name or an alias. Repeat it for several
    #[arg(long = "collection", value_name = "NAME")]
    pub(super) collections: Vec<String>,

    /// Overwrite what has been written through Penstock, and delete even over a fifth of an index
    #[arg(long)]
    pub(super) force: bool,

    /// Stop waiting when an index comes no closer to being searchable for this long
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    pub(super) timeout: u32,
}
