//! `penstock search`

use anyhow::Result;
use clap::Args;
use penstock_domain::plural::number;
use penstock_wire::clip;
use serde_json::{Value, json, value::RawValue};

use super::options::Options;
use crate::output;

#[derive(Args)]
pub(crate) struct Search {
    /// The words to look for [default: every document]
    words: Vec<String>,

    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,

    /// Fields to look in, separated by commas. An embedded one searches by meaning [default: every text field]
    #[arg(long, value_name = "FIELDS")]
    query_by: Option<String>,

    /// Such as 'price:<50 && brand:=Acme'
    #[arg(long, visible_alias = "filter", value_name = "FILTER")]
    filter_by: Option<String>,

    /// Such as price:asc
    #[arg(long, visible_alias = "sort", value_name = "ORDER")]
    sort_by: Option<String>,

    /// Facet fields to count the values of
    #[arg(long, value_name = "FIELDS")]
    facet_by: Option<String>,

    /// Hits on a page, up to 250
    #[arg(long, visible_alias = "limit", default_value_t = 10, value_name = "HITS")]
    per_page: u8,

    /// The page to show
    #[arg(long, default_value_t = 1)]
    page: u32,

    /// Any other search parameter, such as num_typos=0
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    parameters: Vec<(String, String)>,
}

pub(super) fn parameter(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Search {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let mut body = json!({"page": self.page, "per_page": self.per_page});
        let named = [
            ("q", Some(self.words.join(" ")).filter(|words| !words.is_empty())),
            ("query_by", self.query_by),
            ("filter_by", self.filter_by),
            ("sort_by", self.sort_by),
            ("facet_by", self.facet_by),
        ];
        let named = named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        for (name, value) in named.chain(self.parameters) {
            body[name] = value.into();
        }
        let answer: Box<RawValue> = options.connection.client()?.search(&self.index, &body).await?;
        match options.json {
            true => output::json(&answer),
            false => show(&serde_json::from_str(answer.get())?),
        }
    }
}

fn show(answer: &Value) -> Result<()> {
    let grouped = items(&answer["grouped_hits"]).flat_map(|group| items(&group["hits"]));
    let documents = items(&answer["hits"]).chain(grouped).map(|hit| &hit["document"]);
    let rows: Vec<_> =
        documents.map(|document| [text(&document["id"]), summarize(document)]).collect();
    let shown = rows.len();
    output::table(rows)?;
    for facet in items(&answer["facet_counts"]) {
        let counts = items(&facet["counts"]);
        let counts = counts.map(|count| format!("{} ({})", text(&count["value"]), count["count"]));
        let counts = counts.collect::<Vec<_>>().join(", ");
        output::line(format_args!("{}: {counts}", text(&facet["field_name"])))?;
    }
    let found = number(answer["found"].as_u64().unwrap_or(0));
    output::line(format_args!("{found} found, {shown} shown"))
}

/// Gives as much of a document as fits one line, starting with what people know it by.
fn summarize(document: &Value) -> String {
    let fields = document.as_object().into_iter().flatten().filter(|(name, _)| *name != "id");
    let mut fields: Vec<_> = fields.collect();
    let first = ["name", "title", "price"];
    fields.sort_by_key(|(name, _)| first.iter().position(|known| known == name).unwrap_or(3));
    let fields = fields.iter().map(|(name, value)| format!("{name}: {}", clip(&text(value), 60)));
    clip(&fields.collect::<Vec<_>>().join("  "), 100)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
