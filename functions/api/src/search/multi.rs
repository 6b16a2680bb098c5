//! Multi-search: several searches in one request, each naming its own index.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use penstock_domain::collection::Health;
use penstock_store::catalog::IndexRecord;
use penstock_wire::limits;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    asleep,
    parameters::{self, Parameters},
    searcher::{PreparedSearch, Searcher},
    target,
};
use crate::{
    http::{
        problem::{Problem, Result, SEARCH_SIZE_ADVICE},
        response::JsonResponse,
    },
    openapi::raw_schemas::SearchResults,
};

/// How a multi-search treats its query, for the OpenAPI description of its routes.
pub(crate) const NOTE: &str = "\
    A `filter_by` in the query holds beside each search's own, and other parameters there \
    override. Each search fails alone, in the 200, unless the time for them all runs out. A \
    `union` is answered as one search is.";

const LONGEST_WAIT_FOR_MOVE: Duration = Duration::from_secs(15);
const MOVE_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// An example of the body, for the OpenAPI description.
pub(crate) fn example() -> Value {
    json!({"searches": [{"collection": "sample", "q": "kettle"}]})
}

/// The body of a multi-search.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MultiSearch {
    /// It can be left out if a preset has the searches.
    searches: Option<Vec<Box<RawValue>>>,
    #[serde(default)]
    union: bool,
    remove_duplicates: Option<bool>,
}

impl Searcher {
    /// Runs a multi-search and answers `{"results": […]}`, with an error for each that fails.
    ///
    /// The `common` parameters apply to every search, as in Typesense: their `filter_by` holds
    /// beside a search's own, and the others override.
    pub async fn multi_search(
        mut self,
        mut common: Parameters,
        mut body: MultiSearch,
    ) -> Result<JsonResponse<SearchResults>> {
        common.retain(|_, value| value != "");
        let mut preset = self.settings.take_preset(&self.cx, &mut common).await?;
        if preset.contains_key("searches") {
            let text = Value::Object(std::mem::take(&mut preset)).to_string();
            body = serde_json::from_str(&text)
                .map_err(|e| Problem::invalid(format!("preset: {e}")))?;
        }
        let searches = body.searches.ok_or(Problem::invalid("missing field `searches`"))?;
        let of_key = self.cx.credential.embedded().and_then(|embedded| embedded.most_searches);
        let most = of_key.map_or(limits::SEARCHES, |most| most.min(limits::SEARCHES));
        if searches.len() > most {
            return Err(Problem::invalid(format!("a request takes {most} searches")));
        }
        let filters = Vec::from_iter(
            [&mut common, &mut preset].map(|it| it.remove("filter_by")).into_iter().flatten(),
        );
        let (mut prepared, mut indexes) = (Vec::new(), HashMap::new());
        loop {
            for search in &searches {
                let own =
                    parameters::with_overrides(preset.clone(), &parameters::from_json(search)?);
                let parameters = parameters::with_overrides(own, &common);
                prepared.push(self.open_and_prepare(parameters, &filters, &mut indexes).await);
            }
            if !(body.union && self.wait_for_one_cluster(&mut indexes).await?) {
                break;
            }
            prepared.clear();
        }
        if body.union {
            let answer = self.run_as_union(prepared, body.remove_duplicates).await?;
            return JsonResponse::within_size_limit(answer, SEARCH_SIZE_ADVICE);
        }
        let error = |error: Problem| {
            json!({"code": error.refusal.status(), "error": error.detail}).to_string()
        };
        let results = self.run(prepared).await?.into_iter().map(|one| one.unwrap_or_else(error));
        let answer = format!(r#"{{"results":[{}]}}"#, Vec::from_iter(results).join(","));
        JsonResponse::within_size_limit(answer, SEARCH_SIZE_ADVICE)
    }

    /// Waits while a union's indexes are on two clusters, as they are for a moment at the end of a move.
    /// Returns whether it has read them anew.
    async fn wait_for_one_cluster(
        &self,
        indexes: &mut HashMap<String, Arc<IndexRecord>>,
    ) -> Result<bool> {
        let mut has_reread = false;
        while self.cx.arrived.elapsed() < LONGEST_WAIT_FOR_MOVE
            && HashSet::<_>::from_iter(indexes.values().map(|index| index.live.cluster.id)).len()
                > 1
        {
            tokio::time::sleep(MOVE_POLL_INTERVAL).await;
            for index in indexes.values_mut() {
                *index = Arc::new(self.cx.lookups.reread(index).await?);
            }
            has_reread = true;
        }
        Ok(has_reread)
    }

    async fn open_and_prepare(
        &mut self,
        parameters: Parameters,
        common_filters: &[Value],
        indexes: &mut HashMap<String, Arc<IndexRecord>>,
    ) -> Result<PreparedSearch> {
        let mut search = self.settings.resolve(&self.cx, parameters).await?;
        search.other_filters.extend_from_slice(common_filters);
        let parameters = &mut search.parameters;
        let name = match [parameters.remove("collection"), parameters.remove("index")] {
            [Some(Value::String(name)), None] | [None, Some(Value::String(name))] => name,
            [Some(Value::String(name)), Some(same)] if same == name => name,
            _ => {
                let rule = "each search names one index, in `index` or `collection`";
                return Err(Problem::invalid(rule));
            }
        };
        if !indexes.contains_key(&name) {
            let parsed = name.parse().map_err(|_| Problem::not_found("index"))?;
            let mut index = target::open(&self.cx, &parsed).await?;
            if index.live.health == Health::Asleep {
                index = asleep::until_awake(&self.cx, &index).await?;
            }
            indexes.insert(name.clone(), self.keep(&index)?);
        }
        self.prepare_resolved(&indexes[&name], &search, None).await
    }
}
