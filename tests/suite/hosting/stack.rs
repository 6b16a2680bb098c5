//! The private servers behind `penstock dev` and these tests.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    os::unix::{fs::chown, process::CommandExt},
    path::Path,
    process::Command,
};

use penstock_stack::{ChildGuard, Dir, Postgres, Typesense};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::json;

use crate::harness::{Caller, Served, eventually, penstock, shared_typesense};

const NOBODY: u32 = 65534;

struct Process {
    id: u32,
    parent: u32,
    user: u32,
    program: String,
}

/// Zombies are left out, since a container may have nothing that reaps them.
fn processes() -> Vec<Process> {
    let table = Command::new("ps").args(["-A", "-o", "pid=,ppid=,uid=,stat=,comm="]).output();
    let table = String::from_utf8_lossy(&table.unwrap().stdout).into_owned();
    let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let read = |row: Vec<&str>| {
        let [id, parent, user] = [0, 1, 2].map(|column| row[column].parse().unwrap_or(u32::MAX));
        Process { id, parent, user, program: row[4..].join(" ") }
    };
    rows.filter(|row| !row[3].starts_with('Z')).map(read).collect()
}

/// Sends SIGKILL to the parent alone, waits until all its descendants have gone, and lists them.
async fn kill_and_outlive(parent: &ChildGuard) -> Vec<Process> {
    let (mut family, mut others): (Vec<_>, Vec<_>) =
        processes().into_iter().partition(|it| it.id == parent.pid());
    while let Some(child) = others.iter().position(|it| family.iter().any(|up| up.id == it.parent))
    {
        family.push(others.swap_remove(child));
    }
    for server in ["postgres", "typesense"] {
        assert!(family.iter().any(|it| it.program.contains(server)), "{server} is not running");
    }
    kill_process(Pid::from_raw(parent.pid() as i32).unwrap(), Signal::KILL).unwrap();
    eventually("nothing that it started is left", async || {
        !processes().iter().any(|alive| family.iter().any(|it| it.id == alive.id))
    })
    .await;
    family
}

/// As an ordinary user, who under root has a copy of the program and reads root's Typesense.
fn dev(home: &Path) -> Command {
    let own = penstock(&["dev"]);
    let mut command = Command::new(home.join("penstock"));
    command.args(own.get_args()).current_dir(home);
    for (name, _) in own.get_envs() {
        command.env_remove(name);
    }
    if geteuid().is_root() {
        let cache = env::var("PENSTOCK_CACHE_DIR").unwrap_or("/var/cache/penstock".into());
        command.uid(NOBODY).gid(NOBODY).env("PENSTOCK_CACHE_DIR", cache);
    } else {
        command.envs(env::var_os("PENSTOCK_CACHE_DIR").map(|it| ("PENSTOCK_CACHE_DIR", it)));
    }
    command.stdout(fs::File::create(home.join("welcome")).unwrap());
    command
}

async fn start_dev(home: &Path) -> (Served, Caller) {
    let served = Served::start(dev(home)).await;
    let welcome = || fs::read_to_string(home.join("welcome")).unwrap();
    eventually("it has shown its welcome", async || welcome().contains("Ctrl-C")).await;
    let env = fs::read_to_string(home.join(".penstock/env")).unwrap();
    let key = env.lines().find_map(|line| line.strip_prefix("PENSTOCK_API_KEY=")).unwrap();
    let api = Caller::new(&served.url, key);
    (served, api)
}

#[tokio::test]
async fn dev_needs_no_root_leaves_nothing_when_killed_and_keeps_its_data() {
    // Fetches Typesense while there is still the right to.
    shared_typesense();
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let copied =
        Command::new("cp").arg(penstock(&[]).get_program()).arg(home.join("penstock")).status();
    assert!(copied.unwrap().success());
    if geteuid().is_root() {
        chown(home, Some(NOBODY), Some(NOBODY)).unwrap();
    }

    let (served, api) = start_dev(home).await;
    api.create_products("shop").await;
    let documents = json!([{"id": "a", "title": "Copper kettle"}]);
    let job = api.upsert("shop", &documents).await;
    eventually("it is searchable", async || api.job(&job).await["status"] == "complete").await;
    let family = kill_and_outlive(&served.process).await;
    assert!(family.iter().all(|it| it.user != 0));

    let (served, again) = start_dev(home).await;
    assert_eq!(again.key, api.key);
    assert_eq!(again.job(&job).await["status"], "complete");
    assert_eq!(again.searchable("shop").await, documents);

    let second = dev(home).args(["--listen", "127.0.0.1:0"]).output().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("is in use"), "{second:?}");
    kill_and_outlive(&served.process).await;
}

/// The test runs itself again, to be the process that is killed.
#[tokio::test]
async fn a_killed_test_run_leaves_no_server_and_no_directory() {
    const VICTIM: &str = "HOLD_SERVERS_UNTIL_KILLED";
    if env::var_os(VICTIM).is_some() {
        let dir = Dir::temporary().unwrap();
        let _servers = (Postgres::start(&dir).unwrap(), Typesense::start(&dir).unwrap());
        println!("\nserving in {}", dir.path().display());
        return std::future::pending().await;
    }

    let (output, writer) = std::io::pipe().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--nocapture", "a_killed_test_run_leaves_no_server_and_no_directory"]);
    command.env(VICTIM, "1").stdout(writer);
    let victim = ChildGuard::spawn(command).unwrap();
    let mut lines = BufReader::new(output).lines().map(Result::unwrap);
    let dir = lines.find_map(|line| Some(line.strip_prefix("serving in ")?.to_owned())).unwrap();
    assert!(Path::new(&dir).join("postgres/data").exists());

    kill_and_outlive(&victim).await;
    assert!(!Path::new(&dir).exists());
}
