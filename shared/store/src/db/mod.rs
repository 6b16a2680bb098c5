//! How the store talks to PostgreSQL: connections, typed statements, transactions and migrations.

mod connect;
mod connection;
mod database;
mod decode;
mod encode;
mod migrate;
mod pipeline;
mod schema_version;
mod sharing;
pub(crate) mod statement;
#[cfg(test)]
pub(crate) mod tests;
mod url;

pub(crate) use database::{Database, Transaction};
pub(crate) use decode::{Decode, One, decode_fields, required, result_row};
pub(crate) use encode::{Bind, Encoded, Parameter, encode_value, input_row};
pub(crate) use migrate::migrate;
pub(crate) use pipeline::Pipeline;
pub(crate) use sharing::SharedCalls;
pub(crate) use statement::{Statement, statements};
