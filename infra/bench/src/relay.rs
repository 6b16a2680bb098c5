//! A TCP relay to PostgreSQL that counts round trips.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use reqwest::Url;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};

/// A client that has been quiet for this long is waiting for its answers.
const PIPELINE_GAP: Duration = Duration::from_millis(100);

pub struct Relay {
    pub url: Url,
    round_trips: Arc<AtomicU32>,
    /// Dropping this stops the listener, and with it every connection.
    _listener: JoinSet<()>,
}

impl Relay {
    pub async fn start(database: &str) -> Result<Self> {
        let (mut url, listener) = (Url::parse(database)?, TcpListener::bind("127.0.0.1:0").await?);
        let port = url.port().context("the database's URL has no port")?;
        let _ = url.set_port(Some(listener.local_addr()?.port()));
        let round_trips = Arc::new(AtomicU32::new(0));
        let (counted, mut tasks) = (round_trips.clone(), JoinSet::new());
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(client, port, counted.clone()));
            }
        });
        Ok(Self { url, round_trips, _listener: tasks })
    }

    /// Returns the round trips since the last call.
    pub fn take_count(&self) -> u32 {
        self.round_trips.swap(0, Relaxed)
    }
}

/// Forwards one connection. It buffers until the client pauses, so that a pipeline counts once.
async fn forward(client: TcpStream, port: u16, round_trips: Arc<AtomicU32>) -> Result<()> {
    let server = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut from_client, mut to_client) = client.into_split();
    let (mut from_server, mut to_server) = server.into_split();
    let mut responses = JoinSet::new();
    responses.spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
    let mut pending = Vec::new();
    while from_client.read_buf(&mut pending).await? > 0 {
        while let Ok(Ok(1..)) = timeout(PIPELINE_GAP, from_client.read_buf(&mut pending)).await {}
        round_trips.fetch_add(1, Relaxed);
        to_server.write_all(&std::mem::take(&mut pending)).await?;
    }
    Ok(())
}
