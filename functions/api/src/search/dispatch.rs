//! Sends a request's prepared searches to Typesense, in one call for each cluster.

use std::time::{Duration, Instant};

use futures_util::{FutureExt, future::join_all};
use penstock_domain::cluster::Cluster;
use penstock_runtime::task::Uncancellable;
use penstock_typesense::{Error, Search, Typesense};

use super::{
    embeddings, lost,
    searcher::{PreparedSearch, Searcher},
};
use crate::http::problem::{Problem, Result};

/// The searches for one cluster, each with its place in the request.
struct Group {
    cluster: Cluster,
    searches: Vec<(usize, Box<Search>)>,
}

impl Searcher {
    /// Returns the JSON of each search's answer, in order. If a cluster fails, so do its searches, and if
    /// it is the only one, so does the request.
    pub async fn run(
        &self,
        mut searches: Vec<Result<PreparedSearch>>,
    ) -> Result<Vec<Result<String>>> {
        self.complete(&mut searches).await;
        let (mut outcomes, mut indexes, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        for (place, prepared) in searches.into_iter().enumerate() {
            let (outcome, index) = match prepared {
                Ok(PreparedSearch::ForTypesense { search, index }) => {
                    add_to_group(&mut groups, &index.live.cluster, (place, search));
                    (Ok(String::new()), Some(index))
                }
                Ok(PreparedSearch::Answered(answer)) => (Ok(answer), None),
                Err(problem) => (Err(problem), None),
            };
            outcomes.push(outcome);
            indexes.push(index);
        }
        let is_one_cluster = groups.len() == 1;
        for (places, answers) in
            join_all(groups.into_iter().map(|group| self.run_group(group))).await
        {
            let answers = match answers {
                Ok(answers) => answers,
                Err(problem) if is_one_cluster => return Err(problem),
                Err(problem) => {
                    places.into_iter().for_each(|place| outcomes[place] = Err(problem.clone()));
                    continue;
                }
            };
            for (place, answer) in places.into_iter().zip(answers) {
                let Some(index) = &indexes[place] else { continue };
                outcomes[place] = lost::report_if_missing(&self.cx, index, answer).await;
            }
        }
        Ok(outcomes)
    }

    /// Returns the searches' places, and an answer for each.
    async fn run_group(&self, group: Group) -> (Vec<usize>, Result<Vec<Result<String, Error>>>) {
        let (places, searches): (Vec<_>, Vec<_>) = group.searches.into_iter().unzip();
        let call = async move |typesense: Typesense, deadline| {
            typesense
                .search(&Vec::from_iter(searches.iter().map(|search| &**search)), deadline)
                .await
        };
        let answers = self.call_typesense(&group.cluster, call).await;
        (places, answers.and_then(|answers| Ok(answers?)))
    }

    /// Returns the JSON of one answer with the hits of all the searches. If one fails, all do.
    pub(super) async fn run_as_union(
        &self,
        mut searches: Vec<Result<PreparedSearch>>,
        remove_duplicates: Option<bool>,
    ) -> Result<String> {
        self.complete(&mut searches).await;
        let (mut groups, mut indexes) = (Vec::new(), Vec::new());
        for (place, prepared) in searches.into_iter().enumerate() {
            if let PreparedSearch::ForTypesense { search, index } = prepared? {
                add_to_group(&mut groups, &index.live.cluster, (place, search));
                indexes.push(index);
            }
        }
        let Some(Group { cluster, searches }) = groups.pop() else {
            return Ok(Typesense::empty_union());
        };
        if !groups.is_empty() {
            return Err(Problem::unavailable(
                "a union needs its indexes on one cluster, and these are on two until their move has ended",
            ));
        }
        let call = async move |typesense: Typesense, deadline| {
            let sent = Vec::from_iter(searches.iter().map(|(place, search)| (*place, &**search)));
            typesense.union(&sent, remove_duplicates, deadline).await
        };
        match self.call_typesense(&cluster, call).await? {
            // Typesense does not say which collection it has missed.
            Err(Error::NotFound) => {
                let mut problem = lost::being_rebuilt();
                for index in indexes {
                    problem = lost::after_miss(&self.cx, &index).await;
                }
                Err(problem)
            }
            answer => Ok(answer?),
        }
    }

    /// Makes a call to a cluster in the tenant's turn. Typesense goes on with a search whose client has
    /// gone, so the call does too, and keeps the turn.
    async fn call_typesense<F: Future<Output: Send> + Send + 'static>(
        &self,
        cluster: &Cluster,
        call: impl FnOnce(Typesense, Instant) -> F,
    ) -> Result<F::Output> {
        let turn = self.cx.ticket.admit_searches(cluster.id).await?;
        // Of several nodes, the first gets half of the time, which has to outlast the longest cutoff.
        let timeout = 2 * (self.cx.api.settings.limits.max_search_cutoff + Duration::from_secs(1));
        let call = call(self.cx.ticket.typesense(cluster), Instant::now() + timeout);
        Ok(Uncancellable::new(call.inspect(|_| drop(turn))).await)
    }

    /// Gives the searches what depends on them all: their cutoffs, and the vectors of their queries.
    async fn complete(&self, searches: &mut [Result<PreparedSearch>]) {
        self.add_vectors(searches).await;
        self.cx.api.settings.limits.cutoff().apply(searches.iter_mut().filter_map(|prepared| {
            match prepared {
                Ok(PreparedSearch::ForTypesense { search, .. }) => Some(&mut **search),
                _ => None,
            }
        }));
    }

    /// Gives each semantic search the vector of its query, or fails it.
    async fn add_vectors(&self, searches: &mut [Result<PreparedSearch>]) {
        let queries = for_typesense(searches).filter_map(Search::query_text).cloned().collect();
        let vectors = embeddings::embed_queries(&self.cx, queries).await;
        for prepared in searches {
            let Ok(PreparedSearch::ForTypesense { search, .. }) = prepared else { continue };
            match search.query_text().and_then(|query| vectors.get(query)) {
                Some(Ok(vector)) => search.set_vector(vector),
                Some(Err(problem)) => *prepared = Err(problem.clone()),
                None => {}
            }
        }
    }
}

fn for_typesense(searches: &[Result<PreparedSearch>]) -> impl Iterator<Item = &Search> {
    searches.iter().filter_map(|prepared| match prepared {
        Ok(PreparedSearch::ForTypesense { search, .. }) => Some(&**search),
        _ => None,
    })
}

fn add_to_group(groups: &mut Vec<Group>, cluster: &Cluster, search: (usize, Box<Search>)) {
    match groups.iter_mut().find(|group| group.cluster.id == cluster.id) {
        Some(group) => group.searches.push(search),
        None => groups.push(Group { cluster: cluster.clone(), searches: vec![search] }),
    }
}
