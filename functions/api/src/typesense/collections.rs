//! Creating, showing, altering and dropping collections.

use penstock_domain::{
    name::IndexName,
    rule::RuleKind,
    schema::{alteration::Alteration, check_summary},
};
use penstock_wire::{CollectionSummary, Field, IndexOptions, Kind, Refusal};
use serde_json::Map;

use super::{errors, range::Range, rule_sets::SetNames, summary};
use crate::{auth::permission::check_name, prelude::*};

#[derive(Deserialize)]
struct NewCollection {
    name: Option<String>,
    fields: Option<Vec<Value>>,
    voice_query_model: Option<serde::de::IgnoredAny>,
    #[serde(flatten)]
    options: IndexOptions,
    #[serde(flatten)]
    sets: SetNames,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CloneQuery {
    /// The collection whose schema and rules the new one gets.
    src_name: Option<String>,
    #[serde(default)]
    copy_documents: bool,
}

pub(super) async fn create(
    cx: Context,
    Query(clone): Query<CloneQuery>,
    key: IdempotencyKey,
    body: Payload,
) -> Result<Created<Value>> {
    let NewCollection { name, fields, voice_query_model, options, sets } = errors::parse(&body)?;
    let name = name.ok_or(Problem::invalid("Parameter `name` is required."))?;
    let name: IndexName = name.parse().map_err(Problem::invalid)?;
    check_name(&cx.caller, name.as_str())?;
    check_summary(&CollectionSummary { voice_query_model, ..CollectionSummary::default() })
        .map_err(Problem::invalid)?;
    if clone.copy_documents {
        return Err(Problem::invalid("copy_documents: export and import the documents instead"));
    }
    let catalog = &cx.store.catalog;
    let source = match &clone.src_name {
        Some(source) => Some(catalog.summary(cx.find_index(source).await?.id).await?),
        None => None,
    };
    let (fields, options, sets) = match &source {
        Some(source) => {
            let schema = &source.index.live.schema;
            (schema.fields().to_vec(), schema.options().clone(), SetNames::of(source))
        }
        None => (read_fields(fields, &options)?, with_typesenses_defaults(options), sets),
    };
    sets.check_exist(&cx).await?;

    let key = key.for_request(None, &body.0)?;
    let id = match ingest::indexes::create_named(&cx, &name, fields, options, None, key).await {
        Err(problem) if problem.refusal == Refusal::IndexExists => {
            let detail = format!("A collection with name `{}` already exists.", name.as_str());
            return Err(Problem::new(problem.refusal, detail));
        }
        created => created?,
    };
    let mut created = catalog.summary(id).await?;
    if let Some(source) = source {
        let copy = catalog.copy_rules(source.index.id, &created.index);
        ingest::indexes::change_settings(&cx, id, copy).await?;
    }
    if RuleKind::ALL.iter().any(|kind| sets.of_kind(*kind).is_some_and(|it| !it.is_empty())) {
        sets.attach_to(&cx, &created.index).await?;
        created = catalog.summary(id).await?;
    }
    Ok(Created::new((), summary::collection(&created)))
}

fn read_fields(definitions: Option<Vec<Value>>, options: &IndexOptions) -> Result<Vec<Field>> {
    let definitions = definitions.filter(|definitions| !definitions.is_empty());
    let definitions = definitions.ok_or(Problem::invalid("Parameter `fields` is required."))?;
    let fields = definitions.into_iter().map(summary::read_field).collect::<Result<Vec<_>>>()?;
    check_nesting(&fields, options.enable_nested_fields == Some(true)).map(|()| fields)
}

fn check_nesting(fields: &[Field], is_enabled: bool) -> Result<()> {
    match !is_enabled && fields.iter().any(|field| field.field_type.kind == Kind::Object) {
        true => Err(Problem::invalid("The type `object` needs `enable_nested_fields`.")),
        false => Ok(()),
    }
}

/// An index that is made on `/v1` has other defaults, with which the same search finds other hits.
fn with_typesenses_defaults(mut options: IndexOptions) -> IndexOptions {
    options.enable_nested_fields.get_or_insert(false);
    options.token_separators.get_or_insert_default();
    options
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct KeysToLeaveOut {
    #[serde(default)]
    exclude_fields: String,
}

pub(super) async fn list(
    cx: Context,
    range: Query<Range>,
    query: Query<KeysToLeaveOut>,
) -> Result<Json<Vec<Value>>> {
    let summaries = cx.store.catalog.summaries(&cx.caller).await?;
    let in_range = summaries.iter().skip(range.offset()).take(range.limit());
    let mut shown = Vec::from_iter(in_range.map(summary::collection));
    for collection in shown.iter_mut().filter_map(Value::as_object_mut) {
        collection.retain(|key, _| query.exclude_fields.split(',').all(|it| it.trim() != key));
    }
    Ok(Json(shown))
}

pub(super) async fn get(cx: Context, index: PathIndex) -> Result<Json<Value>> {
    Ok(Json(summary::collection(&cx.store.catalog.summary(index.id).await?)))
}

pub(super) async fn delete(request: WriteRequest) -> Result<Json<Value>> {
    let summary = request.cx.store.catalog.summary(request.index.id).await?;
    ingest::indexes::delete(&request).await?;
    Ok(Json(summary::collection(&summary)))
}

#[derive(Deserialize)]
struct Changes {
    #[serde(default)]
    fields: Vec<Value>,
    metadata: Option<Map<String, Value>>,
    version_field: Option<String>,
    #[serde(flatten)]
    sets: SetNames,
    #[serde(flatten)]
    others: Map<String, Value>,
}

pub(super) async fn alter(mut request: WriteRequest) -> Result<Json<Value>> {
    let mut answer: Map<String, Value> = errors::parse(&request.body)?;
    if answer.is_empty() {
        return Err(Problem::invalid("Alter payload is empty."));
    }
    let Changes { fields, metadata, version_field, sets, others } = request.body.parse()?;
    if let Some(key) = others.keys().next() {
        return Err(Problem::invalid(format!("`{key}` can only be changed by a reindex.")));
    }
    let options = IndexOptions { metadata, version_field, ..IndexOptions::default() };
    let (mut alteration, mut shown) = (Alteration { options, ..Alteration::default() }, Vec::new());
    for definition in fields {
        match (definition.get("drop"), definition["name"].as_str()) {
            (None, _) => {
                let field = summary::read_field(definition)?;
                shown.push(summary::field(&field));
                alteration.added.push(field);
            }
            (Some(Value::Bool(true)), Some(name)) => {
                alteration.dropped.push(name.to_owned());
                shown.push(definition);
            }
            _ => {
                return Err(Problem::invalid("To drop a field, give its `name` and `drop: true`."));
            }
        }
    }
    let nesting = request.index.live.schema.options().enable_nested_fields;
    check_nesting(&alteration.added, nesting != Some(false))?;
    sets.check_exist(&request.cx).await?;

    if !shown.is_empty() || alteration.options != IndexOptions::default() {
        ingest::indexes::alter(&mut request, &alteration).await?;
    }
    sets.attach_to(&request.cx, &request.index).await?;
    answer.entry("fields").and_modify(|fields| *fields = shown.into());
    Ok(Json(answer.into()))
}
