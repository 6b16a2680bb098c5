//! Reads JSON, JSON Lines and CSV files as documents, by the rules in docs/import.md.
//!
//! [`Documents::read`] goes through a whole file to check it and to infer its fields, and
//! [`Documents::each`] goes through it again to give the documents. [`Preview`] and [`Widening`]
//! compare those with what an index holds. Nothing here keeps a file in memory or calls a server.
//!
//! Errors and notes are written for the user of `penstock import`, and name its options.

mod compare;
mod documents;
mod fields;
mod ids;
mod options;
mod read;
mod values;

pub use compare::{
    losses::LostFields,
    preview::{Comparison, Prediction, Preview},
    widen::Widening,
};
pub use documents::{Document, Documents, FailedRecord};
pub use ids::repeats::{RepeatedId, RepeatedIds};
pub use options::{Decimal, DeclaredFields, Format, Options, Repeats, WriteMode};
pub use read::input::Progress;
