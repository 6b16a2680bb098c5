//! A statement with its parameters. Stating their types lets it run unnamed, in one round trip.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use penstock_wire::limits;
use tokio_postgres::types::{ToSql, Type};
use uuid::Uuid;

use crate::Result;

pub(crate) struct Statement<'a> {
    pub sql: Cow<'static, str>,
    values: Vec<(Box<dyn ToSql + Send + Sync + 'a>, Type)>,
    /// So large that it is sent and answered before the next one is encoded.
    pub full: bool,
}

/// Text built with `format!` joins constant fragments only. Values go through `bind`.
pub(crate) fn sql<'a>(sql: impl Into<Cow<'static, str>>) -> Statement<'a> {
    Statement { sql: sql.into(), values: Vec::new(), full: false }
}

/// One statement for each 4 MiB or so of rows. The driver copies a statement twice and keeps both
/// buffers, so one for a whole inflated request would double a function's memory.
pub(crate) fn sliced<'r, 'a, R>(
    rows: &'r [R],
    size: impl Fn(&R) -> usize,
    statement: impl Fn(&'r [R]) -> Result<Statement<'a>>,
) -> Result<Vec<Statement<'a>>> {
    let (mut statements, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (place, row) in rows.iter().enumerate() {
        bytes += size(row);
        let full = bytes > limits::REQUEST_BYTES;
        if full || place + 1 == rows.len() {
            statements.push(Statement { full, ..statement(&rows[start..=place])? });
            (start, bytes) = (place + 1, 0);
        }
    }
    Ok(statements)
}

impl<'a> Statement<'a> {
    pub fn bind<T: Parameter + 'a>(mut self, value: T) -> Self {
        self.values.push((Box::new(value), T::TYPE));
        self
    }

    /// Binds an array of one value from each row, for `unnest`.
    pub fn column<R, T>(self, rows: impl IntoIterator<Item = R>, value: impl FnMut(R) -> T) -> Self
    where
        T: Element + 'a,
    {
        self.bind(rows.into_iter().map(value).collect::<Vec<_>>())
    }

    pub fn parameters(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        self.values.iter().map(|(value, kind)| (&**value as _, kind.clone())).collect()
    }
}

pub(crate) trait Parameter: ToSql + Send + Sync {
    const TYPE: Type;
}

pub(crate) trait Element: Parameter {
    const ARRAY: Type;
}

macro_rules! parameters {
    ($($rust:ty => $single:ident, $array:ident;)*) => {$(
        impl Parameter for $rust {
            const TYPE: Type = Type::$single;
        }

        impl Element for $rust {
            const ARRAY: Type = Type::$array;
        }
    )*};
}

parameters! {
    bool => BOOL, BOOL_ARRAY;
    i16 => INT2, INT2_ARRAY;
    i32 => INT4, INT4_ARRAY;
    i64 => INT8, INT8_ARRAY;
    f64 => FLOAT8, FLOAT8_ARRAY;
    &str => TEXT, TEXT_ARRAY;
    String => TEXT, TEXT_ARRAY;
    &[u8] => BYTEA, BYTEA_ARRAY;
    Uuid => UUID, UUID_ARRAY;
    DateTime<Utc> => TIMESTAMPTZ, TIMESTAMPTZ_ARRAY;
}

impl<T: Parameter> Parameter for Option<T> {
    const TYPE: Type = T::TYPE;
}

impl<T: Element> Element for Option<T> {
    const ARRAY: Type = T::ARRAY;
}

impl<T: Element> Parameter for Vec<T> {
    const TYPE: Type = T::ARRAY;
}
