//! `penstock key`

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::Subcommand;
use penstock_client::{Key, KeyId, NewKey, NewToken, Scope};
use serde_json::json;

use super::options::Options;
use crate::output;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create a key, and print it this once
    Create {
        name: String,
        /// admin, ingest or search; several with commas
        #[arg(long = "scope", alias = "scopes", required = true, value_delimiter = ',')]
        #[arg(value_name = "SCOPE", value_parser = scope)]
        scopes: Vec<Scope>,
        /// The one index that it may use
        #[arg(long, short, value_name = "SLUG")]
        index: Option<String>,
        /// Requests a minute
        #[arg(long, value_name = "N")]
        rate_limit: Option<i32>,
        /// A site whose pages may use it, such as https://shop.example; may be repeated
        #[arg(long = "origin", value_name = "ORIGIN")]
        origins: Option<Vec<String>>,
        /// When it stops working, such as 2030-01-31T00:00:00Z
        #[arg(long, value_name = "TIME")]
        expires_at: Option<DateTime<Utc>>,
        /// Fields that its searches can neither read nor name, separated by commas
        #[arg(long = "hide", value_name = "FIELDS", value_delimiter = ',')]
        hidden_fields: Vec<String>,
    },
    /// List the keys
    List,
    /// Revoke a key, and the tokens that it made
    Revoke { id: KeyId },
    /// Make a search token that sees only part of one index
    Token {
        /// The index's slug or id
        #[arg(long, short, value_name = "SLUG")]
        index: String,
        /// What it may see, such as shop:=acme
        #[arg(long, value_name = "FILTER", required_unless_present = "hidden_fields")]
        filter_by: Option<String>,
        /// Fields that its searches can neither read nor name, separated by commas
        #[arg(long = "hide", value_name = "FIELDS", value_delimiter = ',')]
        hidden_fields: Vec<String>,
        /// How long it works
        #[arg(long, default_value_t = 3_600, value_name = "SECONDS")]
        expires_in: u32,
    },
}

impl Command {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let client = options.connection.client()?;
        match self {
            Self::Create {
                name,
                scopes,
                index,
                rate_limit,
                origins,
                expires_at,
                hidden_fields,
            } => {
                let mut new = NewKey::new(name, &scopes);
                (new.index, new.rate_limit_per_minute) = (index, rate_limit);
                (new.allowed_origins, new.expires_at) = (origins, expires_at);
                new.hidden_fields = hidden_fields;
                let key = client.create_key(&new).await?;
                output::note(format_args!("Created {}. The key is shown this once.", key.id));
                options.print(&key, key.key.as_deref().unwrap_or_default())
            }
            Self::List if options.json => output::json(&json!({"keys": client.keys().await?})),
            Self::List => {
                let rows = client.keys().await?.into_iter().map(row);
                output::headed_table(["ID", "NAME", "SCOPES", "LAST USED", "LIMITS"], rows)
            }
            Self::Revoke { id } => {
                client.revoke_key(id).await?;
                options.print(json!({"id": id, "revoked": true}), format_args!("Revoked {id}."))
            }
            Self::Token { index, filter_by, hidden_fields, expires_in } => {
                let new =
                    NewToken { index, filter_by, hidden_fields, expires_in: Some(expires_in) };
                let token = client.create_token_with(&new).await?;
                options.print(&token, &token.token)
            }
        }
    }
}

fn scope(name: &str) -> Result<Scope, &'static str> {
    Scope::from_name(name).ok_or("expected admin, ingest or search")
}

fn row(key: Key) -> [String; 5] {
    let scopes: Vec<_> = key.scopes.iter().map(|scope| scope.name()).collect();
    let limits = [
        key.index.map(|index| format!("only {index}")),
        key.rate_limit_per_minute.map(|limit| format!("{limit} a minute")),
        key.allowed_origins.map(|origins| format!("from [{}]", origins.join(" "))),
        key.expires_at.map(|time| format!("until {time}")),
        (!key.hidden_fields.is_empty()).then(|| format!("hides [{}]", key.hidden_fields.join(" "))),
    ];
    let limits: Vec<_> = limits.into_iter().flatten().collect();
    let last_used =
        key.last_used_at.map_or("-".to_owned(), |time| time.format("%F %R UTC").to_string());
    [key.id.to_string(), key.name, scopes.join(","), last_used, limits.join(", ")]
}
