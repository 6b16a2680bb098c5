//! Swiftype's routes, and who may call each. Swiftype documents them, so OpenAPI leaves them out.

use penstock_wire::limits;

use super::{conventions::BASE_PATH, documents, engines, receipts, search, writes};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) fn routes() -> Vec<Route> {
    use Method as M;
    let engines = &format!("{BASE_PATH}/engines");
    let engine = &format!("{engines}/{{engine}}");
    let types = &format!("{engine}/document_types");
    let one_type = &format!("{types}/{{type}}");
    let documents = |rest| format!("{one_type}/documents{rest}");
    let receipts = &format!("{BASE_PATH}/document_receipts");
    let mut routes = vec![
        Route::new(M::GET, engines, Ingest, engines::list),
        Route::new(M::POST, engines, UnboundAdmin, engines::create),
        Route::new(M::GET, engine, Ingest, engines::get),
        Route::new(M::DELETE, engine, UnboundAdmin, engines::delete),
        Route::new(M::GET, types, Ingest, engines::list_types),
        Route::new(M::POST, types, UnboundAdmin, engines::create_type),
        Route::new(M::GET, one_type, Ingest, engines::get_type),
        Route::new(M::DELETE, one_type, Admin, engines::delete_type),

        Route::new(M::GET, documents(""), Ingest, documents::list),
        Route::new(M::POST, documents(""), Ingest, writes::create),
        Route::new(M::POST, documents("/create_or_update"), Ingest, writes::upsert),
        Route::new(M::POST, documents("/bulk_create"), Ingest, writes::bulk_create),
        Route::new(M::POST, documents("/bulk_create_or_update"), Ingest, writes::bulk_upsert),
        Route::new(M::POST, documents("/bulk_create_or_update_verbose"), Ingest, writes::verbose),
        Route::new(M::POST, documents("/async_bulk_create_or_update"), Ingest, writes::bulk_async),
        Route::new(M::PUT, documents("/bulk_update"), Ingest, writes::bulk_update),
        Route::new(M::POST, documents("/bulk_destroy"), Ingest, writes::bulk_destroy),
        // Most clients do not escape an id, so it may span segments.
        Route::new(M::GET, documents("/{*id}"), Ingest, documents::get),
        Route::new(M::PUT, documents("/{*id}"), Ingest, writes::update_fields),
        Route::new(M::DELETE, documents("/{*id}"), Ingest, writes::destroy),

        Route::new(M::GET, receipts, Ingest, receipts::get_many),
        Route::new(M::POST, receipts, Ingest, receipts::get_many),
        Route::new(M::GET, format!("{receipts}/{{id}}"), Ingest, receipts::get),
    ];
    for parent in [engine, one_type, &format!("{BASE_PATH}/public/engines")] {
        let under = |rest| format!("{parent}{rest}");
        for method in [M::GET, M::POST] {
            routes.push(Route::new(method.clone(), under("/search"), Search, search::search).searches());
            routes.push(Route::new(method, under("/suggest"), Search, search::suggest).searches());
        }
    }
    let takes_batch = |route: &Route| route.path.rsplit('/').next().is_some_and(|end| end.contains("bulk_"));
    let with_limit = |route| if takes_batch(&route) { route.body_limit(limits::INFLATED_BYTES) } else { route };
    routes = routes.into_iter().map(with_limit).collect();
    // Any path may end in `.json`. A parameter at the end captures that, and `path` strips it.
    let fixed_ends = routes.iter().filter(|route| !route.path.ends_with('}')).cloned();
    let with_suffix = fixed_ends.map(|route| Route { path: route.path + ".json", ..route });
    routes.extend(Vec::from_iter(with_suffix));
    routes.into_iter().map(|route| route.input_check(InputCheck::Off)).collect()
}
