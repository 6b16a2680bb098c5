//! `penstock dev`

use std::{collections::HashMap, fs, path::Path, process::Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::Ran;
use crate::harness::{Caller, Served, eventually, penstock};

/// The server, what it printed, and its env file.
async fn start(home: &Path) -> (Served, String, HashMap<String, String>) {
    let mut command = penstock(&["dev"]);
    command.current_dir(home).stdout(fs::File::create(home.join("out")).unwrap());
    let served = Served::start(command).await;
    let printed = || fs::read_to_string(home.join("out")).unwrap();
    eventually("the welcome is printed", async || printed().contains("Ctrl-C")).await;
    let env = fs::read_to_string(home.join(".penstock/env")).unwrap();
    let env = env.lines().map(|line| line.split_once('=').unwrap());
    (served, printed(), env.map(|(name, value)| (name.into(), value.into())).collect())
}

#[tokio::test]
async fn dev_shows_a_hit_and_lines_that_work_and_keeps_its_data() {
    let home = tempfile::tempdir().unwrap();
    let (first, welcome, env) = start(home.path()).await;
    let key = &env["PENSTOCK_API_KEY"];
    assert!(welcome.contains("Copper kettle") && welcome.contains(key), "{welcome}");
    assert_eq!(env["PENSTOCK_URL"], first.url);
    assert!(welcome.contains(&format!("{}/console", first.url)), "{welcome}");

    let lines = &welcome[welcome.find("set -a").unwrap()..welcome.find("Ctrl-C").unwrap()];
    let mut shell = Command::new("sh");
    shell.args(["-ec", lines]).current_dir("/").env("no_proxy", "127.0.0.1");
    Ran::from(shell).await.ok().says("\"jobId\"").says("\"hits\"");

    let mut second = penstock(&["dev", "--listen", "127.0.0.1:0"]);
    second.current_dir(home.path());
    Ran::from(second).await.failed().says("in use by another Penstock");

    stop(first).await;
    let typesense = env["TYPESENSE_URL"].trim_start_matches("http://");
    assert!(std::net::TcpStream::connect(typesense).is_err(), "Typesense was left running");

    let (again, _, later) = start(home.path()).await;
    assert_eq!(&later["PENSTOCK_API_KEY"], key);
    let api = Caller::new(&again.url, key);
    eventually("the sample and the pasted write are found", async || {
        api.post("/v1/indexes/sample/search", json!({})).await.json["found"] == 13
    })
    .await;
    stop(again).await;
}

async fn stop(served: Served) {
    kill_process(Pid::from_raw(served.process.pid() as i32).unwrap(), Signal::INT).unwrap();
    eventually("it has stopped", async || !served.process.is_running()).await;
}
