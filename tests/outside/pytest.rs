//! Fetches a package's source archive from PyPI, and runs the tests in it with pytest.

use std::{collections::BTreeMap, fs, path::Path};

use reqwest::Url;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::harness::{Caller, python, succeed};

pub struct Suite {
    /// What to install, each as `name==version`. The first is the package whose tests are run.
    pub packages: &'static [&'static str],
    /// Of the first package's source archive, since its wheel has no tests.
    pub archive_sha256: &'static str,
    /// Where in the archive the tests are.
    pub directory: &'static str,
    /// For pytest.
    pub options: &'static [&'static str],
}

/// The result of one run of pytest.
pub struct Run {
    /// By pytest's id for each test.
    has_passed: BTreeMap<String, bool>,
    pub log: String,
}

impl Suite {
    /// Unpacks the source archive into a temporary directory. It is downloaded once and kept.
    pub fn unpack(&self) -> TempDir {
        let downloads = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let archive = downloads.join(self.archive_name() + ".tar.gz");
        if !archive.exists() {
            let (name, _) = self.packages[0].split_once("==").unwrap();
            let download = ["-m", "pip", "download", "--no-deps", "--no-binary", name, "--dest"];
            succeed(python(self.packages).args(download).arg(downloads).arg(self.packages[0]));
        }
        let sha256 = hex::encode(Sha256::digest(fs::read(&archive).unwrap()));
        assert_eq!(sha256, self.archive_sha256, "{}", archive.display());
        let source = TempDir::new().unwrap();
        succeed(
            python(self.packages).args(["-m", "tarfile", "-e"]).arg(archive).arg(source.path()),
        );
        source
    }

    /// The name of the archive without its extension, and of the one directory in it.
    fn archive_name(&self) -> String {
        self.packages[0].replace('-', "_").replace("==", "-")
    }

    /// Runs `tests`, which are directories or pytest's ids, with the URL and the key of `server`.
    pub fn run(&self, source: &TempDir, server: &Caller, tests: &[&str]) -> Run {
        let (url, scratch) = (Url::parse(&server.url).unwrap(), TempDir::new().unwrap());
        let outcomes = scratch.path().join("outcomes.json");
        let output = python(self.packages)
            .args(["-m", "pytest", "-p", "pytest_outcomes", "--tb=short", "--show-capture=no"])
            .arg("--basetemp")
            .arg(scratch.path().join("pytest"))
            .args(self.options)
            .args(tests)
            .current_dir(source.path().join(self.archive_name()))
            .env("OUTCOMES_FILE", &outcomes)
            .env("DLT_DATA_DIR", scratch.path().join("dlt"))
            .envs([
                ("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/clients")),
                ("TYPESENSE_PROTOCOL", url.scheme()),
                ("TYPESENSE_HOST", url.host_str().unwrap()),
                ("TYPESENSE_PORT", &url.port().unwrap().to_string()),
                ("TYPESENSE_API_KEY", &server.key),
                ("RUNTIME__DLTHUB_TELEMETRY", "false"),
                ("LANGSMITH_TRACING", "false"),
                ("LANGCHAIN_TRACING_V2", "false"),
            ])
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // Any other status means that some tests were not run.
        assert!(matches!(output.status.code(), Some(0 | 1)) && outcomes.exists(), "{log}");
        Run { has_passed: serde_json::from_slice(&fs::read(outcomes).unwrap()).unwrap(), log }
    }
}

impl Run {
    pub fn passed(&self) -> Vec<&str> {
        self.has_passed.iter().filter(|(_, passed)| **passed).map(|(id, _)| id.as_str()).collect()
    }

    /// Those that were skipped are included.
    pub fn failed(&self) -> Vec<&str> {
        self.has_passed.iter().filter(|(_, passed)| !**passed).map(|(id, _)| id.as_str()).collect()
    }
}
