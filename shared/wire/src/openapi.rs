//! JSON Schemas of the types whose form a derive cannot see.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{
    fields::FieldType,
    ids::{
        CollectionId, DeliveryId, DocumentId, ImportId, IndexId, JobId, KeyId, MoveId,
        OrganizationId, ReceiptId, Slug, SyncId, WebhookId,
    },
    limits,
};

/// A marker that gives a schema to the raw JSON of a document.
pub struct Document;

macro_rules! schemas {
    ($($name:ident => $schema:tt)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    IndexId => {"type": "string", "pattern": "^idx_[0-9a-f]{32}$"}
    JobId => {"type": "string", "pattern": "^job_[0-9a-f]{32}$"}
    KeyId => {"type": "string", "pattern": "^key_[0-9a-f]{32}$"}
    OrganizationId => {"type": "string", "pattern": "^org_[0-9a-f]{32}$"}
    CollectionId => {"type": "string", "pattern": "^col_[0-9a-f]{32}$"}
    MoveId => {"type": "string", "pattern": "^move_[0-9a-f]{32}$"}
    SyncId => {"type": "string", "pattern": "^sync_[0-9a-f]{32}$"}
    ImportId => {"type": "string", "pattern": "^imp_[0-9a-f]{32}$"}
    WebhookId => {"type": "string", "pattern": "^hook_[0-9a-f]{32}$"}
    DeliveryId => {"type": "string", "pattern": "^msg_[0-9a-f]{32}$"}
    ReceiptId => {"type": "string", "pattern": "^rcpt_[0-9a-f]{32}_[0-9]+$"}
    Slug => {"type": "string", "pattern": "^[a-z0-9][a-z0-9_-]{0,63}$"}
    DocumentId => {"type": "string", "minLength": 1, "maxLength": limits::ID_BYTES}
    FieldType => {"type": "string", "enum": Vec::from_iter(FieldType::known())}
    Document => {
        "description": "A stored document. Undeclared fields are kept, and are not indexed.",
        "type": "object",
        "properties": {"id": {"type": "string"}},
        "required": ["id"],
        "additionalProperties": true,
    }
}
