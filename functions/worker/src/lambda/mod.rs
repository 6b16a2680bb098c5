//! One invocation of the worker function.

mod event;
mod follow_up;

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use event::{Event, Message};
use follow_up::FollowUp;
use lambda_runtime::{Context, Diagnostic, Error, LambdaEvent};
use penstock_aws::FunctionSettings;
use penstock_clusters::Clients;
use penstock_operator::{Operator, Task};
use penstock_runtime::metrics::Metrics;
use penstock_store::Store;
use penstock_typesense::Typesense;
use penstock_webhooks::{Sender, WebhookSettings};
use penstock_worker::{Worker, WorkerSettings};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tracing::Instrument;

/// The time that is kept back from the work, to send a wake-up for what is left.
const FOLLOW_UP_TIMEOUT: Duration = Duration::from_secs(1);
/// The time that is kept back from everything else, to answer Lambda.
const ANSWER_TIME: Duration = Duration::from_millis(500);

#[derive(clap::Parser)]
pub struct Settings {
    #[command(flatten)]
    pub function: FunctionSettings,
    #[command(flatten)]
    worker: WorkerSettings,
    #[command(flatten)]
    webhooks: WebhookSettings,
}

pub struct Function {
    settings: Settings,
    metrics: Arc<Metrics>,
    follow_up: FollowUp,
    /// Made by the first invocation, so that an operator is told why a secret cannot be read.
    services: OnceCell<Services>,
}

struct Services {
    store: Store,
    clients: Clients,
    worker: Worker,
}

impl Function {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let follow_up = FollowUp::new(settings.function.queue()?);
        Ok(Self { settings, metrics: Arc::default(), follow_up, services: OnceCell::new() })
    }

    pub async fn invoke(&self, event: LambdaEvent<Value>) -> Result<Value, Diagnostic> {
        let span = tracing::error_span!("invocation", request_id = event.context.request_id);
        let deadline = Instant::now() + time_left(&event.context).saturating_sub(ANSWER_TIME);
        let answer = self.answer(event.payload, deadline).instrument(span.clone()).await;
        self.settings.function.publish_metrics(&self.metrics, None);
        answer.map_err(|error| {
            tracing::error!(parent: &span, %error, "the invocation failed");
            Diagnostic { error_type: "PenstockError".to_owned(), error_message: error.to_string() }
        })
    }

    async fn answer(&self, payload: Value, deadline: Instant) -> Result<Value, Error> {
        match Event::read(payload)? {
            Event::Messages(messages) => Ok(self.on_messages(&messages, deadline).await),
            Event::Schedule => until(deadline, self.on_schedule(deadline)).await,
            Event::Task(task) => until(deadline, self.on_task(task)).await,
        }
    }

    /// One drain answers every wake-up, so if it fails only one of them needs to come again.
    async fn on_messages(&self, messages: &[Message], deadline: Instant) -> Value {
        let (ours, mut failed): (Vec<_>, Vec<_>) =
            messages.iter().partition(|message| message.wake_up().is_some());
        for message in &failed {
            tracing::warn!(message_id = message.message_id, "a message is not a wake-up");
        }
        let hops = ours.iter().filter_map(|message| Some(message.wake_up()?.hops)).max();
        let work = async {
            let Services { store, worker, .. } = self.services().await?;
            worker.drain(self.end_of_work(deadline)?).await?;
            self.follow_up.send_if_needed(store, hops.unwrap_or(0), FOLLOW_UP_TIMEOUT).await
        };
        if let Err(error) = until(deadline, work).await {
            tracing::error!(%error, "the drain failed");
            failed.extend(ours.first());
        }
        let failed = failed.iter().map(|message| json!({"itemIdentifier": message.message_id}));
        json!({"batchItemFailures": failed.collect::<Vec<_>>()})
    }

    /// Runs an operator's task, for a database that only the functions can reach. Whoever may invoke
    /// the function may run any task.
    async fn on_task(&self, task: Task) -> Result<Value, Error> {
        let Services { store, clients, .. } = self.services().await?;
        let leaves_work = task.leaves_work();
        let answer = Operator { store, clients }.run(task).await?;
        if leaves_work {
            self.follow_up.send_if_needed(store, 0, FOLLOW_UP_TIMEOUT).await?;
        }
        Ok(json!(answer))
    }

    async fn on_schedule(&self, deadline: Instant) -> Result<Value, Error> {
        let Services { store, worker, .. } = self.services().await?;
        // First, so that the age is reported even when the drain never ends.
        self.settings.function.publish_metrics(&self.metrics, Some(store.queue.backlog().await?));
        let end = self.end_of_work(deadline)?;
        // Maintenance may start a step just before its deadline, so it gets the room that a turn gets.
        let (drained, maintained) =
            tokio::join!(worker.drain(end), worker.maintain(end - self.settings.worker.lease()));
        self.follow_up.send_if_needed(store, 0, FOLLOW_UP_TIMEOUT).await?;
        maintained?;
        let drained = drained?;
        Ok(json!({"turns": drained.turns, "more": drained.more}))
    }

    /// When the turns have to end. Without the check here, a timeout that is too short would look like endless work.
    fn end_of_work(&self, deadline: Instant) -> Result<Instant, Error> {
        let turn = self.settings.worker.lease();
        if Instant::now() + turn + FOLLOW_UP_TIMEOUT >= deadline {
            let advice = "raise the function's timeout or lower PENSTOCK_IMPORT_TIMEOUT";
            return Err(format!("there is no time for a turn of {turn:?}: {advice}").into());
        }
        Ok(deadline - FOLLOW_UP_TIMEOUT)
    }

    async fn services(&self) -> Result<&Services, Error> {
        let Settings { function, worker, webhooks } = &self.settings;
        let connect = || async {
            let store = Store::new(function.database_url()?, &function.database).await?;
            let clients =
                Clients::new(Typesense::new(function.typesense_key()?, &function.typesense)?);
            let worker = Worker::new(
                store.clone(),
                clients.clone(),
                function.embeddings()?,
                Sender::new(webhooks)?,
                self.metrics.clone(),
                worker.clone(),
            );
            Ok(Services { store, clients, worker })
        };
        self.services.get_or_try_init(connect).await
    }
}

/// A turn that is cut short here is taken over when its lease ends, like a dead worker's.
async fn until<T>(
    deadline: Instant,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |_| "gave up just before the function's timeout";
    tokio::time::timeout_at(deadline.into(), work).await.map_err(late)?
}

fn time_left(context: &Context) -> Duration {
    // `cargo lambda watch` sends a length of time where Lambda sends a moment.
    match Duration::from_millis(context.deadline) {
        length if length < Duration::from_secs(86_400) => length,
        _ => context.deadline().duration_since(SystemTime::now()).unwrap_or_default(),
    }
}
