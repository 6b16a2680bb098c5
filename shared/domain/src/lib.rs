//! Penstock's rules, with no I/O: what a document, a schema and a write are, and what a
//! request does to the stored state.

pub mod allowance;
pub mod batch;
pub mod document;
pub mod embed;
pub mod filter;
pub mod json;
pub mod key;
pub mod layout;
pub mod plan;
pub mod plural;
pub mod retry;
pub mod schema;
mod validate;
pub mod write;

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// Makes a property test run the same cases every time, and leave no file behind.
    pub fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
    }
}
