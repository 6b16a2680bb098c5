//! `penstock index`

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use chrono::SecondsFormat;
use clap::Subcommand;
use penstock_client::{Index, Job};
use penstock_domain::{plural::count, schema::Schema};
use serde_json::json;

use super::{
    fields::{self, FieldOptions},
    job::wait_with_progress,
    options::Options,
    status,
};
use crate::output;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create an empty index
    Create {
        /// Its name: lowercase letters, digits, - and _
        slug: String,
        #[command(flatten)]
        fields: FieldOptions,
    },
    /// Add optional fields to an index, with no rebuild
    Extend {
        /// The index's slug or id
        slug: String,
        #[command(flatten)]
        fields: FieldOptions,
    },
    /// Name the field whose whole number orders each document's writes, so that a late one is ignored
    VersionField {
        /// The index's slug or id
        slug: String,
        /// A top-level key, such as updated_at
        #[arg(required_unless_present = "none")]
        field: Option<String>,
        /// Have no version field
        #[arg(long, conflicts_with = "field")]
        none: bool,
    },
    /// Choose for how long an index keeps its documents' earlier states
    KeepHistory {
        /// The index's slug or id
        slug: String,
        /// 0 keeps none. More than the server keeps jobs for has no effect
        #[arg(required_unless_present = "default")]
        seconds: Option<u32>,
        /// Keep them for as long as jobs are kept
        #[arg(long, conflicts_with = "seconds")]
        default: bool,
    },
    /// List the indexes
    List,
    /// Show an index and its fields
    Show {
        /// The index's slug or id
        slug: String,
    },
    /// Take an index out of Typesense's memory. It goes on taking writes, and a search wakes it
    Sleep {
        /// The index's slug or id
        slug: String,
    },
    /// Wake an index ahead of its next search
    Wake {
        /// The index's slug or id
        slug: String,
    },
    /// Delete an index and all its documents
    Delete {
        /// The index's slug or id
        slug: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

impl Command {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let client = options.connection.client()?;
        match &self {
            Self::Create { slug, fields } => {
                let (schema, index_options) = fields.read()?;
                ensure!(
                    fields.is_complete() || !schema.fields().is_empty(),
                    "give the fields with --field or --schema, or let `penstock import` infer them"
                );
                show(
                    options,
                    &client.create_index_with(slug, schema.fields(), &index_options).await?,
                )
            }
            Self::Extend { slug, fields } => {
                let (schema, index_options) = fields.read()?;
                ensure!(
                    Schema::of(&client.index(slug).await?).has_options(&index_options),
                    "only `penstock reindex` changes an index's options"
                );
                show(options, &client.add_fields(slug, schema.fields()).await?)
            }
            Self::VersionField { slug, field, .. } => {
                let index = client.set_version_field(slug, field.as_deref()).await?;
                let text = match &index.options.version_field {
                    Some(field) => format!("{slug} orders its writes by {field}."),
                    None => format!("{slug} has no version field."),
                };
                options.print(&index, text)
            }
            Self::KeepHistory { slug, seconds, .. } => {
                let index = client.set_history_seconds(slug, seconds.map(i64::from)).await?;
                options.print(&index, describe_history(&index))
            }
            Self::List if options.json => {
                output::json(&json!({"indexes": client.indexes().await?}))
            }
            Self::List => status::show(&client.indexes().await?),
            Self::Show { slug } => show(options, &client.index(slug).await?),
            Self::Sleep { slug } => {
                finish(options, slug, client.sleep(slug).await?, "asleep").await
            }
            Self::Wake { slug } => finish(options, slug, client.wake(slug).await?, "awake").await,
            Self::Delete { slug, yes } => {
                let index = client.index(slug).await?;
                if !yes {
                    let documents = count(index.documents, "document");
                    confirm(&index, &format!("this deletes {} and its {documents}", index.slug))?;
                }
                // By id, so that it is the index that was confirmed.
                client.delete_index(&index.id.to_string()).await?;
                let deleted = json!({"id": index.id, "slug": index.slug, "deleted": true});
                options.print(deleted, format_args!("Deleted {}.", index.slug))
            }
        }
    }
}

/// Waits for the job that leaves an index in this `state`.
async fn finish(options: &Options, slug: &str, job: Job, state: &str) -> Result<()> {
    let job = wait_with_progress(&options.connection.long_running_client()?, slug, job).await?;
    if let Some(error) = &job.error {
        bail!("the {} stopped, since {}", job.kind, error.message);
    }
    options.print(&job, format_args!("{slug} is {state}."))
}

fn show(options: &Options, index: &Index) -> Result<()> {
    if options.json {
        return output::json(index);
    }
    status::show(std::slice::from_ref(index))?;
    output::line("")?;
    output::line(format_args!("Id {}, alias in Typesense {}", index.id, index.alias))?;
    output::line(describe_history(index))?;
    fields::show(index)
}

fn describe_history(index: &Index) -> String {
    let from = index.history_from.to_rfc3339_opts(SecondsFormat::Micros, true);
    match index.history_seconds {
        Some(0) => "It keeps no history".to_owned(),
        Some(seconds) => {
            format!(
                "It keeps history for at most {}, and has it from {from}",
                count(seconds, "second")
            )
        }
        None => format!("It has history from {from}"),
    }
}

/// Has the user type an index's slug before a `loss` that cannot be undone.
pub(super) fn confirm(index: &Index, loss: &str) -> Result<()> {
    ensure!(io::stdin().is_terminal(), "{loss}: pass --yes to go ahead");
    output::note(format_args!("Careful: {loss}. Type the index's slug to go ahead:"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(answer.trim() == index.slug.as_str(), "nothing was changed");
    Ok(())
}
