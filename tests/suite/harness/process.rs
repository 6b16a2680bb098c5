//! The `penstock` command as a real process.

use std::process::{Command, Stdio};

use penstock_stack::{ChildGuard, free_port};
use reqwest::Method;

use super::{Caller, Reply, eventually};

/// The command, with none of the developer's own Penstock settings.
pub fn penstock(arguments: &[&str]) -> Command {
    let built = env!("CARGO_BIN_EXE_penstock-under-test");
    let mut command = Command::new(std::env::var_os("TEST_PENSTOCK").unwrap_or(built.into()));
    for (name, _) in std::env::vars_os() {
        let ours = ["PENSTOCK_", "DATABASE_", "TYPESENSE_", "EMBEDDINGS_"];
        if name != "TYPESENSE_BIN" && ours.iter().any(|p| name.to_string_lossy().starts_with(p)) {
            command.env_remove(name);
        }
    }
    // A busy test machine must not cut a search off, or make one give up on the database.
    command.envs(
        ["PENSTOCK_SEARCH_CUTOFF", "PENSTOCK_MAX_SEARCH_CUTOFF", "PENSTOCK_LOOKUP_TIMEOUT"]
            .map(|name| (name, "60")),
    );
    command.args(arguments).stdin(Stdio::null());
    command
}

/// A running `penstock serve` or `penstock dev`. Dropping it sends SIGKILL.
pub struct Served {
    pub url: String,
    pub process: ChildGuard,
}

impl Served {
    /// Starts the command on a free port, and waits until it is healthy.
    pub async fn start(command: Command) -> Self {
        Self::start_on(free_port().unwrap(), command).await
    }

    pub async fn start_on(port: u16, mut command: Command) -> Self {
        command.args(["--listen", &format!("127.0.0.1:{port}")]);
        let (url, process) =
            (format!("http://127.0.0.1:{port}"), ChildGuard::spawn(command).unwrap());
        let anyone = Caller::new(&url, "");
        eventually("the server is healthy", async || {
            assert!(process.is_running(), "the server has ended");
            let health = Reply::try_to(anyone.request(Method::GET, "/health")).await;
            health.is_ok_and(|reply| reply.status == 200)
        })
        .await;
        Self { url, process }
    }
}
