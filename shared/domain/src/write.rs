//! One write to one document, read from the caller's JSON.

use std::borrow::Cow;

use penstock_wire::{DocumentId, FailureCode, WriteError, limits};
use serde::Deserialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{
    document::{self, Document, Patch, ValidDocument},
    format::Format,
    increment::OPERATIONS,
    json::{self, Entry},
    schema::Schema,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Operation {
    Upsert,
    /// An upsert that fails if the document exists. Its failures cannot be replayed.
    Create,
    Patch,
    /// A patch that starts from an empty document if none is stored.
    PatchOrCreate,
    Delete,
    /// Sends the stored state to Typesense again, to replay a write that failed there.
    Resend,
}

#[derive(Debug)]
pub(crate) enum Change<'a> {
    Put(ValidDocument),
    Merge(Patch<'a>),
    Delete,
    Resend,
}

/// A write as the caller sent it, which is also what a failure keeps for its replay.
#[derive(Debug, Clone)]
pub struct Submitted<'a> {
    pub operation: Operation,
    /// The id from a route's path. The JSON may then leave its own out.
    pub id: Option<DocumentId>,
    /// Well-formed JSON of any shape.
    pub json: Cow<'a, str>,
    pub format: Format,
    /// Whether the caller wants the document that it stores or deletes, as Typesense's answers have.
    pub returns_document: bool,
    /// The entries of `json`, if they were found while the request's body was split.
    pub(crate) entries: Option<Vec<Entry<'a>>>,
}

impl<'a> Submitted<'a> {
    pub fn new(
        operation: Operation,
        id: Option<DocumentId>,
        json: impl Into<Cow<'a, str>>,
    ) -> Self {
        let (json, format) = (json.into(), Format::Native);
        Self { operation, id, json, format, returns_document: false, entries: None }
    }

    /// Gives it a new id if it is a document that has none. Such ids sort in the order of their writes.
    pub fn generate_missing_id(&mut self) {
        let lacks_id = |entries: &[Entry]| json::value_of(entries, "id").is_none();
        let lacks_id = match &self.entries {
            Some(entries) => lacks_id(entries),
            None if self.json.len() > limits::DOCUMENT_BYTES => false,
            None => json::entries(&self.json).is_ok_and(|entries| lacks_id(&entries)),
        };
        if lacks_id && self.id.is_none() {
            self.id = Some(DocumentId::trusted(Uuid::now_v7().simple().to_string()));
        }
    }
}

/// A parsed and validated write, or the errors that make it invalid.
#[derive(Debug)]
pub struct Write<'a> {
    pub(crate) operation: Operation,
    /// `None` only if the write is invalid because it has no usable id, or an erasure has barred it.
    pub(crate) id: Option<DocumentId>,
    pub(crate) version: Option<i64>,
    pub(crate) change: Result<Change<'a>, Vec<WriteError>>,
    pub(crate) format: Format,
    pub(crate) returns_document: bool,
    /// It is from before its document's erasure, and so is stale whatever is stored.
    pub(crate) predates_erasure: bool,
}

/// What is known of the erasure of a document.
#[derive(Debug, Clone, Copy)]
pub enum Erasure {
    UnderWay,
    Complete {
        /// A write with a source version up to this one is from before it.
        version: i64,
        /// A later write has created the document anew.
        is_stored_again: bool,
    },
}

/// A valid write that says what its document is to be, whatever is stored: an upsert or a delete.
#[derive(Debug, Clone, Copy)]
pub struct Replacement<'a> {
    pub id: &'a DocumentId,
    pub version: Option<i64>,
    /// `None` for a delete.
    pub content: Option<&'a Document>,
    pub returns_document: bool,
}

impl<'a> Write<'a> {
    pub fn read(submitted: &'a Submitted, schema: &Schema) -> Self {
        let mut write = Self::with_change(submitted, Ok(Change::Delete));
        write.change = write.read_change(submitted, schema);
        write
    }

    pub fn refused(submitted: &Submitted, error: WriteError) -> Self {
        Self::with_change(submitted, Err(vec![error]))
    }

