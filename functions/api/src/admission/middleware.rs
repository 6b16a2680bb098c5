//! The middleware that gives a request its ticket, and holds it to its deadline.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use hyper::body::{Frame, SizeHint};
use penstock_runtime::{limit::with_reservations, task::catch_panic};

use super::{
    deadline::Deadline,
    limits::FREE_BYTES,
    ticket::{Demand, Ticket},
};
use crate::{http::problem::Problem, state::Api};

const FRAME_BYTES: usize = 64 * 1024;
/// Half of a share. A list that has no pages may be larger than a whole one, and must still be readable.
const MOST_COUNTED_BYTES: usize = 16 * 1024 * 1024;

/// Runs the rest of a route with a `Ticket` in the request's extensions.
pub(crate) async fn admit(
    State((api, demand)): State<(Arc<Api>, Demand)>,
    mut request: Request,
    next: Next,
) -> Response {
    let timeout = api.settings.limits.request_timeout;
    let deadline = Deadline::new(timeout, request.extensions().get().copied());
    let ticket = Arc::new(Ticket::new(api, demand, deadline));
    request.extensions_mut().insert(ticket.clone());
    let changes_nothing = demand.is_search || request.method().is_safe();

    let response = tokio::select! {
        biased;
        response = catch_panic(next.run(request)) => response.unwrap_or_else(|| {
            Problem::internal("the cause is in the server's log").into_response()
        }),
        () = ticket.deadline.passed() => {
            tracing::warn!("a request ran out of time");
            let detail = format!("the request was not finished in {} s", timeout.as_secs_f64());
            Problem::unavailable(detail).into_response()
        }
    };
    ticket.end_bulk_write();
    keep_until_sent(ticket, response, changes_nothing)
}

/// Has a large response keep its ticket until its last byte has left the process. The answer to a
/// write is never refused, and keeps the room that the write has reserved.
fn keep_until_sent(ticket: Arc<Ticket>, response: Response, may_refuse: bool) -> Response {
    match response.body().size_hint().exact().map(|length| length as usize) {
        Some(..=FREE_BYTES) => return response,
        Some(length) if may_refuse => {
            if let Err(problem) = ticket.admit_memory(length.min(MOST_COUNTED_BYTES)) {
                return problem.in_place_of(response);
            }
        }
        _ => {}
    }
    response.map(|body| Body::new(KeepingTicket { body, rest: Bytes::new(), ticket }))
}

/// A body whose bytes each keep a ticket, since the server drops a body as soon as it has taken them.
/// They go in small frames, by which the server sees that a slow client is still reading.
struct KeepingTicket {
    body: Body,
    rest: Bytes,
    ticket: Arc<Ticket>,
}

impl HttpBody for KeepingTicket {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.rest.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(Ok(frame)) => {
                    let bytes = frame.into_data().unwrap_or_default();
                    self.rest = with_reservations(bytes, self.ticket.clone());
                }
                end => return Poll::Ready(end),
            }
        }
        let length = self.rest.len().min(FRAME_BYTES);
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn size_hint(&self) -> SizeHint {
        let whole = self.body.size_hint().exact().map(|length| length + self.rest.len() as u64);
        whole.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
