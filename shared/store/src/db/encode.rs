//! Turns Rust values into the parameters of a statement.

use std::{fmt::Debug, time::Duration};

use bytes::{BufMut, BytesMut};
use chrono::{DateTime, Utc};
use penstock_domain::{
    cluster::{Address, Role},
    collection::Health,
    format::DirtyValues,
    name::IndexName,
    queue::{Lane, RepairReason},
    rights::Rights,
    rule::{Rule, RuleKind},
    run::RunState,
    schema::Schema,
    write::Operation,
};
use penstock_wire::{
    ClusterId, CollectionId, DocumentId, EngineId, EventType, ImportId, IndexId, JobId, KeyId,
    MoveId, OrganizationId, ProcessId, Scope, Slug, SyncId, WebhookId, WriteError,
};
use serde::Serialize;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use uuid::Uuid;

use crate::tenancy::binding::Binding;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Anything that a statement can take: one [`Parameter`], or a list of [`input_row`]s.
pub(crate) trait Bind {
    /// Appends the SQL types that it is sent as, and returns the SQL that refers to it.
    fn placeholder(name: &str, types: &mut Vec<Type>) -> String
    where
        Self: Sized;

    /// Appends one value for each of those types.
    fn encode(&self, values: &mut Vec<Encoded>) -> Result<()>;
}

/// A value that is sent as one SQL value.
pub(crate) trait Parameter {
    const TYPE: Type;
    const ARRAY_TYPE: Type;
    /// SQL that follows the value, for one that the driver cannot send in its real type.
    const CONVERSION: &str = "";

    fn sql_value(&self) -> impl ToSql;
}

impl<T: Parameter> Bind for T {
    fn placeholder(_: &str, types: &mut Vec<Type>) -> String {
        types.push(T::TYPE);
        format!("(${}{})", types.len(), T::CONVERSION)
    }

    fn encode(&self, values: &mut Vec<Encoded>) -> Result<()> {
        encode_value(self, values)
    }
}

pub(crate) fn encode_value<T: Parameter>(value: &T, values: &mut Vec<Encoded>) -> Result<()> {
    let mut bytes = BytesMut::new();
    let is_null = value.sql_value().to_sql(&T::TYPE, &mut bytes)?;
    values.push(Encoded(matches!(is_null, IsNull::No).then_some(bytes)));
    Ok(())
}

/// Declares a struct whose `Vec` a statement can take as a table, with a column for each field.
///
/// `FROM {name}` reads that table under the parameter's name. It is sent as one array a column.
macro_rules! input_row {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident<$life:lifetime> {
        $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)?
    }) => {
        $(#[$doc])*
        $visibility struct $name<$life> { $($(#[$field_doc])* pub $field: $type),* }

        impl<$life> $crate::db::Bind for Vec<$name<$life>> {
            fn placeholder(name: &str, types: &mut Vec<tokio_postgres::types::Type>) -> String {
                let columns = [$(format!(
                    "unnest({}){} AS {}",
                    <Vec<$type> as $crate::db::Bind>::placeholder(name, types),
                    <$type as $crate::db::Parameter>::CONVERSION,
                    stringify!($field),
                )),*];
                format!("(SELECT {}) AS {name}", columns.join(", "))
            }

            fn encode(
                &self,
                values: &mut Vec<$crate::db::Encoded>,
            ) -> std::result::Result<(), Box<dyn std::error::Error + Send + Sync>> {
                $($crate::db::encode_value(&Vec::from_iter(self.iter().map(|row| &row.$field)), values)?;)*
                Ok(())
            }
        }
    };
}
pub(crate) use input_row;

macro_rules! parameters {
    ($($single:ident, $array:ident: $($type:ty),* => |$value:ident| $sql:expr;)*) => {$($(
        impl Parameter for $type {
            const TYPE: Type = Type::$single;
            const ARRAY_TYPE: Type = Type::$array;

            fn sql_value(&self) -> impl ToSql {
                let $value = self;
                $sql
            }
        }
    )*)*};
}

parameters! {
    BOOL, BOOL_ARRAY: bool => |value| value;
    INT2, INT2_ARRAY: i16 => |value| value;
    INT4, INT4_ARRAY: i32 => |value| value;
    INT8, INT8_ARRAY: i64 => |value| value;
    INT8, INT8_ARRAY: usize => |count| i64::try_from(*count).unwrap_or(i64::MAX);
    BYTEA, BYTEA_ARRAY: [u8] => |bytes| bytes;
    TIMESTAMPTZ, TIMESTAMPTZ_ARRAY: DateTime<Utc> => |time| time;
    UUID, UUID_ARRAY: Uuid => |id| id;
    UUID, UUID_ARRAY: OrganizationId, KeyId, IndexId, CollectionId, JobId, SyncId, EngineId,
        ClusterId, MoveId, ProcessId, ImportId, WebhookId => |id| id.0;
    UUID, UUID_ARRAY: Binding => |binding| binding.stored_id();
    TEXT, TEXT_ARRAY: str, String => |text| text;
    TEXT, TEXT_ARRAY: DocumentId, IndexName, Slug => |id| id.as_str();
    TEXT, TEXT_ARRAY: DirtyValues, Health, Lane, Operation, RepairReason, Role, RuleKind, Scope
        => |name| <&str>::from(*name);
    TEXT, TEXT_ARRAY: EventType => |event| event.to_string();
    TEXT, TEXT_ARRAY: Address, Schema, Rights, Rule, RunState, WriteError, [WriteError]
        => |value| JsonText(value);
}

impl Parameter for Duration {
    const TYPE: Type = Type::FLOAT8;
    const ARRAY_TYPE: Type = Type::FLOAT8_ARRAY;
    const CONVERSION: &str = " * interval '1 second'";

    fn sql_value(&self) -> impl ToSql {
        self.as_secs_f64()
    }
}

impl<T: Parameter + ?Sized> Parameter for &T {
    const TYPE: Type = T::TYPE;
    const ARRAY_TYPE: Type = T::ARRAY_TYPE;

    fn sql_value(&self) -> impl ToSql {
        T::sql_value(self)
    }
}

impl<T: Parameter> Parameter for Option<T> {
    const TYPE: Type = T::TYPE;
    const ARRAY_TYPE: Type = T::ARRAY_TYPE;
    const CONVERSION: &str = T::CONVERSION;

    fn sql_value(&self) -> impl ToSql {
        self.as_ref().map(T::sql_value)
    }
}

impl<T: Parameter> Parameter for Vec<T> {
    const TYPE: Type = T::ARRAY_TYPE;
    const ARRAY_TYPE: Type = T::ARRAY_TYPE;

    fn sql_value(&self) -> impl ToSql {
        Vec::from_iter(self.iter().map(T::sql_value))
    }
}

/// A value in PostgreSQL's binary format, or null. A statement owns these, so it borrows nothing.
#[derive(Debug)]
pub(crate) struct Encoded(Option<BytesMut>);

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull> {
        let Some(bytes) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// A value that is stored as JSON in a `text` column, since `jsonb` refuses `\u0000`.
#[derive(Debug)]
struct JsonText<T>(T);

impl<T: Serialize + Debug> ToSql for JsonText<T> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull> {
        serde_json::to_writer(out.writer(), &self.0)?;
        Ok(IsNull::No)
    }

    fn accepts(sql_type: &Type) -> bool {
        *sql_type == Type::TEXT
    }

    to_sql_checked!();
}
