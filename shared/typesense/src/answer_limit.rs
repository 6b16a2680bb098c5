//! Reads an answer whose size a tenant chooses, such as a search's, within a limit.

use bytes::Bytes;
use penstock_runtime::limit::{Share, with_reservations};
use reqwest::Response;

use crate::{Error, Result};

/// How much of an answer may be held in memory.
#[derive(Clone)]
pub struct AnswerLimit {
    /// So many bytes are read without a reservation.
    pub free_bytes: usize,
    pub most_bytes: usize,
    /// The memory in which further bytes are reserved as they arrive, until the answer is dropped.
    pub memory: Share,
}

impl AnswerLimit {
    pub(crate) async fn read(&self, mut response: Response) -> Result<Bytes> {
        if response.content_length().is_some_and(|length| length > self.most_bytes as u64) {
            return Err(Error::AnswerTooLarge);
        }
        let (mut body, mut reservations) = (Vec::new(), Vec::new());
        while let Some(chunk) = response.chunk().await? {
            let length = body.len() + chunk.len();
            if length > self.most_bytes {
                return Err(Error::AnswerTooLarge);
            } else if length > self.free_bytes {
                reservations.push(self.memory.try_reserve(chunk.len())?);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(with_reservations(body, reservations))
    }
}
