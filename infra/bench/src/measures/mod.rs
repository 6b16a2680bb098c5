//! One function for each row of the table. Within a round, the sides run one after another.

mod latency;
mod scale;
mod throughput;

/// How Penstock is sent a bulk load: documents in a request, and requests at once.
const BULK: (usize, usize) = (2_000, 2);
