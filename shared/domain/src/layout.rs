//! The layout of a collection: which fields of Penstock's own its records have in Typesense.

/// A collection keeps the layout that it was made with. A reindex moves its index to the latest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A digest of each short string, which serves tokens. Other filters use Typesense's equality.
    ExactDigests,
    /// Also digests that ignore case and accents but keep symbols, which serve `:=` and `:!=`.
    FoldedDigests,
}

impl Layout {
    pub const LATEST: Self = Self::FoldedDigests;

    /// As `collections.layout` stores it.
    pub fn number(self) -> i16 {
        match self {
            Self::ExactDigests => 1,
            Self::FoldedDigests => 2,
        }
    }

    pub fn from_number(number: i16) -> Option<Self> {
        [Self::ExactDigests, Self::FoldedDigests].into_iter().find(|one| one.number() == number)
    }
}
