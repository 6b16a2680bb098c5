//! Penstock's rules, with no I/O: what a document, a schema and a write are, what a request does
//! to the stored state, and what the worker does next.

pub mod allowance;
pub mod cluster;
pub mod collection;
pub mod connector;
pub mod document;
pub mod embed;
pub mod filter;
pub mod fold;
pub mod format;
pub mod hidden;
pub mod history;
mod increment;
pub mod json;
pub mod key;
pub mod layout;
pub mod locale;
pub mod name;
pub mod plan;
pub mod plural;
pub mod queue;
pub mod request_body;
pub mod retry;
pub mod rights;
pub mod rule;
pub mod run;
pub mod schema;
pub mod selector;
pub mod write;

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// Makes a property test run the same cases every time, and leave no file behind.
    pub fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
    }
}
