//! Embeds the queries of semantic searches. Nothing else in the API calls the provider.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use penstock_embeddings::{Error, Model};
use penstock_typesense::QueryText;
use penstock_wire::Refusal;

use crate::{
    auth::context::Context,
    http::problem::{Problem, Result},
};

/// How long the provider has, which leaves the search itself time within the request's deadline.
const EMBED_TIMEOUT: Duration = Duration::from_secs(10);

/// Embeds queries with one call for each model. If a call fails, only that model's queries do.
pub(super) async fn embed_queries(
    cx: &Context,
    queries: BTreeSet<QueryText>,
) -> HashMap<QueryText, Result<Vec<f32>>> {
    let queries = Vec::from_iter(queries);
    let by_model = queries.chunk_by(|a, b| (&a.model, a.dimensions) == (&b.model, b.dimensions));
    let calls = by_model.map(|group| async move { (group, embed(cx, group).await) });
    let mut vectors = HashMap::new();
    for (group, answer) in join_all(calls).await {
        let group = group.iter().cloned();
        match answer {
            Ok(answer) => vectors.extend(group.zip(answer.into_iter().map(Ok))),
            Err(problem) => vectors.extend(group.map(|query| (query, Err(problem.clone())))),
        }
    }
    vectors
}

/// Embeds one or more queries of one model, and counts them against the organization's plan.
async fn embed(cx: &Context, queries: &[QueryText]) -> Result<Vec<Vec<f32>>> {
    let (api, organization) = (&cx.api, cx.caller.organization);
    let model = Model { name: &queries[0].model, dimensions: queries[0].dimensions };
    let texts: Vec<_> = queries.iter().map(|query| query.text.as_str()).collect();
    if !cx.lookups.reserve_embeddings(organization, texts.len()).await? {
        let detail =
            "the plan has too few embeddings left this month; searches by words still work";
        return Err(Problem::new(Refusal::QuotaExceeded, detail));
    }
    let (embeddings, deadline) = (&api.embeddings, Instant::now() + EMBED_TIMEOUT);
    let mut answers = vec![(texts.len(), embeddings.embed(model, &texts, deadline).await)];
    // A provider may take no more texts at once than the operator's batch size.
    if texts.len() > embeddings.batch_size && matches!(answers[0].1, Err(Error::Refused(_))) {
        answers = join_all(texts.chunks(embeddings.batch_size).map(|batch| async move {
            (batch.len(), embeddings.embed(model, batch, deadline).await)
        }))
        .await;
    }
    let failed =
        answers.iter().filter(|(_, answer)| answer.as_ref().is_err_and(|e| !e.was_embedded()));
    cx.lookups.refund_embeddings(organization, failed.map(|(texts, _)| texts).sum()).await?;
    let vectors: Result<Vec<_>, _> = answers.into_iter().map(|(_, answer)| answer).collect();
    Ok(vectors.map_err(to_problem)?.concat())
}

fn to_problem(error: Error) -> Problem {
    if let Error::Refused(_)
    | Error::WrongDimensions { .. }
    | Error::NotOffered { .. }
    | Error::NotConfigured = error
    {
        return Problem::invalid(error);
    }
    tracing::warn!(%error, "a query could not be embedded");
    let problem = Problem::unavailable(format!("{error}; searches by words still work"));
    match error.retry_after() {
        Some(pause) => problem.retry_after(pause.as_secs_f64().ceil() as u32),
        None => problem,
    }
}
