//! Embeds the words of searches by meaning. Nothing else in the API calls the provider.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use penstock_embeddings::{Embeddings, Error, Model};
use penstock_typesense::QueryText;
use penstock_wire::{Field, OrganizationId, Refusal};

use crate::{
    Api,
    problem::{Problem, Result},
    searcher::Prepared,
};

/// With the search itself, it stays under API Gateway's 30 s.
const EMBED_TIMEOUT: Duration = Duration::from_secs(10);

/// Refuses fields whose writes would be accepted, and never become searchable.
pub(crate) fn ensure_provider(embeddings: &Embeddings, fields: &[Field]) -> Result<()> {
    for field in fields {
        if let Some(Err(error)) = field.embed.as_ref().map(|e| embeddings.ensure_offered(&e.model))
        {
            return Err(Problem::invalid(format!("field {:?}: {error}", field.name)));
        }
    }
    Ok(())
}

/// Gives each search by meaning its vector, with one call for each model. If a call fails, so do
/// the searches that needed it, and no others.
pub(crate) async fn embed_queries(
    api: &Api,
    payer: OrganizationId,
    searches: &mut [Result<Prepared>],
) {
    let queries = searches.iter().filter_map(|search| match search {
        Ok(Prepared::Ask(search, _)) => search.query_text().cloned(),
        _ => None,
    });
    let queries: Vec<_> = queries.collect::<BTreeSet<_>>().into_iter().collect();
    let by_model = queries.chunk_by(|a, b| (&a.model, a.dimensions) == (&b.model, b.dimensions));
    let calls = by_model.map(|queries| async move { (queries, embed(api, payer, queries).await) });
    let mut vectors = HashMap::new();
    for (queries, answer) in join_all(calls).await {
        match answer {
            Ok(answer) => vectors.extend(queries.iter().zip(answer.into_iter().map(Ok))),
            Err(problem) => vectors.extend(queries.iter().map(|q| (q, Err(problem.clone())))),
        }
    }
    for outcome in searches {
        let Ok(Prepared::Ask(search, _)) = outcome else { continue };
        match search.query_text().and_then(|query| vectors.get(query)) {
            Some(Ok(vector)) => search.set_vector(vector),
            Some(Err(problem)) => *outcome = Err(problem.clone()),
            None => {}
        }
    }
}

/// Embeds one or more queries of one model, and counts them against the plan.
async fn embed(api: &Api, payer: OrganizationId, queries: &[QueryText]) -> Result<Vec<Vec<f32>>> {
    let model = Model { name: &queries[0].model, dimensions: queries[0].dimensions };
    let texts: Vec<_> = queries.iter().map(|query| query.text.as_str()).collect();
    if api.store.reserve_embeddings(payer, texts.len(), texts.len()).await? == 0 {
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
    let unpaid =
        answers.iter().filter(|(_, answer)| answer.as_ref().is_err_and(|e| !e.was_embedded()));
    api.store.refund_embeddings(payer, unpaid.map(|(texts, _)| texts).sum()).await?;
    let vectors: Result<Vec<_>, _> = answers.into_iter().map(|(_, answer)| answer).collect();
    Ok(vectors.map_err(refusal)?.concat())
}

fn refusal(error: Error) -> Problem {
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
