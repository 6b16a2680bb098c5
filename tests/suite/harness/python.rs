//! Python environments, for the tests that run third-party clients from PyPI.

use std::{fs, process::Command};

/// A Python that has these packages, each pinned as `name==version`. It is made once and kept.
pub fn python(packages: &[&str]) -> Command {
    let home = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(packages.join("+"));
    let (python, ready) = (home.join("env/bin/python"), home.join("ready"));
    fs::create_dir_all(&home).unwrap();
    let lock = fs::File::create(home.join("lock")).unwrap();
    lock.lock().unwrap();
    if !ready.exists() || !python.exists() {
        succeed(Command::new("python3").args(["-m", "venv", "--clear"]).arg(home.join("env")));
        succeed(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(packages));
        fs::write(ready, "").unwrap();
    }
    let mut command = Command::new(python);
    command.env("NO_PROXY", "127.0.0.1").env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// Runs a command, and fails the test if it fails.
pub fn succeed(command: &mut Command) {
    let output = command.output().expect("these tests need python3, with its venv module");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
