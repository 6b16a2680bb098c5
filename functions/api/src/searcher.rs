//! The one way that any route searches: checked parameters, the tenant's filter and any token's.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{extract::FromRequestParts, http::request::Parts};
use penstock_domain::{code::Refusal, filter::Filter};
use penstock_store::{Caller, Health, OpenIndex};
use penstock_typesense::{Error, Search, Target};
use serde_json::{Map, Value};

use crate::{
    Api,
    auth::Proof,
    meaning,
    problem::{Problem, Result},
};

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) type Parameters = Map<String, Value>;

pub(crate) struct Searcher {
    pub api: Arc<Api>,
    pub caller: Caller,
    proof: Proof,
}

/// A search that has passed every check.
pub(crate) enum Prepared {
    Ask(Search, Box<OpenIndex>),
    /// The index has no collection yet.
    Answered(Value),
}

impl FromRequestParts<Arc<Api>> for Searcher {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        let (caller, proof) = (parts.extensions.remove().zip(parts.extensions.remove()))
            .ok_or(Problem::new(Refusal::Internal, "a search route has no guard"))?;
        Ok(Self { api: api.clone(), caller, proof })
    }
}

impl Searcher {
    pub async fn one(&self, index: &OpenIndex, parameters: &Parameters) -> Result<Value> {
        self.run(vec![self.prepare(index, parameters)]).await?.swap_remove(0)
    }

    pub fn prepare(&self, index: &OpenIndex, parameters: &Parameters) -> Result<Prepared> {
        self.prepare_within(index, parameters, None)
    }

    /// `within` is compared byte for byte, as a token's filter is.
    pub fn prepare_within(
        &self,
        index: &OpenIndex,
        parameters: &Parameters,
        within: Option<Filter>,
    ) -> Result<Prepared> {
        let (live, schema) = (&index.live, &index.live.searchable());
        let target = Target { collection: live.id, tenant: index.organization, schema };
        let token = match &self.proof {
            Proof::Token(filter) => Some(filter.clone()),
            Proof::Key { .. } => None,
        };
        let restriction = token.into_iter().chain(within).reduce(Filter::and);
        let search = Search::new(target, index.slug.as_str(), parameters, restriction.as_ref())?;
        match live.health {
            Health::New => Ok(Prepared::Answered(search.no_hits())),
            Health::Lost => Err(being_rebuilt()),
            Health::Ready | Health::Flawed => Ok(Prepared::Ask(search, index.clone().into())),
        }
    }

    /// One outcome for each search, from a single call to Typesense.
    pub async fn run(&self, mut searches: Vec<Result<Prepared>>) -> Result<Vec<Result<Value>>> {
        meaning::embed_queries(&self.api.embeddings, &mut searches).await;
        let asked = searches.iter().filter_map(|search| match search {
            Ok(Prepared::Ask(search, _)) => Some(search),
            _ => None,
        });
        let mut answers = match asked.collect::<Vec<_>>().as_slice() {
            [] => Vec::new(),
            asked => self.api.typesense.search(asked, Instant::now() + PATIENCE).await?,
        }
        .into_iter();
        let mut outcomes = Vec::new();
        for search in searches {
            outcomes.push(match search {
                Ok(Prepared::Ask(_, index)) => self.outcome(&index, answers.next()).await,
                Ok(Prepared::Answered(answer)) => Ok(answer),
                Err(problem) => Err(problem),
            });
        }
        Ok(outcomes)
    }

    async fn outcome(
        &self,
        index: &OpenIndex,
        answer: Option<Result<Value, Error>>,
    ) -> Result<Value> {
        if let Some(Err(Error::Missing)) = answer {
            self.api.store.suspect(index).await?;
            self.api.wake.wake().await;
            return Err(being_rebuilt());
        }
        Ok(answer.ok_or(Problem::unavailable("no answer came"))??)
    }
}

fn being_rebuilt() -> Problem {
    Problem::unavailable("the index is being rebuilt; writes are still accepted")
}
