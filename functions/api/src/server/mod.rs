//! The HTTP server of a long-running process. No client can keep a connection by saying nothing on it.

mod activity;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{Router, extract::Request, serve::Listener};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Semaphore,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::Service;

use self::activity::{Activity, Direction, Waiting, Watched};

/// The most that a connection buffers each way, and so the largest head of a request.
const BUFFER_BYTES: usize = 128 * 1024;
/// How often a new connection that finds no room looks for one to close.
const EVICTION_INTERVAL: Duration = Duration::from_millis(50);

/// Serves until `stop` is cancelled, and then finishes the requests that it has begun.
///
/// With `max_connections` open, a new one takes the place of that which has waited longest for its client.
pub async fn serve(
    mut listener: impl Listener,
    router: Router,
    max_connections: usize,
    stop: CancellationToken,
) {
    let (room, waiting) = (Arc::new(Semaphore::new(max_connections)), Waiting::default());
    let connections = TaskTracker::new();
    let accept_for_ever = async {
        for number in 0.. {
            let (socket, _) = listener.accept().await;
            let place = loop {
                if room.available_permits() == 0 {
                    waiting.close_oldest();
                }
                if let Ok(place) = timeout(EVICTION_INTERVAL, room.clone().acquire_owned()).await {
                    break place;
                }
            };
            let activity = Activity::new(number, &waiting);
            let connection = serve_connection(socket, router.clone(), activity, stop.clone());
            connections.spawn(async { (connection.await, place) });
        }
    };
    stop.run_until_cancelled(accept_for_ever).await;
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn serve_connection(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    activity: Arc<Activity>,
    stop: CancellationToken,
) {
    let answer = |request: Request<Incoming>| {
        let (mut router, activity) = (router.clone(), activity.clone());
        activity.begin_request();
        async move {
            let from_client = |body| Watched {
                body,
                direction: Direction::FromClient,
                activity: activity.clone(),
            };
            let Ok(response) = router.call(request.map(from_client)).await;
            activity.end_request();
            let to_client = |body| Watched { body, direction: Direction::ToClient, activity };
            Ok::<_, Infallible>(response.map(to_client))
        }
    };
    let mut builder = http1::Builder::new();
    builder.max_buf_size(BUFFER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service_fn(answer)));
    // A connection's error is its client's: a request that is no HTTP, or a socket that has broken.
    let served = async {
        if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            drop(connection.await);
        }
    };
    tokio::select! {
        biased;
        () = served => {}
        () = activity.must_close() => {}
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::{get, post};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, duplex},
        time::{Instant, sleep},
    };

    use super::*;

    /// Sends this, says no more, and reads nothing. Returns when the connection was closed, in seconds.
    async fn closed_after(request: &str) -> u64 {
        let router = Router::new()
            .route("/slow", get(|| sleep(Duration::from_secs(200))))
            .route("/large", get(async || vec![0; 1 << 20]))
            .route("/upload", post(async |_: String| ()));
        let ((mut client, socket), started) = (duplex(1_000), Instant::now());
        client.write_all(request.as_bytes()).await.expect("room in the pipe");
        let activity = Activity::new(0, &Waiting::default());
        serve_connection(socket, router, activity, CancellationToken::new()).await;
        client.read_to_end(&mut Vec::new()).await.expect("the end of the connection");
        started.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn only_time_spent_waiting_for_the_client_closes_a_connection() {
        for (request, seconds) in [
            ("", 10),
            ("GET /slow HTTP/1.1\r\nHo", 10),
            ("GET /slow HTTP/1.1\r\n\r\n", 200 + 75),
            ("GET /large HTTP/1.1\r\n\r\n", 75),
            ("POST /upload HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf", 75),
        ] {
            assert_eq!(closed_after(request).await, seconds, "{request:?}");
        }
    }
}
