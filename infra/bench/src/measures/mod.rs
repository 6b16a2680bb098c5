//! One function for each row of the table. Within a round, the sides run one after another.

mod builds;
mod latency;
mod moving;
mod neighbours;
mod recovery;
mod scale;
mod searches;
mod single_writes;
mod sleep;
mod throughput;

/// How a load is sent: so many documents in a request, by so many clients at once.
#[derive(Clone, Copy)]
struct Shape {
    size: usize,
    clients: usize,
}

/// How Penstock is sent a bulk load.
const BULK: Shape = Shape { size: 2_000, clients: 2 };
