//! A collection: one version of an index in Typesense.

use penstock_wire::CollectionId;
use strum::{EnumString, IntoStaticStr};

use crate::{cluster::Cluster, layout::Layout, schema::Schema};

#[derive(Debug, Clone)]
pub struct Collection {
    pub id: CollectionId,
    pub cluster: Cluster,
    pub schema: Schema,
    /// A number that rises with each change to the schema.
    pub revision: i32,
    /// The schema that Typesense has been given, while that is an older one.
    pub applied_schema: Option<Schema>,
    /// The revision of the index's rules up to which Typesense has been given them.
    pub rules_revision: i64,
    pub health: Health,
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
    /// It has been dropped to save memory. Writes are only stored, and a search has it rebuilt.
    Asleep,
}

impl Collection {
    /// The fields that Typesense knows, and that a search can therefore name.
    pub fn searchable(&self) -> &Schema {
        self.applied_schema.as_ref().filter(|_| self.health != Health::New).unwrap_or(&self.schema)
    }
}
