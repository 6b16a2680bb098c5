//! Named SQL statements, with typed parameters and a typed result.

use std::marker::PhantomData;

use tokio_postgres::types::{ToSql, Type};

use super::encode::{Bind, Encoded};
use crate::error::{Error, Result};

/// Declares statements. Each becomes a function that returns a [`Statement`], ready to be run.
///
/// In the SQL, `{name}` stands for the parameter of that name. It becomes a placeholder such as
/// `$1`, and the value travels apart from the text. `{NAME}` in capitals inserts a constant
/// fragment of SQL. The result is `Vec<T>`, `Option<T>` or `One<T>` by how many rows can come
/// back, and is left out if the rows do not matter.
///
/// A test prepares every statement that is declared this way, and checks its result's columns.
macro_rules! statements {
    ($(
        $(#[$doc:meta])*
        $visibility:vis fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $rows:ty)?
            = $sql:literal;
    )*) => {$(
        $(#[$doc])*
        $visibility fn $name($($parameter: $type),*) -> $crate::db::Statement<$($rows)?> {
            use $crate::db::statement::Sql;
            static SQL: std::sync::LazyLock<Sql> = std::sync::LazyLock::new(|| {
                #[allow(unused_mut, reason = "some statements have no parameters")]
                let mut types = Vec::new();
                $(let $parameter =
                    <$type as $crate::db::Bind>::placeholder(stringify!($parameter), &mut types);)*
                Sql { text: format!($sql), types }
            });
            #[cfg(test)]
            inventory::submit!($crate::db::tests::Declared::new(
                concat!(module_path!(), "::", stringify!($name)),
                &SQL,
                None::<&$crate::db::Statement<$($rows)?>>,
            ));
            $crate::db::Statement::new(&SQL, &[$(&$parameter),*])
        }
    )*};
}
pub(crate) use statements;

/// A statement's text and the types of its parameters. Stating the types lets it run unnamed and
/// in one round trip, so nothing is kept in the session.
pub(crate) struct Sql {
    pub text: String,
    pub types: Vec<Type>,
}

/// A statement with the values of its parameters. Running it gives the result that `R` describes.
#[must_use = "a statement does nothing until it is run"]
pub(crate) struct Statement<R = ()> {
    pub(super) query: Query,
    result: PhantomData<fn() -> R>,
}

/// What is sent for a statement, whatever its result.
pub(crate) struct Query {
    pub(super) sql: &'static Sql,
    /// A value that cannot be encoded fails the statement when it is run.
    values: Result<Vec<Encoded>, String>,
}

impl<R> Statement<R> {
    pub fn new(sql: &'static Sql, parameters: &[&dyn Bind]) -> Self {
        let mut values = Vec::new();
        let encoded = parameters.iter().try_for_each(|parameter| parameter.encode(&mut values));
        let values = encoded.map(|()| values).map_err(|error| error.to_string());
        Self { query: Query { sql, values }, result: PhantomData }
    }
}

impl Query {
    /// The parameters in the form that the driver takes. The error is one that closes the
    /// connection, since the statements before this one may have begun a transaction.
    pub(super) fn parameters(&self) -> Result<Vec<(&(dyn ToSql + Sync), Type)>> {
        let values = self.values.as_ref().map_err(|reason| Error::Unavailable(reason.clone()))?;
        Ok(values.iter().map(|value| value as _).zip(self.sql.types.iter().cloned()).collect())
    }
}
