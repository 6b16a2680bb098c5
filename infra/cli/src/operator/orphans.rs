//! `penstock orphans`

use anyhow::Result;
use clap::Args;
use penstock_wire::CollectionId;
use penstock_worker::orphans::{self, Orphan};
use serde_json::json;

use super::{Options, TypesenseCluster};
use crate::remote::output::count;

#[derive(Args)]
pub(crate) struct Orphans {
    /// Drop these orphans and their aliases. There is no undo
    #[arg(long, num_args = 1.., value_name = "NAME")]
    remove: Vec<CollectionId>,
    #[command(flatten)]
    typesense: TypesenseCluster,
    #[command(flatten)]
    options: Options,
}

impl Orphans {
    pub async fn run(self) -> Result<()> {
        let (store, typesense) = (self.options.store().await?, self.typesense.open()?);
        if !self.remove.is_empty() {
            let removed = orphans::remove(&store, &typesense, &self.remove).await?;
            let text = format!("Removed {}.", count(removed.len(), "collection"));
            return self.options.print(json!({"removed": removed}), text);
        }
        let found = orphans::list(&store, &typesense).await?;
        let mut lines: Vec<_> = found.iter().map(describe).collect();
        lines.push(match found.is_empty() {
            true => "Typesense has no orphans.".to_owned(),
            false => {
                "This database knows none of these. Unless one belongs to another deployment, \
                      drop it with --remove NAME."
                    .to_owned()
            }
        });
        self.options.print(json!({"orphans": found}), lines.join("\n"))
    }
}

fn describe(orphan: &Orphan) -> String {
    let documents = count(orphan.documents, "document");
    format!("{}  {documents}  {}", orphan.name, orphan.aliases.join(" ")).trim_end().to_owned()
}
