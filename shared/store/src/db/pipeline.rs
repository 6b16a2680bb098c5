//! Several statements that share one round trip.

use tokio_postgres::Row;

use super::{
    decode::{Rows, required},
    statement::{Query, Statement},
};
use crate::error::Result;

/// Statements to send together, in order: one statement, or a tuple, `Vec` or `Option` of
/// pipelines. The results come back in the same shape, each with its statement's own type.
pub(crate) trait Pipeline: Send + Sync {
    type Output;

    /// Appends its statements.
    fn list<'a>(&'a self, queries: &mut Vec<&'a Query>);

    /// Takes one reply for each of them.
    fn decode(&self, replies: &mut impl Iterator<Item = Vec<Row>>) -> Result<Self::Output>;
}

impl<R: Rows> Pipeline for Statement<R> {
    type Output = R::Output;

    fn list<'a>(&'a self, queries: &mut Vec<&'a Query>) {
        queries.push(&self.query);
    }

    fn decode(&self, replies: &mut impl Iterator<Item = Vec<Row>>) -> Result<Self::Output> {
        R::collect(replies.next().into_iter().flatten().map(|row| required(&row, "")))
    }
}

impl<P: Pipeline> Pipeline for Option<P> {
    type Output = Option<P::Output>;

    fn list<'a>(&'a self, queries: &mut Vec<&'a Query>) {
        self.iter().for_each(|pipeline| pipeline.list(queries));
    }

    fn decode(&self, replies: &mut impl Iterator<Item = Vec<Row>>) -> Result<Self::Output> {
        self.as_ref().map(|pipeline| pipeline.decode(replies)).transpose()
    }
}

/// Only statements that have no result can be listed in a `Vec`.
impl Pipeline for Vec<Statement> {
    type Output = ();

    fn list<'a>(&'a self, queries: &mut Vec<&'a Query>) {
        queries.extend(self.iter().map(|statement| &statement.query));
    }

    fn decode(&self, replies: &mut impl Iterator<Item = Vec<Row>>) -> Result<()> {
        replies.take(self.len()).for_each(drop);
        Ok(())
    }
}

macro_rules! tuples {
    ($(($($part:ident $place:tt),*))*) => {$(
        impl<$($part: Pipeline),*> Pipeline for ($($part,)*) {
            type Output = ($($part::Output,)*);

            fn list<'a>(&'a self, queries: &mut Vec<&'a Query>) {
                $(self.$place.list(queries);)*
            }

            fn decode(&self, replies: &mut impl Iterator<Item = Vec<Row>>) -> Result<Self::Output> {
                Ok(($(self.$place.decode(replies)?,)*))
            }
        }
    )*};
}

tuples!((A 0, B 1)(A 0, B 1, C 2)(A 0, B 1, C 2, D 3));
