//! A limit on something that tenants compete for, such as connections or bytes of memory, of which
//! each may hold only a share.
//!
//! A tenant waits first for room in its own share, and only then joins the queue for the whole. So
//! that queue never has more than one share of any tenant, and tenants take turns in it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};
use uuid::Uuid;

use crate::lock;

/// The terms of a [`Limit`].
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    /// What is limited, as a refusal names it.
    pub what: &'static str,
    pub total: usize,
    /// The most that one tenant holds.
    pub share: usize,
    /// How long a reservation waits for room before it is refused.
    pub wait: Duration,
}

pub struct Limit {
    terms: Terms,
    whole: Arc<Semaphore>,
    /// The shares that are in use, by tenant.
    shares: Mutex<HashMap<Option<Uuid>, Weak<Semaphore>>>,
}

/// One tenant's part of a [`Limit`].
#[derive(Clone)]
pub struct Share {
    terms: Terms,
    /// What a refusal says if `own` is full.
    refusal: Busy,
    own: Arc<Semaphore>,
    whole: Arc<Semaphore>,
}

/// An amount that is held until this is dropped.
#[must_use]
pub struct Reservation {
    _own: OwnedSemaphorePermit,
    _whole: OwnedSemaphorePermit,
}

/// Why a reservation was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Busy {
    #[error("the organization is using all of its share of {0}")]
    Tenant(&'static str),
    #[error("the server has no room left in its limit on {0}")]
    Server(&'static str),
}

impl Limit {
    pub fn new(terms: Terms) -> Self {
        Self { terms, whole: Arc::new(Semaphore::new(terms.total)), shares: Mutex::default() }
    }

    /// The share of a tenant. Callers who are not known yet have one share between them.
    pub fn share_of(&self, tenant: Option<Uuid>) -> Share {
        let mut shares = lock(&self.shares);
        let own = shares.get(&tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            // Only when the map would have to grow, so that this takes constant time on average.
            if shares.len() == shares.capacity() {
                shares.retain(|_, share| share.strong_count() > 0);
                let in_use = shares.len();
                shares.reserve(in_use);
            }
            let own = Arc::new(Semaphore::new(self.terms.share));
            shares.insert(tenant, Arc::downgrade(&own));
            own
        });
        let refusal = if tenant.is_some() { Busy::Tenant } else { Busy::Server }(self.terms.what);
        Share { terms: self.terms, refusal, own, whole: self.whole.clone() }
    }
}

impl Share {
    /// Waits for room, first come first served, for as long as the terms allow.
    pub async fn reserve(&self, amount: usize) -> Result<Reservation, Busy> {
        let Terms { what, wait, .. } = self.terms;
        let deadline = Instant::now() + wait;
        let take = async |from: &Arc<Semaphore>| {
            timeout_at(deadline, from.clone().acquire_many_owned(permits(amount))).await.ok()?.ok()
        };
        let _own = take(&self.own).await.ok_or(self.refusal)?;
        let _whole = take(&self.whole).await.ok_or(Busy::Server(what))?;
        Ok(Reservation { _own, _whole })
    }

    /// Takes room that is free now. This is for memory that is in use already, which a wait would keep.
    pub fn try_reserve(&self, amount: usize) -> Result<Reservation, Busy> {
        let take =
            |from: &Arc<Semaphore>| from.clone().try_acquire_many_owned(permits(amount)).ok();
        let _own = take(&self.own).ok_or(self.refusal)?;
        let _whole = take(&self.whole).ok_or(Busy::Server(self.terms.what))?;
        Ok(Reservation { _own, _whole })
    }
}

/// Bytes that keep their reservations until the last clone of them is dropped, wherever that is.
pub fn with_reservations(
    bytes: impl AsRef<[u8]> + Send + 'static,
    reservations: impl Send + 'static,
) -> Bytes {
    struct Reserved<B, R>(B, R);
    impl<B: AsRef<[u8]>, R> AsRef<[u8]> for Reserved<B, R> {
        fn as_ref(&self) -> &[u8] {
            self.0.as_ref()
        }
    }
    Bytes::from_owner(Reserved(bytes, reservations))
}

fn permits(amount: usize) -> u32 {
    amount.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    fn limit(total: usize, share: usize) -> Limit {
        Limit::new(Terms { what: "seats", total, share, wait: Duration::from_secs(60) })
    }

    fn tenant(number: u128) -> Option<Uuid> {
        Some(Uuid::from_u128(number))
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_says_whether_the_share_or_the_whole_is_full() {
        let limit = limit(3, 2);
        let held = limit.share_of(tenant(1)).try_reserve(2);
        assert_eq!(limit.share_of(tenant(1)).reserve(1).await.err(), Some(Busy::Tenant("seats")));
        assert_eq!(limit.share_of(tenant(2)).reserve(2).await.err(), Some(Busy::Server("seats")));
        assert!(limit.share_of(tenant(2)).try_reserve(1).is_ok());
        drop(held);
        assert!(limit.share_of(tenant(1)).try_reserve(2).is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_latecomer_waits_for_one_turn_of_a_tenant_with_a_long_queue() {
        let (limit, served) = (limit(1, 1), Mutex::new(Vec::new()));
        let use_one = async |number| {
            let _held = limit.share_of(tenant(number)).reserve(1).await.expect("room in time");
            lock(&served).push(number);
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        join_all([1, 1, 1, 1, 2].map(use_one)).await;
        assert_eq!(*lock(&served), [1, 2, 1, 1, 1]);
    }

    #[test]
    fn only_the_shares_in_use_are_kept() {
        let limit = limit(2, 1);
        let _held = limit.share_of(tenant(0)).try_reserve(1);
        (1..10_000).for_each(|number| drop(limit.share_of(tenant(number))));
        assert!(lock(&limit.shares).len() < 10);
        assert!(limit.share_of(tenant(0)).try_reserve(1).is_err());
    }
}
