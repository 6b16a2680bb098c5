//! `penstock stopwords` and `penstock preset`

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use penstock_client::{Preset, StopWords};
use penstock_wire::clip;
use serde_json::{Value, json};

use super::{options::Options, rules::read_body, search::parameter};
use crate::output;

#[derive(Subcommand)]
pub(crate) enum StopWordsCommand {
    /// Create or replace a set
    Put {
        /// Its name, which you choose
        id: String,
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// List the sets
    List,
    /// Print a set as JSON
    Show { id: String },
    /// Delete a set
    Delete { id: String },
}

impl StopWordsCommand {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let client = options.connection.client()?;
        match self {
            Self::Put { id, words } => {
                let new = StopWords { id, stopwords: words, ..StopWords::default() };
                let set = client.put_stop_words(&new).await?;
                options.print(&set, format_args!("Searches can now name stopwords={}.", set.id))
            }
            Self::List if options.json => {
                output::json(&json!({"stopwords": client.stop_word_sets().await?}))
            }
            Self::List => {
                let row = |set: StopWords| [set.id, clip(&set.stopwords.join(" "), 100)];
                output::headed_table(
                    ["ID", "WORDS"],
                    client.stop_word_sets().await?.into_iter().map(row),
                )
            }
            Self::Show { id } => output::json(&client.stop_words(&id).await?),
            Self::Delete { id } => {
                client.delete_stop_words(&id).await?;
                print_deleted(options, &id)
            }
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum PresetCommand {
    /// Create or replace a preset
    Put {
        /// Its name, which you choose
        id: String,
        /// Search parameters, such as query_by=name per_page=24
        #[arg(value_name = "NAME=VALUE", value_parser = parameter, required_unless_present = "file")]
        parameters: Vec<(String, String)>,
        /// A JSON file with its whole body, as Typesense takes it
        #[arg(long, value_name = "FILE", conflicts_with = "parameters")]
        file: Option<PathBuf>,
    },
    /// List the presets
    List,
    /// Print a preset as JSON
    Show { id: String },
    /// Delete a preset
    Delete { id: String },
}

impl PresetCommand {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let client = options.connection.client()?;
        match self {
            Self::Put { id, parameters, file } => {
                let value = match file {
                    Some(path) => read_body::<Preset>(&path)?.value,
                    None => {
                        parameters.into_iter().map(|(name, value)| (name, value.into())).collect()
                    }
                };
                let preset = client.put_preset(&Preset { id, value }).await?;
                options.print(&preset, format_args!("Searches can now name preset={}.", preset.id))
            }
            Self::List if options.json => {
                output::json(&json!({"presets": client.presets().await?}))
            }
            Self::List => {
                let row =
                    |preset: Preset| [preset.id, clip(&Value::from(preset.value).to_string(), 100)];
                output::headed_table(
                    ["ID", "PARAMETERS"],
                    client.presets().await?.into_iter().map(row),
                )
            }
            Self::Show { id } => output::json(&client.preset(&id).await?),
            Self::Delete { id } => {
                client.delete_preset(&id).await?;
                print_deleted(options, &id)
            }
        }
    }
}

fn print_deleted(options: &Options, id: &str) -> Result<()> {
    options.print(json!({"id": id, "deleted": true}), format_args!("Deleted {id}."))
}
