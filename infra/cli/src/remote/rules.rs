//! `penstock synonym` and `penstock curation`

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use penstock_client::{Client, Curation, CurationRule, Exclusion, Job, Matching, Pin, Synonym};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{fields::decode_json, job::wait_with_progress, options::Options};
use crate::output;

#[derive(Subcommand)]
pub(crate) enum Command<O: Args> {
    /// Create or replace one, and wait until searches use it
    Put {
        #[command(flatten)]
        target: Target,
        /// A JSON file with its whole body, as Typesense takes it
        #[arg(long, value_name = "FILE", conflicts_with = "body")]
        file: Option<PathBuf>,
        #[command(flatten)]
        body: O,
        /// Print the job's id and do not wait
        #[arg(long)]
        no_wait: bool,
    },
    /// List them
    List {
        /// The index's slug or id
        #[arg(long, short, value_name = "SLUG")]
        index: String,
    },
    /// Print one as JSON
    Show(Target),
    /// Delete one, and wait until searches no longer use it
    Delete {
        #[command(flatten)]
        target: Target,
        /// Print the job's id and do not wait
        #[arg(long)]
        no_wait: bool,
    },
}

#[derive(Args)]
pub(crate) struct Target {
    /// Its name, which you choose
    id: String,
    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,
}

/// The options that describe one kind of rule, and the calls for that kind.
pub(crate) trait RuleOptions: Args {
    type Rule: Serialize + DeserializeOwned;
    const NOUN: &str;

    fn into_rule(self) -> Self::Rule;
    /// Its id, and what it does in a few words.
    fn row(rule: Self::Rule) -> [String; 2];
    async fn put(client: &Client, target: &Target, rule: Self::Rule) -> Result<Job>;
    async fn list(client: &Client, index: &str) -> Result<Vec<Self::Rule>>;
    async fn get(client: &Client, target: &Target) -> Result<Self::Rule>;
    async fn delete(client: &Client, target: &Target) -> Result<Job>;
}

impl<O: RuleOptions> Command<O> {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let client = options.connection.client()?;
        let (mut job, target, done, no_wait) = match self {
            Self::List { index } if options.json => {
                return output::json(
                    &json!({format!("{}s", O::NOUN): O::list(&client, &index).await?}),
                );
            }
            Self::List { index } => {
                let rows = O::list(&client, &index).await?.into_iter().map(O::row);
                return output::headed_table(["ID", "DOES"], rows);
            }
            Self::Show(target) => return output::json(&O::get(&client, &target).await?),
            Self::Put { target, file, body, no_wait } => {
                let rule = file.as_deref().map_or_else(|| Ok(body.into_rule()), read_body)?;
                (O::put(&client, &target, rule).await?, target, "is in effect", no_wait)
            }
            Self::Delete { target, no_wait } => {
                (O::delete(&client, &target).await?, target, "is deleted", no_wait)
            }
        };
        if no_wait {
            return options.print(&job, format_args!("The job {} is under way.", job.job_id));
        }
        job = wait_with_progress(&options.connection.long_running_client()?, &target.index, job)
            .await?;
        if let Some(error) = job.error {
            bail!(error.message);
        }
        options.print(&job, format_args!("The {} {} {done}.", O::NOUN, target.id))
    }
}

