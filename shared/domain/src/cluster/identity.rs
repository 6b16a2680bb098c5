//! Tells whether the Typesense that answers at a cluster's address is that cluster.
//!
//! A worker writes a mark into each cluster, and dates it anew each minute. PostgreSQL records the
//! mark's name, its date and the nodes to which it was sent. So an empty Typesense lacks the mark, and
//! one that workers no longer write to, such as the original of a copy, has an old date.

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

/// How much older than the recorded date a mark may be. A node may lag behind its cluster, and of two
/// workers that write the mark together, the earlier may land last.
const TOLERANCE: TimeDelta = TimeDelta::seconds(90);

/// A mark, as it is in Typesense or as PostgreSQL expects it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    pub name: Uuid,
    pub written_at: DateTime<Utc>,
}

/// What PostgreSQL knows of the Typesense behind a cluster.
#[derive(Debug, Clone)]
pub struct Identity {
    /// `None` until a worker has first reached it.
    pub mark: Option<Mark>,
    /// The URLs at which the mark was last written.
    pub nodes: Vec<String>,
}

/// What a Typesense is to a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recognition {
    /// It is the cluster.
    Same,
    /// The cluster has no mark yet, so any Typesense that is no other cluster's can become it.
    Unmarked,
    /// It is at the cluster's address without the current mark: it has been wiped, restored or replaced.
    Emptied,
    /// It is at another address, and lacks the current mark.
    Stranger,
}

impl Identity {
    /// Judges the Typesense at these `nodes`, given all the marks that it has.
    pub fn recognize(&self, nodes: &[String], found: &[Mark]) -> Recognition {
        let Some(mark) = self.mark else { return Recognition::Unmarked };
        if found
            .iter()
            .any(|it| it.name == mark.name && it.written_at + TOLERANCE >= mark.written_at)
        {
            Recognition::Same
        } else if nodes.iter().any(|node| self.nodes.contains(node)) {
            Recognition::Emptied
        } else {
            Recognition::Stranger
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Recognition::*, *};

    #[test]
    fn the_mark_decides_and_the_address_only_explains_its_absence() {
        let at = |seconds| DateTime::UNIX_EPOCH + TimeDelta::seconds(seconds);
        let mark = Some(Mark { name: Uuid::nil(), written_at: at(1_000) });
        let identity = Identity { mark, nodes: vec!["a".to_owned(), "b".to_owned()] };
        for (node, found, expected) in [
            ("a", Some(1_000), Same),
            ("balancer", Some(910), Same),
            // PostgreSQL has been restored.
            ("a", Some(9_000), Same),
            ("b", None, Emptied),
            ("a", Some(909), Emptied),
            ("c", None, Stranger),
            ("c", Some(909), Stranger),
        ] {
            let own = found.map(|seconds| Mark { name: Uuid::nil(), written_at: at(seconds) });
            let another_s = Mark { name: Uuid::max(), written_at: at(1_000) };
            let marks = Vec::from_iter(own.into_iter().chain([another_s]));
            assert_eq!(identity.recognize(&[node.to_owned()], &marks), expected, "{node}");
        }
        assert_eq!(Identity { mark: None, ..identity }.recognize(&[], &[]), Unmarked);
    }
}