    fn with_change(submitted: &Submitted, change: Result<Change<'a>, Vec<WriteError>>) -> Self {
        let Submitted { operation, format, returns_document, .. } = *submitted;
        Self {
            operation,
            id: submitted.id.clone(),
            version: None,
            change,
            format,
            returns_document,
            predates_erasure: false,
        }
    }

    /// A delete that Penstock makes itself. It has no source version.
    pub fn delete(id: &DocumentId) -> Self {
        let submitted = Submitted::new(Operation::Delete, Some(id.clone()), "");
        Self::with_change(&submitted, Ok(Change::Delete))
    }

    /// A write that puts an earlier state back: a stored `body`, or else none. It has no source version,
    /// so it is never stale, and leaves the stored one to judge later writes.
    pub fn revert(id: &DocumentId, body: Option<&str>, schema: &Schema) -> Self {
        let Some(body) = body else { return Self::delete(id) };
        let put = || {
            let mut entries =
                json::entries(body).map_err(|error| vec![json::invalid_escape(error)])?;
            entries.retain(|(key, _)| key != "id");
            Document::validated(id, &entries, schema).map(Change::Put)
        };
        Self { operation: Operation::Upsert, change: put(), ..Self::delete(id) }
    }

    /// A write that changes nothing, and sends the document's stored state to Typesense again.
    pub fn resend(id: &DocumentId) -> Self {
        Self { operation: Operation::Resend, change: Ok(Change::Resend), ..Self::delete(id) }
    }

    pub fn id(&self) -> Option<&DocumentId> {
        self.id.as_ref()
    }

    /// Turns it into a write that does nothing, if an erasure stands in its way. It then gives up its id,
    /// which this returns, unless a document has that id again.
    pub fn bar(&mut self, erasure: Erasure) -> Option<DocumentId> {
        match erasure {
            Erasure::UnderWay => {
                let message =
                    "the document is being erased: write it again once that job has ended";
                self.change = Err(vec![WriteError::new(FailureCode::Erased, message)]);
                self.id.take()
            }
            Erasure::Complete { version, is_stored_again } => {
                self.version.filter(|own| *own <= version)?;
                (self.change, self.predates_erasure) = (Ok(Change::Resend), true);
                self.id.take_if(|_| !is_stored_again)
            }
        }
    }

