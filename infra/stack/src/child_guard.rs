//! A child process that cannot outlive its parent.

use std::{
    ffi::OsString,
    io::Write,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::lock;

/// How long a process has to stop by itself before it is killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// Reads the child's id, waits for its input to end, which means that the parent has died, and then
/// stops the child. Its arguments are the signal to send and the seconds to wait before SIGKILL.
const WATCHDOG_SCRIPT: &str = r#"
    read -r pid || exit
    read -r _
    kill "-$1" "$pid" || exit
    kill -CONT "$pid"
    tenths=$(($2 * 10))
    while [ "$1" != 9 ] && [ $((tenths -= 1)) -gt 0 ] && kill -0 "$pid"; do sleep 0.1; done
    kill -KILL "-$pid"
"#;

/// A running child process. Dropping the guard kills it.
pub struct ChildGuard {
    pid: u32,
    running: Mutex<Option<Running>>,
}

struct Running {
    child: Child,
    watchdog: Child,
}

impl ChildGuard {
    /// Starts a command in a process group of its own, so that Ctrl-C reaches only the parent.
    pub fn spawn(command: Command) -> Result<Self> {
        Self::spawn_with(command, Signal::KILL)
    }

    /// Like `spawn`, with the signal that the child is sent if the parent dies.
    pub(crate) fn spawn_with(mut command: Command, on_parent_death: Signal) -> Result<Self> {
        let mut watchdog = watchdog(WATCHDOG_SCRIPT)
            .args([on_parent_death.as_raw().to_string(), STOP_TIMEOUT.as_secs().to_string()])
            .spawn()
            .context("cannot start /bin/sh")?;
        let child = match command.process_group(0).spawn() {
            Ok(child) => child,
            Err(error) => {
                watchdog.wait()?;
                return Err(error).context(format!("cannot start {:?}", command.get_program()));
            }
        };
        let pid = child.id();
        let told = watchdog.stdin.as_mut().map(|pipe| writeln!(pipe, "{pid}"));
        let guarded = Self { pid, running: Mutex::new(Some(Running { child, watchdog })) };
        told.transpose().context("the watchdog has gone")?;
        Ok(guarded)
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_running(&self) -> bool {
        let mut running = lock(&self.running);
        // A reaped child's id can be reused, so its watchdog is stopped too.
        running.take_if(|running| !matches!(running.child.try_wait(), Ok(None)));
        running.is_some()
    }

    /// Sends SIGKILL to the child and its process group, and waits until the child is gone.
    pub fn kill(&self) {
        // The lock is held throughout, so that a second caller also waits for the end.
        let mut running = lock(&self.running);
        if let Some(Running { child, .. }) = running.as_mut() {
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
            let _ = child.kill();
            let _ = child.wait();
        }
        *running = None;
    }

    pub(crate) fn signal(&self, signal: Signal) {
        if let Some(running) = &*lock(&self.running) {
            let _ = kill_process(Pid::from_child(&running.child), signal);
        }
    }

    /// Sends a signal, and waits up to `STOP_TIMEOUT` for the child to exit.
    pub(crate) fn ask_to_stop(&self, signal: Signal) {
        self.signal(signal);
        self.signal(Signal::CONT);
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.is_running() && Instant::now() < deadline {
            sleep(Duration::from_millis(10));
        }
    }

    pub(crate) fn wait(self) -> Result<ExitStatus> {
        let mut running = lock(&self.running).take().context("the process was killed")?;
        Ok(running.child.wait()?)
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

/// A shell for a script that reads a pipe. Signals to the parent's process group do not reach it.
pub(crate) fn watchdog(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "penstock-watchdog"]);
    let mut path = OsString::from("/usr/bin:/bin:");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    command.env_clear().env("PATH", path);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command
}
