//! A collection: one version of an index in Typesense.

use penstock_wire::CollectionId;
use strum::{EnumString, IntoStaticStr};

use crate::{layout::Layout, schema::Schema};

#[derive(Debug, Clone)]
pub struct Collection {
    pub id: CollectionId,
    pub schema: Schema,
    pub health: Health,
    /// How many fields at the end of the schema have yet to be added in Typesense.
    pub unapplied_fields: usize,
    pub layout: Layout,
    /// The most documents in a batch, while batches are being halved to find a document that makes
    /// whole imports fail.
    pub batch_limit: Option<usize>,
}

/// What is known about a collection in Typesense.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    /// The worker has yet to create it.
    New,
    Ready,
    /// It serves searches, but has a defect that only a rebuild can remove.
    Flawed,
    /// Typesense no longer has it. Searches fail and writes stay pending until it is rebuilt.
    Lost,
}

impl Collection {
    /// The fields that Typesense knows, and that a search can therefore name.
    pub fn searchable(&self) -> Schema {
        let fields = self.schema.fields();
        let unapplied = if self.health == Health::New { 0 } else { self.unapplied_fields };
        Schema::trusted(fields[..fields.len().saturating_sub(unapplied)].to_vec())
    }
}
