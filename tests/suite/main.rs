//! Every test, in one binary, against real PostgreSQL and Typesense.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cli;
mod harness;
mod hosting;
mod upkeep;
mod write_path;
