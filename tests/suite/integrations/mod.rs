//! Typesense's integrations, pointed at Penstock.
//!
//! The official Python client is run here, and two integrations' own test suites in `tests/outside`.
//! The others need PHP, Ruby, Elixir or a hosted service, so their calls are replayed: in the order and
//! the spelling that their source has, and with checks of the answers that they depend on.

mod airbyte;
mod client;
mod django;
mod docsearch;
mod firestore;
mod python_client;
mod rails;
mod scout;
mod sequin;
mod wordpress;
