//! Every test, in one binary, against real PostgreSQL and Typesense.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cli;
mod hosting;
