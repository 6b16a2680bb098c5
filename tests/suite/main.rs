//! Every test but those in `tests/outside`, in one binary, against real PostgreSQL and Typesense.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod chaos;
mod cli;
mod clusters;
mod embeddings;
mod guarantees;
mod harness;
mod history;
mod hosting;
mod integrations;
mod load;
mod relevance;
mod searches;
mod surface;
mod swiftype;
mod tenancy;
mod typesense;
mod upgrade;
mod upkeep;
mod webhooks;
mod write_path;
