//! One turn at one queue of texts: a few concurrent calls to the embeddings provider. No index's
//! lease is held meanwhile.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use penstock_domain::{embed::VectorKey, retry};
use penstock_embeddings::{Error as EmbeddingsError, Model};
use penstock_store::{
    Result,
    vectors::{QueuedText, TextLease, TextOutcome, TextRelease},
};
use penstock_wire::CollectionId;

use crate::worker::Worker;

const CALLS_PER_TURN: usize = 4;
/// Bounds one answer to about 2 MB.
const NUMBERS_PER_CALL: usize = 100_000;
/// Texts that no collection needs any more are only deleted, so a turn can take many.
const OBSOLETE_TEXTS_PER_TURN: usize = 2_500;
/// Any model takes this text. If a call with it fails, the provider is at fault, and not a text.
const PROBE_TEXT: &str = "test";

/// How often a queue looks again whether its organization's plan has room.
const QUOTA_PAUSE: Duration = Duration::from_secs(30);

type Call<'a> = Vec<&'a QueuedText>;
type Outcomes = HashMap<VectorKey, TextOutcome>;

impl Worker {
    /// Takes one turn at the queue of texts that is next in line. Returns false if none is due.
    pub async fn embed_turn(&self) -> Result<bool> {
        self.embed_until(None, Instant::now() + self.settings.import_timeout).await
    }

    /// Takes a turn at any queue, or `only` at one collection's. A probe may run past `deadline`, by half as long again.
    pub(crate) async fn embed_until(
        &self,
        only: Option<CollectionId>,
        deadline: Instant,
    ) -> Result<bool> {
        let Some(lease) = self.store.vectors.claim_texts(only, self.settings.lease()).await? else {
            return Ok(false);
        };
        let most = self.embeddings.batch_size.min(NUMBERS_PER_CALL / lease.dimensions).max(1);
        let rows = if lease.obsolete { OBSOLETE_TEXTS_PER_TURN } else { CALLS_PER_TURN * most };
        let texts = self.store.vectors.read_texts(&lease, rows).await?;
        let mut calls = group_into_calls(&texts, lease.call_limit.unwrap_or(most).min(most));

        let (outcomes, mut release) = match self.fit_to_quota(&lease, &mut calls).await? {
            true => self.call_provider(&lease, &calls, deadline).await?,
            false => (Outcomes::new(), over_quota(&lease)),
        };
        release.call_limit = release.call_limit.filter(|texts| *texts < most);
        self.store.vectors.settle_texts(&lease, &texts, &outcomes, &release).await?;
        let (index_id, model) = (lease.index_id, &lease.model);
        match release.error {
            Some(error) => tracing::warn!(%index_id, model, error, "some texts have to wait"),
            None => tracing::info!(%index_id, model, texts = outcomes.len(), "embedded a batch"),
        }
        Ok(true)
    }

    /// Counts the texts against the plan, and drops those that it has no room for. False if there
    /// were some, and it has room for none.
    async fn fit_to_quota(&self, lease: &TextLease, calls: &mut Vec<Call<'_>>) -> Result<bool> {
        let wanted = calls.iter().map(Vec::len).sum();
        if wanted == 0 {
            return Ok(true);
        }
        let mut room =
            self.store.tenancy.reserve_embeddings(lease.organization_id, wanted, 1).await?;
        calls.retain_mut(|call| {
            call.truncate(room);
            room -= call.len();
            !call.is_empty()
        });
        Ok(!calls.is_empty())
    }

