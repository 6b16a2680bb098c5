//! The one way that any route searches: checked parameters, the tenant's filter and any token's.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{extract::FromRequestParts, http::request::Parts};
use penstock_domain::code::Refusal;
use penstock_store::{Caller, OpenIndex};
use penstock_typesense::{Search, Target};
use serde_json::{Map, Value};

use crate::{
    Api,
    auth::Proof,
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
    Ask(Search),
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
        let live = &index.live;
        let target =
            Target { collection: live.id, tenant: index.organization, schema: &live.schema };
        let restriction = match &self.proof {
            Proof::Token(filter) => Some(filter),
            Proof::Key { .. } => None,
        };
        let search = Search::new(target, index.slug.as_str(), parameters, restriction)?;
        Ok(if live.created { Prepared::Ask(search) } else { Prepared::Answered(search.no_hits()) })
    }

    /// One outcome for each search, from a single call to Typesense.
    pub async fn run(&self, searches: Vec<Result<Prepared>>) -> Result<Vec<Result<Value>>> {
        let asked = searches.iter().filter_map(|search| match search {
            Ok(Prepared::Ask(search)) => Some(search),
            _ => None,
        });
        let mut answers = match asked.collect::<Vec<_>>().as_slice() {
            [] => Vec::new(),
            asked => self.api.typesense.search(asked, Instant::now() + PATIENCE).await?,
        }
        .into_iter();
        let outcome = |search| match search? {
            Prepared::Answered(answer) => Ok(answer),
            Prepared::Ask(_) => {
                Ok(answers.next().ok_or(Problem::unavailable("no answer came"))??)
            }
        };
        Ok(searches.into_iter().map(outcome).collect())
    }
}
