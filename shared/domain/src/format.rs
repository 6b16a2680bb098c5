//! The two ways in which a write's JSON is read.

use strum::{EnumString, IntoStaticStr};

use crate::schema::Schema;

/// Whose rules a write's JSON follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// `_version` is the source version, an integer is taken as an id, and no value is converted.
    Native,
    /// `_version` is a key like any other, an id is a string, and `$operations` holds increments.
    Typesense(DirtyValues),
}

impl Format {
    pub fn dirty_values(self) -> Option<DirtyValues> {
        match self {
            Self::Native => None,
            Self::Typesense(dirty_values) => Some(dirty_values),
        }
    }
}

/// What is done with a value that has another type than its field. Only an optional one is dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum DirtyValues {
    Reject,
    Drop,
    CoerceOrReject,
    CoerceOrDrop,
}

impl DirtyValues {
    /// Typesense's default, which depends on whether the schema has a pattern.
    pub fn default_for(schema: &Schema) -> Self {
        if schema.has_patterns() { Self::CoerceOrReject } else { Self::Reject }
    }

    pub(crate) fn coerces(self) -> bool {
        matches!(self, Self::CoerceOrReject | Self::CoerceOrDrop)
    }

    pub(crate) fn drops(self) -> bool {
        matches!(self, Self::Drop | Self::CoerceOrDrop)
    }
}
