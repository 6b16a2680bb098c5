//! The one way that any route searches: checked parameters, the tenant's filter and any token's.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{extract::FromRequestParts, http::request::Parts};
use penstock_domain::filter::Filter;
use penstock_store::{Caller, Health, OpenIndex};
use penstock_typesense::{Error, Highlights, LeafTypes, Search, SearchRequest, Target};
use penstock_wire::{CollectionId, Refusal};
use serde_json::{Map, Value};

use crate::{
    Api,
    auth::Proof,
    meaning,
    problem::{Problem, Result},
};

const SEARCH_TIMEOUT: Duration = Duration::from_secs(10);
/// For all that a request asks of Typesense before its searches.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(8);

pub(crate) type Parameters = Map<String, Value>;

/// Runs the searches of one request.
pub(crate) struct Searcher {
    pub api: Arc<Api>,
    pub caller: Caller,
    /// Escaped, unless the route is one of Typesense's.
    pub highlights: Highlights,
    /// The `filter_by` that holds for every search, beside each one's own.
    pub common_filter: Option<Value>,
    proof: Proof,
    leaf_types: HashMap<CollectionId, LeafTypes>,
    lookup_deadline: Option<Instant>,
}

/// A search that has passed every check.
pub(crate) enum Prepared {
    Ask(Box<Search>, Box<OpenIndex>),
    /// The index has no collection yet.
    Answered(Value),
}

impl FromRequestParts<Arc<Api>> for Searcher {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        let (caller, proof) = (parts.extensions.remove().zip(parts.extensions.remove()))
            .ok_or(Problem::new(Refusal::Internal, "a search route has no guard"))?;
        Ok(Self {
            api: api.clone(),
            caller,
            highlights: Highlights::Escaped,
            common_filter: None,
            proof,
            leaf_types: HashMap::new(),
            lookup_deadline: None,
        })
    }
}

impl Searcher {
    pub async fn one(&mut self, index: &OpenIndex, parameters: &Parameters) -> Result<Value> {
        let prepared = self.prepare(index, parameters, None).await;
        self.run(vec![prepared]).await?.swap_remove(0)
    }

    /// Checks a search. `within` narrows it, and is compared byte for byte as a token's filter is.
    pub async fn prepare(
        &mut self,
        index: &OpenIndex,
        parameters: &Parameters,
        within: Option<Filter>,
    ) -> Result<Prepared> {
        let (live, schema) = (&index.live, &index.live.searchable());
        let token = match &self.proof {
            Proof::Token(filter) => Some(filter.clone()),
            Proof::Key { .. } => None,
        };
        let restriction = token.into_iter().chain(within).reduce(Filter::and);
        let (tenant, layout) = (index.organization, live.layout);
        let request = SearchRequest {
            target: Target { collection: live.id, tenant, schema, layout },
            name: index.slug.as_str(),
            refreshing: &index.refreshing,
            parameters,
            common_filter: self.common_filter.as_ref(),
            restriction: restriction.as_ref(),
            highlights: self.highlights,
        };
        if let Health::New | Health::Lost = live.health {
            let answer = Prepared::Answered(Search::new(&request, None)?.no_hits());
            return if live.health == Health::New { Ok(answer) } else { Err(being_rebuilt()) };
        }

        let typesense = &self.api.typesense;
        let deadline = *self.lookup_deadline.get_or_insert(Instant::now() + LOOKUP_TIMEOUT);
        if request.needs_leaf_types()
            && let Entry::Vacant(unknown) = self.leaf_types.entry(live.id)
        {
            let types = typesense.leaf_types(live.id, deadline).await;
            unknown.insert(notice_loss(&self.api, index, types).await?);
        }
        let search = Search::new(&request, self.leaf_types.get(&live.id))?;
        typesense.ensure_supported(&search, deadline).await?;
        Ok(Prepared::Ask(search.into(), index.clone().into()))
    }

    /// One outcome for each search, from a single call to Typesense.
    pub async fn run(&self, mut searches: Vec<Result<Prepared>>) -> Result<Vec<Result<Value>>> {
        meaning::embed_queries(&self.api, self.caller.organization, &mut searches).await;
        let asked = searches.iter().filter_map(|search| match search {
            Ok(Prepared::Ask(search, _)) => Some(&**search),
            _ => None,
        });
        let mut answers = match asked.collect::<Vec<_>>().as_slice() {
            [] => Vec::new(),
            asked => self.api.typesense.search(asked, Instant::now() + SEARCH_TIMEOUT).await?,
        }
        .into_iter();
        let mut outcomes = Vec::new();
        for search in searches {
            outcomes.push(match search {
                Ok(Prepared::Ask(_, index)) => match answers.next() {
                    Some(answer) => notice_loss(&self.api, &index, answer).await,
                    None => Err(Problem::unavailable("no answer came")),
                },
                Ok(Prepared::Answered(answer)) => Ok(answer),
                Err(problem) => Err(problem),
            });
        }
        Ok(outcomes)
    }
}

/// Passes Typesense's answer on, and has the index audited if its collection is missing.
async fn notice_loss<T>(api: &Api, index: &OpenIndex, answer: Result<T, Error>) -> Result<T> {
    if let Err(Error::NotFound) = answer {
        api.store.suspect(index).await?;
        api.wake.wake().await;
        return Err(being_rebuilt());
    }
    Ok(answer?)
}

fn being_rebuilt() -> Problem {
    Problem::unavailable("the index is being rebuilt; writes are still accepted")
}
