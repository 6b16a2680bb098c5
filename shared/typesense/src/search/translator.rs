//! The state that is shared while one search's parameters are translated.

use penstock_domain::{layout::Layout, schema::Schema};
use penstock_wire::Field;

use crate::{
    LeafTypes, names,
    release::{Release, Requirement},
};

/// What a filter is used for, which decides what it may contain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A search's `filter_by`.
    Search,
    /// The condition of `_eval` in `sort_by`.
    Sort,
    /// A token's filter. It decides who may see a document, so text is compared byte for byte.
    Restriction,
    /// The filter of a token that is being created. Values that look like syntax are refused too.
    NewRestriction,
}

impl Purpose {
    pub fn restricts(self) -> bool {
        matches!(self, Self::Restriction | Self::NewRestriction)
    }
}

/// Translates parameters. More of its methods are in `parameters`, `filter`, `sort` and `vector`.
pub(crate) struct Translator<'a> {
    pub schema: &'a Schema,
    pub layout: Layout,
    /// Fields that a refresh is still adding, so that some records lack their digests.
    pub refreshing: &'a [String],
    pub leaf_types: Option<&'a LeafTypes>,
    /// The parameter that is being translated.
    pub parameter: &'a str,
    pub requirements: Vec<Requirement>,
    /// Whether some filter has a value that ends in `*`.
    pub has_prefix: bool,
}

impl<'a> Translator<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            layout: Layout::LATEST,
            refreshing: &[],
            leaf_types: None,
            parameter: "filter_by",
            requirements: Vec::new(),
            has_prefix: false,
        }
    }

    /// Notes that a server older than `release` would ignore or misread `feature`.
    pub fn require(&mut self, release: Release, feature: &str) {
        self.requirements.push(Requirement::new(self.parameter, feature, release));
    }

    /// The name in Typesense of a declared field, or of a path into a declared object.
    pub fn indexed_name(&self, name: &str) -> Option<String> {
        let nested =
            self.schema.parent_object(name).is_some() && name.split('.').all(Field::is_declarable);
        (nested || self.schema.field(name).is_some()).then(|| names::stored_key(name).into_owned())
    }

    /// Like `indexed_name`, but with an error message for a name that is not indexed.
    pub fn field(&self, name: &str) -> Result<String, String> {
        self.indexed_name(name.trim())
            .ok_or_else(|| format!("the index does not declare the field {:?}", name.trim()))
    }

    /// Whether every record has the digests that `equality` describes, for this field or path.
    pub fn has_folded_digests(&self, path: &str) -> bool {
        let field = path.split('.').next().unwrap_or(path);
        self.layout == Layout::FoldedDigests && !self.refreshing.iter().any(|name| name == field)
    }
}
