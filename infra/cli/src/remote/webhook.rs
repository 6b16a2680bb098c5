//! `penstock webhook`

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Subcommand;
use penstock_client::{Client, Delivery, EventType, Status, WebhookId};
use serde_json::json;

use super::{listing, options::Options};
use crate::output;

/// A worker that is not woken looks for work each minute.
const TEST_TIMEOUT: Duration = Duration::from_secs(90);
const TEST_POLL_INTERVAL: Duration = Duration::from_millis(300);

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Add a webhook, and print its secret this once
    Create {
        /// A public HTTPS address, unless the operator allows others
        #[arg(value_name = "URL")]
        endpoint: String,
        /// What to send it, such as job.failed; several with commas [default: all but job.completed]
        #[arg(long = "event", alias = "events", value_delimiter = ',', value_name = "EVENT", value_parser = event)]
        events: Vec<EventType>,
    },
    /// List the webhooks
    List,
    /// Have a webhook called once, and say how that went
    Test { id: WebhookId },
    /// List a webhook's events and what became of each, newest first
    Deliveries {
        id: WebhookId,
        /// How many to list
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Delete a webhook and its pending events
    Delete { id: WebhookId },
}

fn event(name: &str) -> Result<EventType, String> {
    let event = EventType::named(name);
    if EventType::ALL.contains(&event) {
        Ok(event)
    } else {
        Err(format!("expected one of {}", names(&EventType::ALL)))
    }
}

fn names(events: &[EventType]) -> String {
    Vec::from_iter(events.iter().map(EventType::to_string)).join(",")
}

impl Command {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let client = options.connection.client()?;
        match self {
            Self::Create { endpoint, mut events } => {
                if events.is_empty() {
                    events.extend(
                        EventType::ALL.into_iter().filter(|it| *it != EventType::JobCompleted),
                    );
                }
                let webhook = client.create_webhook(&endpoint, &events).await?;
                output::note(format_args!(
                    "Created {}. Its secret is shown this once.",
                    webhook.id
                ));
                options.print(&webhook, webhook.secret.as_deref().unwrap_or_default())
            }
            Self::List if options.json => {
                output::json(&json!({"webhooks": client.webhooks().await?}))
            }
            Self::List => {
                let rows = client.webhooks().await?.into_iter();
                let rows = rows.map(|it| {
                    [
                        it.id.to_string(),
                        it.url,
                        names(&it.events),
                        it.last_error.unwrap_or_default(),
                    ]
                });
                output::headed_table(["ID", "URL", "EVENTS", "LAST ERROR"], rows)
            }
            Self::Test { id } => match test(&client, id).await? {
                Delivery { error: Some(error), .. } => bail!("the test was not delivered: {error}"),
                delivery => {
                    let status = delivery.response_status.unwrap_or_default();
                    options.print(
                        &delivery,
                        format_args!("Delivered. The endpoint answered {status}."),
                    )
                }
            },
            Self::Deliveries { id, limit } => {
                let (deliveries, more) =
                    listing::first(client.deliveries(id), limit, |_| true).await?;
                if options.json {
                    return output::json(&json!({"deliveries": deliveries, "more": more}));
                }
                output::headed_table(
                    ["ID", "TIME (UTC)", "EVENT", "STATUS", "ATTEMPTS", "ERROR"],
                    deliveries.into_iter().map(row),
                )
            }
            Self::Delete { id } => {
                client.delete_webhook(id).await?;
                options.print(json!({"id": id, "deleted": true}), format_args!("Deleted {id}."))
            }
        }
    }
}

/// Asks for a test call, and returns it once it has been made.
async fn test(client: &Client, webhook: WebhookId) -> Result<Delivery> {
    let (test, started) = (client.test_webhook(webhook).await?, Instant::now());
    while started.elapsed() < TEST_TIMEOUT {
        tokio::time::sleep(TEST_POLL_INTERVAL).await;
        let mut pages = client.deliveries(webhook);
        while let Some(page) = pages.next_page().await? {
            match page.into_iter().find(|delivery| delivery.id == test.id) {
                Some(Delivery { status: Status::Pending, .. }) => break,
                Some(made) => return Ok(made),
                None => {}
            }
        }
    }
    bail!("no worker has made the call yet; `penstock webhook deliveries {webhook}` will show it")
}

fn row(Delivery { id, event, status, attempts, error, .. }: Delivery) -> [String; 6] {
    let time = event.timestamp.format("%F %T").to_string();
    [
        id.to_string(),
        time,
        event.event_type.to_string(),
        status.to_string(),
        attempts.to_string(),
        error.unwrap_or_default(),
    ]
}
