//! Turns the rows of a result into Rust values. Columns are found by name.

use std::marker::PhantomData;

use chrono::{DateTime, NaiveDate, Utc};
use penstock_domain::{
    cluster::{Address, MoveState},
    collection::Health,
    format::DirtyValues,
    layout::Layout,
    queue::{Lane, RepairReason},
    rights::Rights,
    rule::{Rule, RuleKind},
    run::RunState,
    schema::Schema,
    write::Operation,
};
use penstock_wire::{
    ClusterId, CollectionId, Connector, DeliveryId, DocumentId, EngineId, EventType, ImportId,
    IndexId, JobId, KeyId, MoveId, OrganizationId, Scope, Slug, SyncId, WebhookId, WriteError,
};
use serde_json::value::RawValue;
use tokio_postgres::Row;
use uuid::Uuid;

#[cfg(test)]
use super::tests::Expected;
use crate::error::{Error, Result};

/// A value that can be read from a row: one column's value, or a struct of such values.
pub(crate) trait Decode: Sized {
    /// Reads the value, or `None` if it is null. A single value comes from the column called
    /// `column`, or from the first if that is empty. A struct uses its own fields' names, so
    /// structs nest, and it is null if its first field is.
    fn decode(row: &Row, column: &str) -> Result<Option<Self>>;

    /// The columns that `decode` reads.
    #[cfg(test)]
    fn expected(column: &'static str) -> Vec<Expected>;
}

/// Reads a value that may not be null.
pub(crate) fn required<T: Decode>(row: &Row, column: &str) -> Result<T> {
    T::decode(row, column)?.ok_or_else(|| Error::Corrupt(format!("the column {column} is null")))
}

/// Implements [`Decode`] for a struct of another crate. `field: column` renames a column.
macro_rules! decode_fields {
    ($name:ty { $first:ident $(: $first_column:ident)? $(, $field:ident $(: $column:ident)?)* $(,)? }) => {
        impl $crate::db::Decode for $name {
            fn decode(row: &tokio_postgres::Row, _: &str) -> $crate::error::Result<Option<Self>> {
                let column = [$(stringify!($first_column),)? stringify!($first)][0];
                let Some($first) = $crate::db::Decode::decode(row, column)? else { return Ok(None) };
                $(let $field = $crate::db::required(row, [$(stringify!($column),)? stringify!($field)][0])?;)*
                Ok(Some(Self { $first, $($field),* }))
            }

            #[cfg(test)]
            fn expected(_: &'static str) -> Vec<$crate::db::tests::Expected> {
                use $crate::db::tests::expected_by_field as of;
                [
                    of(|it: &Self| &it.$first, [$(stringify!($first_column),)? stringify!($first)][0]),
                    $(of(|it: &Self| &it.$field, [$(stringify!($column),)? stringify!($field)][0])),*
                ].concat()
            }
        }
    };
}
pub(crate) use decode_fields;

/// Declares a struct that is read from the columns that have its fields' names.
macro_rules! result_row {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty),* $(,)?
    }) => {
        $(#[$meta])*
        $visibility struct $name { $($(#[$field_meta])* $field_visibility $field: $type),* }
        $crate::db::decode_fields!($name { $($field),* });
    };
}
pub(crate) use result_row;

macro_rules! columns {
    ($($($type:ty),* => |$value:ident: $sql:ty| $convert:expr;)*) => {$($(
        impl Decode for $type {
            fn decode(row: &Row, column: &str) -> Result<Option<Self>> {
                let found = if column.is_empty() { row.try_get(0) } else { row.try_get(column) };
                let found: Option<$sql> = found.map_err(Error::corrupt)?;
                let Some($value) = found else { return Ok(None) };
                Ok(Some($convert))
            }

            #[cfg(test)]
            fn expected(column: &'static str) -> Vec<Expected> {
                vec![Expected { column, accepts: <$sql as tokio_postgres::types::FromSql>::accepts }]
            }
        }
    )*)*};
}

columns! {
    bool, i16, i32, i64, f64, String, Uuid, DateTime<Utc>, NaiveDate, Vec<u8>, Vec<i16>, Vec<i32>,
        Vec<String>
        => |value: Self| value;
    usize => |count: i64| count.try_into().map_err(Error::corrupt)?;
    [u8; 16], [u8; 32] => |bytes: &[u8]| bytes.try_into().map_err(Error::corrupt)?;
    OrganizationId, KeyId, IndexId, CollectionId, JobId, SyncId, EngineId, ClusterId, MoveId,
        ImportId, WebhookId, DeliveryId
        => |id: Uuid| Self(id);
    Vec<ClusterId> => |ids: Vec<Uuid>| ids.into_iter().map(ClusterId).collect();
    Vec<JobId> => |ids: Vec<Uuid>| ids.into_iter().map(JobId).collect();
    DocumentId, Slug => |text: String| Self::trusted(text);
    DirtyValues, Health, Lane, MoveState, Operation, RepairReason, RuleKind
        => |name: &str| name.parse().map_err(Error::corrupt)?;
    Vec<Scope> => |names: Vec<&str>| names.iter().filter_map(|name| name.parse().ok()).collect();
    EventType => |name: &str| Self::named(name);
    Vec<EventType> => |names: Vec<&str>| names.into_iter().map(EventType::named).collect();
    Box<RawValue> => |json: String| RawValue::from_string(json)?;
    Layout => |number: i16| Layout::from_number(number).ok_or(Error::corrupt("unknown layout"))?;
    Address, Schema, Rights, Rule, RunState, WriteError, Vec<WriteError>, Vec<Connector>
        => |json: &str| serde_json::from_str(json)?;
}

impl<T: Decode> Decode for Option<T> {
    fn decode(row: &Row, column: &str) -> Result<Option<Self>> {
        T::decode(row, column).map(Some)
    }

    #[cfg(test)]
    fn expected(column: &'static str) -> Vec<Expected> {
        T::expected(column)
    }
}

/// Reads no column, so `Option<()>` as a statement's result tells whether there was a row.
impl Decode for () {
    fn decode(_: &Row, _: &str) -> Result<Option<Self>> {
        Ok(Some(()))
    }

    #[cfg(test)]
    fn expected(_: &'static str) -> Vec<Expected> {
        Vec::new()
    }
}

/// The result of a whole statement: how many rows it has, and what each is read as.
pub(crate) trait Rows {
    type Row: Decode;
    type Output;

    fn collect(rows: impl Iterator<Item = Result<Self::Row>>) -> Result<Self::Output>;
}

/// The result of a statement that always returns exactly one row.
pub(crate) struct One<T>(PhantomData<T>);

impl<T: Decode> Rows for One<T> {
    type Row = T;
    type Output = T;

    fn collect(mut rows: impl Iterator<Item = Result<T>>) -> Result<T> {
        rows.next().ok_or_else(|| Error::corrupt("a statement returned no row"))?
    }
}

impl<T: Decode> Rows for Option<T> {
    type Row = T;
    type Output = Self;

    fn collect(mut rows: impl Iterator<Item = Result<T>>) -> Result<Self> {
        rows.next().transpose()
    }
}

impl<T: Decode> Rows for Vec<T> {
    type Row = T;
    type Output = Self;

    fn collect(rows: impl Iterator<Item = Result<T>>) -> Result<Self> {
        rows.collect()
    }
}

impl Rows for () {
    type Row = ();
    type Output = ();

    fn collect(_: impl Iterator<Item = Result<()>>) -> Result<()> {
        Ok(())
    }
}