    /// `None` for any other write, and for one that changes the schema or returns what it deletes.
    pub fn replacement(&self) -> Option<Replacement<'_>> {
        let content = match (self.operation, &self.change) {
            (Operation::Upsert, Ok(Change::Put(valid))) if !valid.changes_schema => {
                Some(&valid.document)
            }
            (Operation::Delete, Ok(Change::Delete)) if !self.returns_document => None,
            _ => return None,
        };
        let Self { version, returns_document, .. } = *self;
        Some(Replacement { id: self.id.as_ref()?, version, content, returns_document })
    }

    /// Whether planning this write needs the stored body.
    pub fn needs_body(&self) -> bool {
        match self.change {
            Ok(Change::Merge(_)) => true,
            Ok(Change::Delete) => self.returns_document,
            _ => false,
        }
    }

    /// Parses the change. Also sets the id and version if readable, so a failure can name them.
    fn read_change(
        &mut self,
        submitted: &'a Submitted,
        schema: &Schema,
    ) -> Result<Change<'a>, Vec<WriteError>> {
        if self.operation == Operation::Resend {
            return Ok(Change::Resend);
        }
        let read = self.read_id_and_version(submitted, schema);
        let (id, entries) = read.map_err(|error| vec![error])?;
        let (json, format) = (&*submitted.json, self.format);
        let merge = |keeps_other_keys| match document::canonicalize(&id, &entries) {
            Ok(_) => Ok(Change::Merge(Patch { json, format, keeps_other_keys })),
            Err(error) => Err(vec![error]),
        };
        match self.operation {
            Operation::Upsert | Operation::Create => match format {
                Format::Native => Document::validated(&id, &entries, schema).map(Change::Put),
                Format::Typesense(_) if json::value_of(&entries, OPERATIONS).is_some() => {
                    merge(false)
                }
                Format::Typesense(dirty_values) => {
                    Document::coerced(&id, &entries, schema, dirty_values).map(Change::Put)
                }
            },
            Operation::Patch | Operation::PatchOrCreate => merge(true),
            // A connector may send the whole row that it deletes, so other keys are ignored.
            _ => match entries.iter().find(|(key, _)| resembles_version(key)) {
                Some((key, _)) if self.version.is_none() => {
                    let message =
                        "a delete's version goes in `_version`; rename this key or leave it out";
                    Err(vec![WriteError::new(FailureCode::InvalidKey, message).at(key)])
                }
                _ => Ok(Change::Delete),
            },
        }
    }

    fn read_id_and_version(
        &mut self,
        submitted: &'a Submitted,
        schema: &Schema,
    ) -> Result<(DocumentId, Vec<Entry<'a>>), WriteError> {
        let text = &*submitted.json;
        if !text.starts_with('{') {
            return match self.operation {
                Operation::Delete => Ok((self.take_id(Some(text))?, Vec::new())),
                _ => Err(WriteError::new(FailureCode::InvalidDocument, "expected a JSON object")),
            };
        }
        if text.len() > limits::DOCUMENT_BYTES {
            // Only the id is parsed: listing 32 MiB of tiny keys would take far more memory.
            let only = serde_json::from_str::<OnlyId>(text).ok();
            self.take_id(only.map(|only| only.id.get()))?;
            return Err(document::too_large(text.len()));
        }
        let entries = submitted.entries.clone().map_or_else(|| json::entries(text), Ok);
        let mut entries = entries.map_err(json::invalid_escape)?;
        let value = |name| json::value_of(&entries, name);
        let id = self.take_id(value("id"))?;
        json::refuse_repeated_keys(&entries)?;
        let is_native = self.format == Format::Native;
        for key in is_native.then_some("_version").into_iter().chain(schema.version_field()) {
            // Typesense's clients may send a number as text, for the server to convert.
            let sent = value(key).map(|sent| if is_native { sent } else { sent.trim_matches('"') });
            self.version = self.version.or(read_version(key, sent)?);
        }
        // Penstock's own `_version` is no part of the document, unless it is the version field too.
        let drops_version = is_native && schema.version_field() != Some("_version");
        entries.retain(|(key, _)| key != "id" && !(key == "_version" && drops_version));
        Ok((id, entries))
    }

    fn take_id(&mut self, value: Option<&str>) -> Result<DocumentId, WriteError> {
        let invalid = |message: &str| WriteError::new(FailureCode::InvalidId, message).at("id");
        let Some(value) = value else {
            return self.id.clone().ok_or_else(|| invalid("the document has no id"));
        };
        let text = match json::is_integer(value) {
            true if self.format == Format::Native => value.to_owned(),
            _ if self.format != Format::Native && !value.starts_with('"') => {
                return Err(invalid("the id must be a string"));
            }
            _ => serde_json::from_str(value)
                .map_err(|_| invalid("the id must be a string of valid Unicode or an integer"))?,
        };
        let id: DocumentId = text.parse().map_err(|error| invalid(&format!("{error}")))?;
        match *self.id.get_or_insert_with(|| id.clone()) == id {
            true => Ok(id),
            false => Err(invalid("the id in the body differs from the id in the path")),
        }
    }
}

#[derive(Deserialize)]
struct OnlyId<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
}

/// Whether a key was probably meant as `_version`, without which a delete is unconditional.
fn resembles_version(key: &str) -> bool {
    key.trim_matches('_').eq_ignore_ascii_case("version")
}

fn read_version(key: &str, value: Option<&str>) -> Result<Option<i64>, WriteError> {
    value.filter(|value| *value != "null").map(str::parse).transpose().map_err(|_| {
        WriteError::new(FailureCode::InvalidVersion, "expected a 64-bit integer").at(key)
    })
}
