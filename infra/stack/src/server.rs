//! What the servers share: a home, a log, and a process that is started, awaited and stopped.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::{ChildGuard, Dir, hold};

/// Long enough to replay a large log on a busy machine.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(25);

/// Moves the home directory to descriptor 9 and the anchor to 8, where all descendants keep them.
const LAUNCHER: &str = r#"exec "$@" 9<&0 8>&1 </dev/null >&2"#;
/// The home as a server on Linux can reach it, whatever the permissions of the directories above.
pub(crate) const INHERITED_HOME: &str = "/proc/self/fd/9";

pub(crate) struct Kind {
    pub name: &'static str,
    pub directory: &'static str,
    /// Variables that start with this are meant for some other server, and are withheld.
    pub variables: &'static str,
    /// Stops it with its data in good order.
    pub gently: Signal,
    /// Stops all its processes at once, for data that nobody will read again.
    pub quickly: Signal,
}

pub(crate) struct Server {
    kind: &'static Kind,
    pub home: PathBuf,
    process: Mutex<Option<ChildGuard>>,
    dir: Dir,
}

impl Server {
    pub fn new(kind: &'static Kind, dir: &Dir) -> Result<Self> {
        let home = dir.next_home(kind.directory)?;
        let server = Self { kind, home, process: Mutex::default(), dir: dir.clone() };
        // The server of a parent that was killed a moment ago may still be stopping.
        server.lock_log()?.set_len(0)?;
        Ok(server)
    }

    pub fn command(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", LAUNCHER, "sh"]).arg(program).current_dir("/");
        command.stdin(File::open(&self.home)?).stdout(self.dir.anchor()?).stderr(self.lock_log()?);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with(self.kind.variables) {
                command.env_remove(name);
            }
        }
        Ok(command)
    }

    /// Every process of a server inherits its locked log, so the lock is free when all are gone.
    fn lock_log(&self) -> Result<File> {
        let path = self.home.join("log");
        let log = File::options().create(true).append(true).open(&path);
        let log = log.with_context(|| format!("cannot write {}", path.display()))?;
        let deadline = Instant::now() + Duration::from_secs(30);
        while log.try_lock().is_err() {
            let (name, home) = (self.kind.name, self.home.display());
            ensure!(Instant::now() < deadline, "an earlier {name} is still running in {home}");
            sleep(POLL);
        }
        Ok(log)
    }

    /// Runs a preparatory program to its end.
    pub fn run(&self, command: Command) -> Result<()> {
        let succeeded = ChildGuard::spawn(command)?.wait()?;
        succeeded.then_some(()).ok_or_else(|| self.failure("could not be set up"))
    }

    pub fn spawn(&self, command: Command) -> Result<()> {
        let farewell = if self.dir.is_temporary() { self.kind.quickly } else { self.kind.gently };
        *hold(&self.process) = Some(ChildGuard::spawn_with(command, farewell)?);
        Ok(())
    }

    pub fn wait_until(&self, mut ready: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !ready() {
            ensure!(self.is_running(), self.failure("stopped while starting"));
            ensure!(Instant::now() < deadline, self.failure("did not become ready"));
            sleep(POLL);
        }
        Ok(())
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        let log = fs::read(self.home.join("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(12)..].join("\n");
        anyhow!("{} in {} {what}. Its log ends:\n{tail}", self.kind.name, self.home.display())
    }

    pub fn pid(&self) -> u32 {
        hold(&self.process).as_ref().map(ChildGuard::pid).expect("a server is started when made")
    }

    pub fn is_running(&self) -> bool {
        hold(&self.process).as_ref().is_some_and(ChildGuard::is_running)
    }

    pub fn kill(&self) {
        if let Some(process) = hold(&self.process).as_ref().filter(|process| process.is_running()) {
            // PostgreSQL's children each leave its process group. Stopped, it forks no more of them.
            process.signal(Signal::STOP);
            for child in children(process.pid()) {
                let _ = kill_process(child, Signal::KILL);
            }
            process.kill();
        }
        drop(self.lock_log());
    }

    pub fn stop(&self) {
        if let Some(process) = &*hold(&self.process) {
            process.ask_to_stop(self.kind.gently);
        }
        self.kill();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// None where there is no /proc. PostgreSQL's then leave by themselves on finding their parent gone.
fn children(parent: u32) -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let its_parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
        (its_parent.parse() == Ok(parent)).then_some(pid)
    })
}