/// Reads a file with the body of a request. A key that the body's type lacks would be lost, so it is refused.
pub(super) fn read_body<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || {
        let mut unknown = Vec::new();
        let note = |key: serde_ignored::Path| unknown.push(key.to_string());
        let body = serde_ignored::deserialize(decode_json(&fs::read(path)?)?, note)?;
        match unknown.first() {
            Some(key) => bail!("unknown key {key:?}"),
            None => Ok(body),
        }
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

#[derive(Args)]
#[group(id = "body")]
pub(crate) struct SynonymOptions {
    /// The words or phrases that mean the same, such as sofa couch 'love seat'
    #[arg(required_unless_present = "file")]
    words: Vec<String>,
    /// Make it one-way: a search for this also finds the words, and not the other way round
    #[arg(long, value_name = "WORD")]
    root: Option<String>,
    /// The language of the words, such as ja
    #[arg(long, value_name = "CODE")]
    locale: Option<String>,
}

impl RuleOptions for SynonymOptions {
    type Rule = Synonym;
    const NOUN: &str = "synonym";

    fn into_rule(self) -> Synonym {
        let (root, locale) = (self.root.unwrap_or_default(), self.locale.unwrap_or_default());
        Synonym { root, locale, synonyms: self.words, ..Synonym::default() }
    }

    fn row(Synonym { id, root, synonyms, .. }: Synonym) -> [String; 2] {
        [
            id,
            if root.is_empty() {
                synonyms.join(" = ")
            } else {
                format!("{root} → {}", synonyms.join(", "))
            },
        ]
    }

    async fn put(client: &Client, Target { id, index }: &Target, rule: Synonym) -> Result<Job> {
        Ok(client.put_synonym(index, &Synonym { id: id.clone(), ..rule }).await?)
    }

    async fn list(client: &Client, index: &str) -> Result<Vec<Synonym>> {
        Ok(client.synonyms(index).await?)
    }

    async fn get(client: &Client, Target { id, index }: &Target) -> Result<Synonym> {
        Ok(client.synonym(index, id).await?)
    }

    async fn delete(client: &Client, Target { id, index }: &Target) -> Result<Job> {
        Ok(client.delete_synonym(index, id).await?)
    }
}

#[derive(Args)]
#[group(id = "body")]
pub(crate) struct CurationOptions {
    /// The searches that it is for
    #[arg(long, value_name = "WORDS", required_unless_present = "file")]
    query: Option<String>,
    /// Also for searches that have other words beside those
    #[arg(long)]
    contains: bool,
    /// A document to pin, and its place from 1; may be repeated
    #[arg(long = "pin", value_name = "ID:POSITION", value_parser = pin)]
    pins: Vec<Pin>,
    /// A document to leave out; may be repeated
    #[arg(long = "hide", value_name = "ID")]
    hidden: Vec<String>,
    /// A filter to add
    #[arg(long, value_name = "FILTER")]
    filter_by: Option<String>,
    /// The order of the hits, such as price:asc
    #[arg(long, value_name = "ORDER")]
    sort_by: Option<String>,
}

fn pin(text: &str) -> Result<Pin, &'static str> {
    let parts = text.rsplit_once(':').and_then(|(id, position)| Some((id, position.parse().ok()?)));
    let (id, position) = parts.ok_or("expected ID:POSITION, such as kettle-7:1")?;
    Ok(Pin { id: id.to_owned(), position })
}

impl RuleOptions for CurationOptions {
    type Rule = Curation;
    const NOUN: &str = "curation";

    fn into_rule(self) -> Curation {
        let matching = Some(if self.contains { Matching::Contains } else { Matching::Exact });
        Curation {
            rule: CurationRule {
                query: self.query.unwrap_or_default(),
                matching,
                ..Default::default()
            },
            includes: self.pins,
            excludes: self.hidden.into_iter().map(|id| Exclusion { id }).collect(),
            filter_by: self.filter_by.unwrap_or_default(),
            sort_by: self.sort_by.unwrap_or_default(),
            ..Curation::default()
        }
    }

    fn row(curation: Curation) -> [String; 2] {
        let Curation { id, rule, includes, excludes, filter_by, sort_by, replace_query, .. } =
            curation;
        let pins: Vec<_> =
            includes.iter().map(|pin| format!("{}:{}", pin.id, pin.position)).collect();
        let hidden: Vec<_> = excludes.into_iter().map(|exclusion| exclusion.id).collect();
        let parts = [
            ("for", rule.query),
            ("for the filter", rule.filter_by),
            ("for the tags", rule.tags.join(" ")),
            ("pins", pins.join(" ")),
            ("hides", hidden.join(" ")),
            ("filters by", filter_by),
            ("sorts by", sort_by),
            ("searches for", replace_query),
        ];
        let parts = parts.iter().filter(|(_, value)| !value.is_empty());
        [id, parts.map(|(label, value)| format!("{label} {value}")).collect::<Vec<_>>().join("; ")]
    }

    async fn put(client: &Client, Target { id, index }: &Target, rule: Curation) -> Result<Job> {
        Ok(client.put_curation(index, &Curation { id: id.clone(), ..rule }).await?)
    }

    async fn list(client: &Client, index: &str) -> Result<Vec<Curation>> {
        Ok(client.curations(index).await?)
    }

    async fn get(client: &Client, Target { id, index }: &Target) -> Result<Curation> {
        Ok(client.curation(index, id).await?)
    }

    async fn delete(client: &Client, Target { id, index }: &Target) -> Result<Job> {
        Ok(client.delete_curation(index, id).await?)
    }
}
