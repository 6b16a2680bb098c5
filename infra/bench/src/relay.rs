//! Counts the round trips that pass through it to PostgreSQL.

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
    time::timeout,
};

/// A client that has been quiet for this long is waiting for its answers.
const QUIET: Duration = Duration::from_millis(100);

pub struct Relay {
    pub url: Url,
    round_trips: Arc<AtomicU32>,
}

impl Relay {
    pub async fn start(database: &str) -> Result<Self> {
        let (mut url, listener) = (Url::parse(database)?, TcpListener::bind("127.0.0.1:0").await?);
        let port = url.port().context("the database's URL has no port")?;
        let _ = url.set_port(Some(listener.local_addr()?.port()));
        let round_trips = Arc::new(AtomicU32::new(0));
        let counted = round_trips.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, port, counted.clone()));
            }
        });
        Ok(Self { url, round_trips })
    }

    /// Since this was last asked.
    pub fn take(&self) -> u32 {
        self.round_trips.swap(0, Relaxed)
    }
}

/// Holds what the client sends until it stops, so that a pipeline counts once.
async fn carry(client: TcpStream, port: u16, round_trips: Arc<AtomicU32>) -> Result<()> {
    let (mut asked, mut answered) = client.into_split();
    let (mut answers, mut server) = TcpStream::connect(("127.0.0.1", port)).await?.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut answers, &mut answered).await });
    let mut held = Vec::new();
    while asked.read_buf(&mut held).await? > 0 {
        while let Ok(Ok(1..)) = timeout(QUIET, asked.read_buf(&mut held)).await {}
        round_trips.fetch_add(1, Relaxed);
        server.write_all(&std::mem::take(&mut held)).await?;
    }
    Ok(())
}
