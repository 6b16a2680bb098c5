//! Typed ids. Those that Penstock makes are a prefix and a UUIDv7, so they sort by time and are
//! known before their row is inserted.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::limits;

/// Why a text is not an id or a slug.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidId(&'static str);

/// Implements `Serialize` through `Display`, and `Deserialize` through `FromStr`.
macro_rules! serde_as_text {
    ($name:ident) => {
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                String::deserialize(source)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

macro_rules! prefixed_id {
    ($name:ident, $prefix:literal) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub Uuid);

        impl $name {
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0.simple())
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                text.strip_prefix($prefix)
                    .and_then(|hex| Uuid::try_parse(hex).ok())
                    .map(Self)
                    .ok_or(InvalidId(concat!("expected an id that starts with ", $prefix)))
            }
        }

        serde_as_text!($name);
    };
}

prefixed_id!(OrganizationId, "org_");
prefixed_id!(KeyId, "key_");
prefixed_id!(IndexId, "idx_");
prefixed_id!(JobId, "job_");
prefixed_id!(CollectionId, "col_");
prefixed_id!(SyncId, "sync_");
prefixed_id!(ImportId, "imp_");
prefixed_id!(WebhookId, "hook_");
prefixed_id!(DeliveryId, "msg_");
prefixed_id!(EngineId, "eng_");
prefixed_id!(ClusterId, "clu_");
prefixed_id!(MoveId, "move_");
prefixed_id!(ProcessId, "proc_");

/// A sync's pages and its commit are one import.
impl From<SyncId> for ImportId {
    fn from(sync: SyncId) -> Self {
        Self(sync.0)
    }
}

/// The id of a receipt: a job, and the position of a write in that job's request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReceiptId {
    pub job: JobId,
    pub position: i32,
}

impl fmt::Display for ReceiptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rcpt_{}_{}", self.job.0.simple(), self.position)
    }
}

impl FromStr for ReceiptId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let parse = || {
            let (job, position) = text.strip_prefix("rcpt_")?.split_once('_')?;
            let position = position.parse::<u32>().ok()?.try_into().ok()?;
            Some(Self { job: JobId(Uuid::try_parse(job).ok()?), position })
        };
        parse().ok_or(InvalidId("expected an id that starts with rcpt_"))
    }
}

serde_as_text!(ReceiptId);

/// The caller's own id for a document.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DocumentId(String);

impl DocumentId {
    /// Wraps an id without checking it, for one that was checked before it was stored.
    pub fn trusted(id: String) -> Self {
        Self(id)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for DocumentId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        if text.is_empty() {
            Err(InvalidId("the id is empty"))
        } else if text.len() > limits::ID_BYTES {
            Err(InvalidId("the id is longer than 512 bytes"))
        } else if text.contains('\0') {
            Err(InvalidId("the id contains a NUL character"))
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}

impl fmt::Display for DocumentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(DocumentId);

/// An index's name within its organization.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Slug(String);

impl Slug {
    /// Wraps a slug without checking it, for one that was checked before it was stored.
    pub fn trusted(slug: String) -> Self {
        Self(slug)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Slug {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
        if text.len() > 64 || !text.chars().all(allowed) || !text.starts_with(char::is_alphanumeric)
        {
            Err(InvalidId(
                "a slug is 1 to 64 lowercase letters, digits, - or _, and starts with a letter or digit",
            ))
        } else if text.parse::<IndexId>().is_ok() || Uuid::try_parse(text).is_ok() {
            Err(InvalidId("a slug may not look like an id"))
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(Slug);
