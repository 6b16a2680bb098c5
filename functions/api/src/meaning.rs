//! Embeds the words of searches by meaning. Nothing else in the API calls the provider.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use penstock_domain::schema::Field;
use penstock_embeddings::{Embeddings, Error, Model};

use crate::{
    problem::{Problem, Result},
    searcher::Prepared,
};

/// With the search itself, it stays under API Gateway's 30 s.
const PATIENCE: Duration = Duration::from_secs(10);

/// Writes to such an index would be accepted, and never become searchable.
pub(crate) fn ensure_provider(embeddings: &Embeddings, fields: &[Field]) -> Result<()> {
    match fields.iter().find(|field| field.embed.is_some()).zip(embeddings.ensure_set().err()) {
        Some((field, error)) => Err(Problem::invalid(format!("field {:?}: {error}", field.name))),
        None => Ok(()),
    }
}

/// One call for each distinct query. A search whose call fails does so alone.
pub(crate) async fn embed_queries(embeddings: &Embeddings, searches: &mut [Result<Prepared>]) {
    let queries = searches.iter().filter_map(|search| match search {
        Ok(Prepared::Ask(search, _)) => search.query_text().cloned(),
        _ => None,
    });
    let calls = queries.collect::<HashSet<_>>().into_iter().map(|query| async move {
        let model = Model { name: &query.model, dimensions: query.dimensions };
        let vectors = embeddings.embed(model, &[&query.text], Instant::now() + PATIENCE).await;
        (query, vectors.map(|vectors| vectors.concat()).map_err(refusal))
    });
    let vectors: HashMap<_, _> = join_all(calls).await.into_iter().collect();
    for outcome in searches {
        let Ok(Prepared::Ask(search, _)) = outcome else { continue };
        match search.query_text().and_then(|query| vectors.get(query)) {
            Some(Ok(vector)) => search.set_vector(vector),
            Some(Err(problem)) => *outcome = Err(problem.clone()),
            None => {}
        }
    }
}

fn refusal(error: Error) -> Problem {
    if let Error::Refused(_) | Error::Dimensions { .. } | Error::Unset = error {
        return Problem::invalid(error);
    }
    tracing::warn!(%error, "a query could not be embedded");
    let problem = Problem::unavailable(format!("{error}; searches by words still work"));
    match error.retry_after() {
        Some(pause) => problem.retry_after(pause.as_secs_f64().ceil() as u32),
        None => problem,
    }
}
