//! Typesense clusters: how one is reached, how it is recognized, and the moves between them.

mod address;
mod identity;

pub use address::{Address, KeySource};
pub use identity::{Identity, Mark, Recognition};
use penstock_wire::{ClusterId, ProcessId};
use serde::Serialize;
use strum::{EnumString, IntoStaticStr};

/// A cluster, with all that a process needs to reach it. Each collection is read with its own, so a
/// running process follows a new cluster or a new address at once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cluster {
    pub id: ClusterId,
    /// `None` for the cluster that each process's `TYPESENSE_URL` names.
    pub address: Option<Address>,
}

/// The kinds of process that call Typesense. Each has settings of its own, which may be wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Api,
    Worker,
}

/// Who reports that it cannot use a cluster.
#[derive(Debug, Clone, Copy)]
pub enum Reporter {
    /// Each API process reports for itself, since searches fail if any one of them has a fault.
    Api(ProcessId),
    Worker,
}

impl Reporter {
    pub fn role(self) -> Role {
        match self {
            Self::Api(_) => Role::Api,
            Self::Worker => Role::Worker,
        }
    }

    pub fn process(self) -> Option<ProcessId> {
        match self {
            Self::Api(process) => Some(process),
            Self::Worker => None,
        }
    }
}

/// How far the move of an organization has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum MoveState {
    /// Its indexes are being built on the target, or wait for their turn. Searches use the source.
    Copying,
    /// All are built, and each goes live at its next turn. It can be cancelled only if the target is down.
    Switching,
    Complete,
    Failed,
    Cancelled,
}

impl MoveState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Copying | Self::Switching)
    }
}
