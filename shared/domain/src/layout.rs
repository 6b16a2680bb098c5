//! The layout of a collection: which fields of Penstock's own its records have in Typesense.

/// A collection keeps the layout that it was made with. A reindex moves its index to the latest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(i16)]
pub enum Layout {
    /// Has a digest of each short string, for tokens. Other filters use Typesense's own equality.
    ExactDigests = 1,
    /// Also has digests that ignore case and accents but keep symbols, for `:=` and `:!=`.
    FoldedDigests = 2,
}

impl Layout {
    pub const LATEST: Self = Self::FoldedDigests;

    /// The number that `collections.layout` stores.
    pub fn number(self) -> i16 {
        self as i16
    }

    pub fn from_number(number: i16) -> Option<Self> {
        Self::from_repr(number)
    }
}
