//! Checks and translates the searches of one request. `dispatch.rs` then sends them.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::{Duration, Instant},
};

use penstock_domain::{collection::Health, filter::Filter, schema::Schema};
use penstock_store::catalog::IndexRecord;
use penstock_typesense::{Highlights, Search, SearchRequest, Target};
use penstock_wire::CollectionId;
use serde_json::Value;

use super::{
    asleep,
    lost::{self, being_rebuilt},
    parameters::Parameters,
    settings::{ResolvedSearch, Settings},
};
use crate::{
    auth::{
        context::Context,
        credential::{Credential, refuse_hidden_fields},
    },
    http::{
        problem::{Result, SEARCH_SIZE_ADVICE},
        response::JsonResponse,
    },
    lookups::size_in_memory,
    openapi::raw_schemas::SearchResult,
};

/// The time for all that a request looks up in Typesense before it searches, such as field types.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(8);

/// The search service, acting for one request's caller.
pub(crate) struct Searcher {
    pub cx: Context,
    highlights: Highlights,
    pub(super) settings: Settings,
    /// The schemas of old collections, with the fields that Typesense has detected inside objects.
    detected: HashMap<CollectionId, Schema>,
    indexes: HashMap<CollectionId, Arc<IndexRecord>>,
    lookup_deadline: Option<Instant>,
}

/// A search that has passed every check.
pub(crate) enum PreparedSearch {
    ForTypesense {
        search: Box<Search>,
        index: Arc<IndexRecord>,
    },
    /// The answer is known without Typesense, as for an index that has no collection yet.
    Answered(String),
}

impl Searcher {
    /// `highlights` says whether the text in them is escaped as HTML.
    pub fn new(cx: Context, highlights: Highlights) -> Self {
        let (settings, detected, indexes) = Default::default();
        Self { cx, highlights, settings, detected, indexes, lookup_deadline: None }
    }

    /// Prepares and runs a single search, and returns Typesense's answer as a response.
    pub async fn search(
        mut self,
        index: &IndexRecord,
        parameters: Parameters,
    ) -> Result<JsonResponse<SearchResult>> {
        let prepared = self.prepare(index, parameters, None).await;
        let answer = self.run(vec![prepared]).await?.swap_remove(0)?;
        JsonResponse::within_size_limit(answer, SEARCH_SIZE_ADVICE)
    }

    /// Checks a search and translates it for the index's live collection. `exact_filter` narrows it
    /// further, and is compared byte for byte, as a token's filter is.
    pub async fn prepare(
        &mut self,
        index: &IndexRecord,
        parameters: Parameters,
        exact_filter: Option<Filter>,
    ) -> Result<PreparedSearch> {
        let mut search = self.settings.resolve(&self.cx, parameters).await?;
        // A preset may be written for multi-searches, which name their indexes.
        let is_this_index = |name: &Value| *name == index.slug.as_str() || *name == index.name;
        search.parameters.retain(|name, value| name != "collection" || !is_this_index(value));
        self.prepare_resolved(index, &search, exact_filter).await
    }

    pub(super) async fn prepare_resolved(
        &mut self,
        index: &IndexRecord,
        search: &ResolvedSearch,
        exact_filter: Option<Filter>,
    ) -> Result<PreparedSearch> {
        self.cx.api.activity.note_search(index, || self.cx.api.store_for_lookups(None));
        let awake;
        let index = match index.live.health {
            Health::Asleep => {
                awake = asleep::until_awake(&self.cx, index).await?;
                &awake
            }
            _ => index,
        };
        let (live, embedded) = (&index.live, self.cx.credential.embedded());
        // What a scoped key excludes is hidden. A vector is excluded for its size, and stays searchable.
        let is_vector =
            |name: &String| live.schema.field(name).is_some_and(|it| it.num_dim.is_some());
        let excluded = embedded.iter().flat_map(|it| &it.excluded).filter(|name| !is_vector(name));
        let hidden = &Vec::from_iter(self.cx.caller.hidden_fields.iter().chain(excluded).cloned());
        if let Some(filter) = &exact_filter {
            refuse_hidden_fields(filter, hidden)?;
        }
        let token_filter = match &self.cx.credential {
            Credential::Token(filter) => filter.clone(),
            Credential::ScopedKey(embedded) => embedded.filter.clone(),
            Credential::Key { .. } => None,
        };
        let restriction = token_filter.into_iter().chain(exact_filter).reduce(Filter::and);
        let (tenant, layout) = (index.organization, live.layout);
        let mut request = SearchRequest {
            target: Target { collection: live.id, tenant, schema: live.searchable(), layout },
            name: &index.name,
            refreshing: &index.refreshing,
            parameters: &search.parameters,
            other_filters: &search.other_filters,
            restriction: restriction.as_ref(),
            is_scoped_key: embedded.is_some(),
            hidden,
            stop_words: &search.stop_words,
            highlights: self.highlights,
        };
        match live.health {
            Health::New => return Ok(PreparedSearch::Answered(Search::new(&request)?.no_hits())),
            Health::Lost | Health::Asleep => {
                if !request.needs_detected_fields() {
                    Search::new(&request)?;
                }
                lost::report(&self.cx, index).await?;
                return Err(being_rebuilt());
            }
            Health::Ready | Health::Flawed => {}
        }

        let typesense = self.cx.api.clients.of(&live.cluster);
        let deadline = *self.lookup_deadline.get_or_insert(Instant::now() + LOOKUP_TIMEOUT);
        if request.needs_detected_fields() {
            request.target.schema = match self.detected.entry(live.id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(entry) => {
                    let fields = typesense.detected_fields(live.id, deadline).await;
                    let fields = lost::report_if_missing(&self.cx, index, fields).await?;
                    entry.insert(live.searchable().clone().with_found(fields))
                }
            };
        }
        let mut search = Search::new(&request)?;
        if search.finds_nothing() {
            return Ok(PreparedSearch::Answered(search.no_hits()));
        }
        typesense.adapt(&mut search, deadline).await?;
        self.cx.ticket.admit_memory(search.size())?;
        Ok(PreparedSearch::ForTypesense { search: search.into(), index: self.keep(index)? })
    }

    /// One copy of an index for all the request's searches, which may have to wait with it.
    pub(super) fn keep(&mut self, index: &IndexRecord) -> Result<Arc<IndexRecord>> {
        Ok(match self.indexes.entry(index.live.id) {
            Entry::Occupied(kept) => kept.get().clone(),
            Entry::Vacant(entry) => {
                self.cx.ticket.admit_memory(size_in_memory(index))?;
                entry.insert(Arc::new(index.clone())).clone()
            }
        })
    }
}
