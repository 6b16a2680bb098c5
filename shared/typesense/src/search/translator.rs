//! The state that is shared while one search's parameters are translated.

use penstock_domain::{hidden::HiddenFields, layout::Layout, schema::Schema};

use crate::release::{Release, Requirement};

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
    /// The filter of a scoped search key, which was written for Typesense. A clause that a token could
    /// have with `:=` is a `Restriction`, and any other means what it does in a search.
    ScopedKey,
}

impl Purpose {
    pub fn restricts(self) -> bool {
        matches!(self, Self::Restriction | Self::NewRestriction)
    }
}

/// Translates parameters. More of its methods are in the files for each kind of parameter.
pub(crate) struct Translator<'a> {
    pub schema: &'a Schema,
    pub layout: Layout,
    /// Fields that a refresh is still adding, so that some records lack their digests.
    pub refreshing: &'a [String],
    /// The fields that the search may not name.
    pub hidden: HiddenFields,
    /// Whether the search has asked for unknown fields to be passed over, and not refused.
    pub skips_unknown_fields: bool,
    /// In a curation, the values such as `{brand}` that Typesense replaces by words of the query.
    pub placeholders: Vec<String>,
    /// The parameter that is being translated.
    pub parameter: &'a str,
    pub requirements: Vec<Requirement>,
    /// Whether some filter has a value that ends in `*`.
    pub has_prefix: bool,
    /// How many clauses the search's filters have had so far.
    pub clauses: usize,
    /// The facets that were left out because no document has a value for them yet.
    pub empty_facets: Vec<String>,
    /// The facets that a wildcard stands for, by their names in Typesense.
    pub wildcard_facets: Vec<String>,
}

impl<'a> Translator<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            layout: Layout::LATEST,
            refreshing: &[],
            hidden: HiddenFields::default(),
            skips_unknown_fields: false,
            placeholders: Vec::new(),
            parameter: "filter_by",
            requirements: Vec::new(),
            has_prefix: false,
            clauses: 0,
            empty_facets: Vec::new(),
            wildcard_facets: Vec::new(),
        }
    }

    /// Notes that a server older than `release` would ignore or misread `feature`.
    pub fn require(&mut self, release: Release, feature: &str) {
        self.requirements.push(Requirement::new(self.parameter, feature, release));
    }

    /// Whether every record has the digests that `equality` describes, for this field.
    pub fn has_folded_digests(&self, field: &str) -> bool {
        self.layout == Layout::FoldedDigests && !self.refreshing.iter().any(|name| name == field)
    }
}
