//! Typesense's routes other than searches, and who may call each. Typesense documents them, so OpenAPI
//! leaves them out.

use axum::Extension;
use penstock_domain::{rights::SEARCH_ACTION, rule::RuleKind};
use penstock_wire::{Preset, StopWords, limits::RULE_BYTES};

use super::{
    aliases, by_filter, collections, documents, export, import, keys, rule_sets, rules,
    search_settings as settings,
};
use crate::prelude::*;

pub(super) const DOCUMENTS: &str = "/collections/{index}/documents";
pub(super) const EXPORT: &str = "/collections/{index}/documents/export";

#[rustfmt::skip]
pub(super) fn routes() -> Vec<Route> {
    use Method as M;
    let (collection, document) = ("/collections/{index}", &format!("{DOCUMENTS}/{{id}}"));
    let mut routes = vec![
        Route::new(M::GET, "/debug", Ingest, rule_sets::debug),

        Route::new(M::POST, "/collections", UnboundAdmin, collections::create),
        Route::new(M::GET, "/collections", Ingest, collections::list),
        Route::new(M::GET, collection, Ingest, collections::get),
        Route::new(M::PATCH, collection, Admin, collections::alter),
        Route::new(M::DELETE, collection, Admin, collections::delete),

        Route::new(M::POST, DOCUMENTS, Ingest, documents::write),
        Route::new(M::PATCH, DOCUMENTS, Ingest, by_filter::update),
        Route::new(M::DELETE, DOCUMENTS, Ingest, by_filter::delete),
        Route::new(M::POST, format!("{DOCUMENTS}/import"), Ingest, import::import),
        Route::new(M::GET, EXPORT, Ingest, export::export),
        Route::new(M::GET, document, Ingest, documents::get),
        Route::new(M::PATCH, document, Ingest, documents::update),
        Route::new(M::DELETE, document, Ingest, documents::delete),

        Route::new(M::GET, "/aliases", UnboundAdmin, aliases::list),
        Route::new(M::GET, "/aliases/{id}", UnboundAdmin, aliases::get),
        Route::new(M::PUT, "/aliases/{id}", UnboundAdmin, aliases::put),
        Route::new(M::DELETE, "/aliases/{id}", UnboundAdmin, aliases::delete),

        Route::new(M::POST, "/keys", UnboundAdmin, keys::create),
        Route::new(M::GET, "/keys", UnboundAdmin, keys::list),
        Route::new(M::GET, "/keys/{id}", UnboundAdmin, keys::get),
        Route::new(M::DELETE, "/keys/{id}", UnboundAdmin, keys::delete),

        Route::new(M::GET, "/presets", UnboundAdmin, settings::list::<Preset>),
        Route::new(M::GET, "/presets/{id}", UnboundAdmin, settings::get_preset),
        Route::new(M::PUT, "/presets/{id}", UnboundAdmin, settings::put::<Preset>).body_limit(RULE_BYTES),
        Route::new(M::DELETE, "/presets/{id}", UnboundAdmin, settings::delete_preset),
        Route::new(M::GET, "/stopwords", UnboundAdmin, settings::list::<StopWords>),
        Route::new(M::GET, "/stopwords/{id}", UnboundAdmin, settings::get_stop_words),
        Route::new(M::PUT, "/stopwords/{id}", UnboundAdmin, settings::put::<StopWords>).body_limit(RULE_BYTES),
        Route::new(M::DELETE, "/stopwords/{id}", UnboundAdmin, settings::delete_stop_words),
    ];
    for kind in RuleKind::ALL {
        let own = &format!("{collection}/{}", rules::plural(kind));
        let (sets, set) = (&format!("/{kind}_sets"), &format!("/{kind}_sets/{{set}}"));
        let (rule, item) = (&format!("{own}/{{id}}"), &format!("{set}/items/{{id}}"));
        let of_kind = [
            Route::new(M::GET, own, Admin, rules::list),
            Route::new(M::GET, rule, Admin, rules::get),
            Route::new(M::PUT, rule, Admin, rules::put).body_limit(RULE_BYTES),
            Route::new(M::DELETE, rule, Admin, rules::delete),

            Route::new(M::GET, sets, UnboundAdmin, rule_sets::list),
            Route::new(M::GET, set, UnboundAdmin, rule_sets::get),
            Route::new(M::PUT, set, UnboundAdmin, rule_sets::put),
            Route::new(M::DELETE, set, UnboundAdmin, rule_sets::delete),
            Route::new(M::GET, format!("{set}/items"), UnboundAdmin, rule_sets::list_items),
            Route::new(M::GET, item, UnboundAdmin, rule_sets::get_item),
            Route::new(M::PUT, item, UnboundAdmin, rule_sets::put_item),
            Route::new(M::DELETE, item, UnboundAdmin, rule_sets::delete_item),
        ];
        let with_kind = |route: Route| Route { handler: route.handler.layer(Extension(kind)), ..route };
        routes.extend(of_kind.map(with_kind));
    }
    routes.into_iter().map(check_inputs).collect()
}

/// Clients add parameters of their own to any query, so only a stray body or condition is refused.
fn check_inputs(route: Route) -> Route {
    let route = route.input_check(InputCheck::AnyQuery);
    match route.method {
        Method::GET | Method::DELETE => route,
        _ => route.body::<Value>(Required, Value::default),
    }
}

/// The action that a key needs for a route, which Typesense derives from its path and method.
pub(super) fn action(Route { method, path, .. }: &Route) -> String {
    let path = path.strip_prefix("/collections/{index}/").unwrap_or(path);
    let fixed = path.split('/').filter(|part| !part.is_empty() && !part.starts_with('{'));
    let resource = Vec::from_iter(fixed).join("/");
    let operation = match *method {
        _ if resource == "multi_search" => return SEARCH_ACTION.to_owned(),
        _ if resource.starts_with("documents/") => return resource.replace('/', ":"),
        Method::GET if path.contains('{') => "get",
        Method::GET => "list",
        Method::POST => "create",
        Method::PUT => "upsert",
        Method::PATCH => "update",
        _ => "delete",
    };
    format!("{resource}:{operation}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_have_the_actions_that_typesense_gives_them() {
        let actions = Vec::from_iter(routes().iter().map(action));
        for expected in [
            "collections:create collections:list collections:get collections:update collections:delete",
            "documents:create documents:update documents:delete documents:import documents:export",
            "synonyms:list synonyms:get synonyms:upsert synonyms:delete",
            "aliases:list aliases:get aliases:upsert aliases:delete keys:create",
        ] {
            assert!(actions.join(" ").contains(expected), "{expected}: {actions:?}");
        }
    }
}
