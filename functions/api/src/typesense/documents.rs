//! Writing, reading and deleting one document.

use penstock_domain::{
    format::{DirtyValues, Format},
    request_body,
    schema::Schema,
    write::{Operation, Submitted},
};
use penstock_store::ingest::Lookup;
use penstock_wire::{DocumentId, IndexId, WriteResult};

use super::{errors, export::FieldChoice};
use crate::prelude::*;

/// The query of a request that writes documents.
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteQuery {
    action: Option<String>,
    dirty_values: Option<String>,
}

impl WriteQuery {
    pub fn operation(&self) -> Result<Operation> {
        match self.action.as_deref() {
            None | Some("create") => Ok(Operation::Create),
            Some("upsert") => Ok(Operation::Upsert),
            Some("update") => Ok(Operation::Patch),
            Some("emplace") => Ok(Operation::PatchOrCreate),
            Some(_) => Err(Problem::invalid("`action` is create, upsert, update or emplace.")),
        }
    }

    pub fn format(&self, schema: &Schema) -> Result<Format> {
        let dirty_values = match self.dirty_values.as_deref() {
            None | Some("") => Ok(DirtyValues::default_for(schema)),
            Some(name) => name.parse(),
        };
        dirty_values.map(Format::Typesense).map_err(|_| {
            Problem::invalid("`dirty_values` is reject, drop, coerce_or_reject or coerce_or_drop.")
        })
    }
}

/// Makes a write one of Typesense's. Only an update has to bring its own id.
pub(super) fn in_format(mut write: Submitted, format: Format, returns_document: bool) -> Submitted {
    (write.format, write.returns_document) = (format, returns_document);
    if write.operation != Operation::Patch {
        write.generate_missing_id();
    }
    write
}

pub(super) async fn write(query: Query<WriteQuery>, request: WriteRequest) -> Result<Response> {
    Ok((StatusCode::CREATED, store(&request, &query, query.operation()?, None).await?)
        .into_response())
}

pub(super) async fn update(
    path: PathId<String>,
    query: Query<WriteQuery>,
    request: WriteRequest,
) -> Result<Response> {
    let id = unambiguous(&request, &path.id).await?.ok_or(errors::no_such_document(&path.id))?;
    store(&request, &query, Operation::Patch, Some(id)).await
}

async fn store(
    request: &WriteRequest,
    query: &WriteQuery,
    operation: Operation,
    id: Option<DocumentId>,
) -> Result<Response> {
    let json = request_body::single(&request.body.0).map_err(|_| Problem::invalid("Bad JSON."))?;
    let schema = &request.index.live.schema;
    let write = in_format(Submitted::new(operation, id, json), query.format(schema)?, true);
    let mut accepted = request.accept(operation, vec![write]).await?;
    let receipt = accepted.receipts.first().ok_or(Problem::internal("the write has no receipt"))?;
    if let Some(refusal) = errors::of_receipt(receipt, schema) {
        return Err(refusal);
    }
    let document = match accepted.returned.remove(&0) {
        Some(document) => document,
        None => current_document(request, receipt.document.as_ref()).await?,
    };
    Ok((accepted.quota_warning, as_json(document)).into_response())
}

/// What is answered for a write that has stored nothing itself: a stale one, or a retry.
pub(super) async fn current_document(
    request: &WriteRequest,
    id: Option<&DocumentId>,
) -> Result<String> {
    let stored = match id {
        Some(id) => find(&request.cx, request.index.id, id).await?,
        None => None,
    };
    Ok(stored.unwrap_or_else(|| json!({"id": id}).to_string()))
}

pub(super) async fn get(
    cx: Context,
    index: PathIndex,
    path: PathId<String>,
    choice: Query<FieldChoice>,
) -> Result<Response> {
    let id = path.id.parse().map_err(|_| errors::no_such_document(&path.id))?;
    let document = find(&cx, index.id, &id).await?.ok_or(errors::no_such_document(&path.id))?;
    Ok(as_json(choice.projection()?.apply(document)))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct DeleteQuery {
    #[serde(default)]
    ignore_not_found: bool,
}

pub(super) async fn delete(
    path: PathId<String>,
    query: Query<DeleteQuery>,
    request: WriteRequest,
) -> Result<Response> {
    let only_id = || as_json(json!({"id": path.id}).to_string());
    if let Some(id) = unambiguous(&request, &path.id).await? {
        let mut write = Submitted::new(Operation::Delete, Some(id), "{}");
        write.returns_document = true;
        let mut accepted = request.accept(Operation::Delete, vec![write]).await?;
        if accepted.receipts.iter().any(|receipt| receipt.result == Some(WriteResult::Deleted)) {
            return Ok(accepted.returned.remove(&0).map_or_else(only_id, as_json));
        }
    }
    if query.ignore_not_found { Ok(only_id()) } else { Err(errors::no_such_document(&path.id)) }
}

/// The id in a path, or `None` if no document can have it.
async fn unambiguous(request: &WriteRequest, id: &str) -> Result<Option<DocumentId>> {
    let advice = "name this document in an import, or in `filter_by=id:=…`";
    request.refuse_ambiguous_id(id, "", advice).await.map(|()| id.parse().ok())
}

async fn find(cx: &Context, index: IndexId, id: &DocumentId) -> Result<Option<String>> {
    Ok(match cx.store.ingest.document(index, id).await? {
        Lookup::Found(state) => Some(state.document.get().to_owned()),
        Lookup::Absent { .. } => None,
    })
}

fn as_json(text: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], text).into_response()
}
