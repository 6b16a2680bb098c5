//! One turn at one queue of texts: a few calls to the provider side by side, with no index held.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use penstock_domain::{embed::VectorKey, retry};
use penstock_embeddings::{Error, Model};
use penstock_store::{QueuedText, Result, TextLease, TextOutcome, TextRelease};
use penstock_wire::CollectionId;

use crate::Worker;

const CALLS_A_TURN: usize = 4;
/// Bounds one answer to about 2 MB.
const NUMBERS_A_CALL: usize = 100_000;
/// Texts that no collection needs any more are only counted off.
const OBSOLETE_A_TURN: usize = 2_500;
/// Any model takes this, so a call that fails with it fails through no fault of a text.
const PROBE: &str = "test";

/// How often a queue looks again whether its organization's plan has room.
const QUOTA_PAUSE: Duration = Duration::from_secs(30);

type Call<'a> = Vec<&'a QueuedText>;
type Outcomes = HashMap<VectorKey, TextOutcome>;

impl Worker {
    /// False when no text needs a worker now.
    pub async fn embed_turn(&self) -> Result<bool> {
        self.embed_until(None, Instant::now() + self.settings.import_timeout).await
    }

    /// A probe may run past `deadline`, by half as long again.
    pub(crate) async fn embed_until(
        &self,
        only: Option<CollectionId>,
        deadline: Instant,
    ) -> Result<bool> {
        let Some(lease) = self.store.claim_texts(only, self.settings.lease()).await? else {
            return Ok(false);
        };
        let most = self.embeddings.batch_size.min(NUMBERS_A_CALL / lease.dimensions).max(1);
        let rows = if lease.obsolete { OBSOLETE_A_TURN } else { CALLS_A_TURN * most };
        let texts = self.store.read_texts(&lease, rows).await?;
        let mut calls = calls(&texts, lease.call_limit.unwrap_or(most).min(most));

        let (outcomes, mut release) = match self.fit_to_plan(&lease, &mut calls).await? {
            true => self.ask(&lease, &calls, deadline).await?,
            false => (Outcomes::new(), over_quota(&lease)),
        };
        release.call_limit = release.call_limit.filter(|texts| *texts < most);
        self.store.settle_texts(&lease, &texts, &outcomes, &release).await?;
        let (index_id, model) = (lease.index, &lease.model);
        match release.error {
            Some(error) => tracing::warn!(%index_id, model, error, "some texts have to wait"),
            None => tracing::info!(%index_id, model, texts = outcomes.len(), "embedded a batch"),
        }
        Ok(true)
    }

    /// Counts the texts against the plan, and drops those that it has no room for. False if there
    /// were some, and it has room for none.
    async fn fit_to_plan(&self, lease: &TextLease, calls: &mut Vec<Call<'_>>) -> Result<bool> {
        let wanted = calls.iter().map(Vec::len).sum();
        if wanted == 0 {
            return Ok(true);
        }
        let mut room = self.store.reserve_embeddings(lease.organization, wanted, 1).await?;
        calls.retain_mut(|call| {
            call.truncate(room);
            room -= call.len();
            !call.is_empty()
        });
        Ok(!calls.is_empty())
    }

    /// Calls are halved while they fail, so that a bad text ends up alone and a slow provider gets
    /// what it can finish. They grow again as they pass, and double while they are quick.
    async fn ask(
        &self,
        lease: &TextLease,
        calls: &[Call<'_>],
        deadline: Instant,
    ) -> Result<(Outcomes, TextRelease)> {
        let model = Model { name: &lease.model, dimensions: lease.dimensions };
        let started = Instant::now();
        let patience = deadline.saturating_duration_since(started).min(self.embeddings.timeout);
        let answers = join_all(calls.iter().map(|call| async move {
            let texts: Vec<_> = call.iter().filter_map(|text| text.text.as_deref()).collect();
            self.embeddings.embed(model, &texts, deadline).await
        }))
        .await;
        let quick = started.elapsed() < patience / 3;
        let unpaid = |answer: &Result<_, Error>| answer.as_ref().is_err_and(|e| !e.was_embedded());
        let failed = calls.iter().zip(&answers).filter(|(_, answer)| unpaid(answer));
        let failed = failed.map(|(call, _)| call.len()).sum();
        self.store.refund_embeddings(lease.organization, failed).await?;

        let errors = answers.iter().filter_map(|answer| answer.as_ref().err());
        let (suspect, outages): (Vec<_>, Vec<_>) = errors.partition(|error| may_be_a_text(error));
        let mut outage = outages.into_iter().max_by_key(|error| error.retry_after()).cloned();
        if outage.is_none() && !suspect.is_empty() {
            let probe = self.embeddings.embed(model, &[PROBE], Instant::now() + patience / 2).await;
            outage = probe.err().filter(|error| !matches!(error, Error::WrongDimensions { .. }));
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
                (Err(error @ Error::WrongDimensions { .. }), _) => {
                    outcomes.extend(keys.map(|key| (key, TextOutcome::Refused(error.to_string()))));
                }
                (Err(error), [text]) if outage.is_none() => {
                    outcomes.insert(text.key, blame(text, &error));
                    if matches!(error, Error::CallFailed(_)) {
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
            release.asked_for = error.retry_after().is_some();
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

/// Each distinct text once. One that has broken a call before goes alone.
fn calls(texts: &[QueuedText], size: usize) -> Vec<Call<'_>> {
    let mut seen = HashSet::new();
    let mut calls = Vec::<Call>::new();
    for text in texts.iter().filter(|text| text.text.is_some() && seen.insert(text.key)) {
        let has_room = |call: &&mut Call| call.len() < size && call[0].attempts == 0;
        match calls.iter_mut().find(has_room).filter(|_| text.attempts == 0) {
            Some(call) => call.push(text),
            None => calls.push(vec![text]),
        }
    }
    calls.truncate(CALLS_A_TURN);
    calls
}

fn may_be_a_text(error: &Error) -> bool {
    matches!(error, Error::Refused(_) | Error::CallFailed(_) | Error::WrongDimensions { .. })
}

/// For a text that failed alone while the provider served the probe.
fn blame(text: &QueuedText, error: &Error) -> TextOutcome {
    let attempts = text.attempts + 1;
    match error {
        Error::CallFailed(_) if attempts < retry::MAX_ATTEMPTS => {
            TextOutcome::Again(retry::row_backoff(attempts))
        }
        Error::CallFailed(_) => {
            TextOutcome::Refused(format!("gave up after {attempts} attempts: {error}"))
        }
        _ => TextOutcome::Refused(error.to_string()),
    }
}
