//! A key's binding: the part of its organization's data that it may use.

use penstock_wire::{EngineId, IndexId};
use uuid::Uuid;

/// Which of its organization's indexes a key or a token may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// The key may use all of them.
    Unrestricted,
    /// The key may use this one index.
    Index(IndexId),
    /// The key may use this engine's document types, and only on routes that look the engine up.
    Engine(EngineId),
}

impl Binding {
    /// Whether the key may open this index directly, by its slug or id.
    pub fn allows_index(self, index: IndexId) -> bool {
        self == Self::Unrestricted || self == Self::Index(index)
    }

    /// Returns the binding of a token that a key with this binding signed for `claimed`, or `None`
    /// if the key itself may not use that. A token names an engine by its UUID, as if an index's.
    pub fn for_token(self, claimed: IndexId) -> Option<Self> {
        match self {
            Self::Unrestricted => Some(Self::Index(claimed)),
            bound => (bound.stored_id() == Some(claimed.0)).then_some(bound),
        }
    }

    /// Returns the value of `api_keys.index_id`, which holds an engine's id for an engine's key.
    ///
    /// Queries filter with `$n IS NULL OR index_id = $n`, which for an engine matches no index.
    pub(crate) fn stored_id(self) -> Option<Uuid> {
        match self {
            Self::Unrestricted => None,
            Self::Index(index) => Some(index.0),
            Self::Engine(engine) => Some(engine.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_gets_no_more_than_its_key_has() {
        let (index, other, engine) =
            (IndexId::generate(), IndexId::generate(), EngineId::generate());
        assert_eq!(Binding::Unrestricted.for_token(index), Some(Binding::Index(index)));
        assert_eq!(Binding::Index(index).for_token(index), Some(Binding::Index(index)));
        assert_eq!(Binding::Index(index).for_token(other), None);
        assert_eq!(Binding::Engine(engine).for_token(index), None);

        let token = Binding::Engine(engine).for_token(IndexId(engine.0));
        assert_eq!(token, Some(Binding::Engine(engine)));
        assert!(!Binding::Engine(engine).allows_index(IndexId(engine.0)));
    }
}