    /// Makes the calls, and sizes the next turn's. Calls are halved while they fail, so that a bad
    /// text ends up alone and a slow provider gets what it can finish.
    /// They grow again as they pass, and double while they are quick.
    async fn call_provider(
        &self,
        lease: &TextLease,
        calls: &[Call<'_>],
        deadline: Instant,
    ) -> Result<(Outcomes, TextRelease)> {
        let model = Model { name: &lease.model, dimensions: lease.dimensions };
        let started = Instant::now();
        let timeout = deadline.saturating_duration_since(started).min(self.embeddings.timeout);
        let answers = join_all(calls.iter().map(|call| async move {
            let texts: Vec<_> = call.iter().filter_map(|text| text.text.as_deref()).collect();
            self.embeddings.embed(model, &texts, deadline).await
        }))
        .await;
        let quick = started.elapsed() < timeout / 3;
        let is_not_billed =
            |answer: &Result<_, EmbeddingsError>| answer.as_ref().is_err_and(|e| !e.was_embedded());
        let failed = calls.iter().zip(&answers).filter(|(_, answer)| is_not_billed(answer));
        let failed = failed.map(|(call, _)| call.len()).sum();
        self.store.tenancy.refund_embeddings(lease.organization_id, failed).await?;

        let errors = answers.iter().filter_map(|answer| answer.as_ref().err());
        let (suspect, outages): (Vec<_>, Vec<_>) =
            errors.partition(|error| may_be_caused_by_a_text(error));
        let mut outage = outages.into_iter().max_by_key(|error| error.retry_after()).cloned();
        if outage.is_none() && !suspect.is_empty() {
            let probe =
                self.embeddings.embed(model, &[PROBE_TEXT], Instant::now() + timeout / 2).await;
            outage = probe
                .err()
                .filter(|error| !matches!(error, EmbeddingsError::WrongDimensions { .. }));
        }

        let mut outcomes = Outcomes::new();
        let grown = |texts: usize| texts + if quick { texts } else { texts.div_ceil(8) };
        let call_limit = lease.call_limit.map(grown);
        let mut release = TextRelease { call_limit, ..TextRelease::default() };
        let mut largest_failed = None;
        for (call, answer) in calls.iter().zip(answers) {
            let keys = call.iter().map(|text| text.key);
            match (answer, &call[..]) {
                (Ok(vectors), _) => {
                    outcomes.extend(keys.zip(vectors.into_iter().map(TextOutcome::Vector)));
                }
                (Err(error @ EmbeddingsError::WrongDimensions { .. }), _) => {
                    outcomes.extend(keys.map(|key| (key, TextOutcome::Refused(error.to_string()))));
                }
                (Err(error), [text]) if outage.is_none() => {
                    outcomes.insert(text.key, outcome_of_lone_failure(text, &error));
                    if matches!(error, EmbeddingsError::CallFailed(_)) {
                        release.error = Some(error.to_string());
                    }
                }
                (Err(_), _) => largest_failed = largest_failed.max(Some(call.len())),
            }
        }
        if let Some(texts) = largest_failed {
            release.call_limit = Some(texts.div_ceil(2));
        }
        if let Some(error) = outage {
            release.outages = lease.outages.saturating_add(1);
            let backoff = retry::outage_backoff(release.outages);
            release.pause = backoff.max(error.retry_after().unwrap_or_default());
            release.pause_whole_model = error.retry_after().is_some();
            release.error = Some(error.to_string());
        }
        Ok((outcomes, release))
    }
}

/// The texts wait, as they would for the provider, until the plan is raised or the month ends.
fn over_quota(lease: &TextLease) -> TextRelease {
    TextRelease {
        pause: QUOTA_PAUSE,
        call_limit: lease.call_limit,
        error: Some("the plan's embeddings for this month are used up".to_owned()),
        ..TextRelease::default()
    }
}

/// Groups the distinct texts into calls of up to `size`. One that has made a call fail goes alone.
fn group_into_calls(texts: &[QueuedText], size: usize) -> Vec<Call<'_>> {
    let mut seen = HashSet::new();
    let mut calls = Vec::<Call>::new();
    for text in texts.iter().filter(|text| text.text.is_some() && seen.insert(text.key)) {
        let has_room = |call: &&mut Call| call.len() < size && call[0].attempts == 0;
        match calls.iter_mut().find(has_room).filter(|_| text.attempts == 0) {
            Some(call) => call.push(text),
            None => calls.push(vec![text]),
        }
    }
    calls.truncate(CALLS_PER_TURN);
    calls
}

fn may_be_caused_by_a_text(error: &EmbeddingsError) -> bool {
    matches!(
        error,
        EmbeddingsError::Refused(_)
            | EmbeddingsError::CallFailed(_)
            | EmbeddingsError::WrongDimensions { .. }
    )
}

/// The outcome of a text whose call failed with it alone in it, while the provider served the probe.
fn outcome_of_lone_failure(text: &QueuedText, error: &EmbeddingsError) -> TextOutcome {
    let attempts = text.attempts + 1;
    match error {
        EmbeddingsError::CallFailed(_) if attempts < retry::MAX_ATTEMPTS => {
            TextOutcome::Retry(retry::attempt_backoff(attempts))
        }
        EmbeddingsError::CallFailed(_) => {
            TextOutcome::Refused(format!("gave up after {attempts} attempts: {error}"))
        }
        _ => TextOutcome::Refused(error.to_string()),
    }
}
