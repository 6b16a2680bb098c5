//! `penstock serve` with its default settings, on a PostgreSQL that syncs each commit to disk.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use penstock_stack::{ChildGuard, Dir, Postgres, Typesense, free_port};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio_postgres::NoTls;

use super::{Collection, SearchSide, Side, client, json, text, wait_until_healthy};
use crate::queries::Query;

/// The flags that give each request its own calls to PostgreSQL, as it has on Lambda, and a tenant 16
/// connections for them.
pub const NO_SHARING: [&str; 2] = ["--database-share-calls=false", "--database-pool-size=64"];

const SECOND_KEY: &str = "SECOND_KEY";

pub struct Penstock {
    pub process: ChildGuard,
    pub postgres: Postgres,
    pub typesense: Typesense,
    /// The cluster `second`, where there is one.
    second: Option<Typesense>,
    pub url: String,
    /// The `penstock` command that it was started with.
    program: PathBuf,
}

/// One index of one organization.
#[derive(Clone)]
pub struct Tenant {
    http: Client,
    url: String,
    key: String,
    index: String,
    pub organization: String,
}

/// A tenant that writes as Typesense's own clients do.
pub struct TypesenseClient(pub Tenant);

impl Penstock {
    pub async fn start() -> Result<Self> {
        Self::start_with(&[]).await
    }

    /// Starts it with these flags of `penstock serve`.
    pub async fn start_with(flags: &[&str]) -> Result<Self> {
        Self::start_beside(own_build()?, None, flags).await
    }

    /// Starts another build of the `penstock` command.
    pub async fn start_build(program: &Path) -> Result<Self> {
        Self::start_beside(program.to_owned(), None, &[]).await
    }

    /// Starts it with another cluster, `second`, which takes an organization only when asked to.
    pub async fn with_two_clusters() -> Result<Self> {
        let second = Typesense::start(&Dir::temporary()?)?;
        let url = second.url();
        let this = Self::start_beside(own_build()?, Some(second), &[]).await?;
        this.operate(&[
            "cluster",
            "add",
            "second",
            "--closed",
            "--url",
            &url,
            "--key-env",
            SECOND_KEY,
        ])
        .await?;
        Ok(this)
    }

    async fn start_beside(
        program: PathBuf,
        second: Option<Typesense>,
        flags: &[&str],
    ) -> Result<Self> {
        let dir = Dir::temporary()?;
        let (postgres, typesense) = (Postgres::start(&dir)?, Typesense::start(&dir)?);
        let database = postgres.url("postgres");
        let sql = connect(&postgres).await?;
        let durable = "SELECT current_setting('fsync') = 'on'
                          AND current_setting('synchronous_commit') = 'on'";
        ensure!(sql.query_one(durable, &[]).await?.get::<_, bool>(0), "PostgreSQL does not sync");

        ensure!(
            command(&program, &database, &["migrate"]).output()?.status.success(),
            "cannot migrate"
        );
        let (process, url) = serve(&program, &database, &typesense, second.as_ref(), flags).await?;
        Ok(Self { process, postgres, typesense, second, url, program })
    }

    /// Runs one of the operator's commands to its end, and returns its answer.
    pub async fn operate(&self, arguments: &[&str]) -> Result<Value> {
        let mut command = command(&self.program, &self.postgres.url("postgres"), arguments);
        command.arg("--json").envs(self.second.as_ref().map(|it| (SECOND_KEY, it.api_key())));
        let output = tokio::task::spawn_blocking(move || command.output()).await??;
        ensure!(output.status.success(), "{arguments:?}: {output:?}");
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// A session of its own in Penstock's database.
    pub async fn sql(&self) -> Result<tokio_postgres::Client> {
        connect(&self.postgres).await
    }

    /// Starts another API process on this database URL. Like a Lambda's, it has no worker, and its
    /// requests share no calls.
    pub async fn api_on(&self, database: &str) -> Result<(ChildGuard, String)> {
        serve(
            &self.program,
            database,
            &self.typesense,
            None,
            &[["--role", "api"], NO_SHARING].concat(),
        )
        .await
    }

    /// Creates an organization with one index.
    pub async fn tenant(&self, fields: &Value) -> Result<Tenant> {
        self.tenant_with(&[], fields).await
    }

    /// The same, with these flags of `penstock org create`.
    pub async fn tenant_with(&self, flags: &[&str], fields: &Value) -> Result<Tenant> {
        let made = self.operate(&[&["org", "create", "bench"], flags].concat()).await?;
        let organization = made["id"].as_str().unwrap_or_default().to_owned();
        let key = made["adminKey"].as_str().context("no key was made")?.to_owned();
        let tenant = Tenant {
            http: client()?,
            url: self.url.clone(),
            key,
            index: String::new(),
            organization,
        };
        tenant.with_index("products", fields).await
    }
}

impl Tenant {
    /// Creates another index and waits for its collection, so that a load does not time that.
    pub async fn with_index(&self, slug: &str, fields: &Value) -> Result<Self> {
        text(self.post("").json(&json!({"slug": slug, "fields": fields}))).await?;
        let tenant = Self { index: slug.to_owned(), ..self.clone() };
        tenant.run("audit").await.map(|()| tenant)
    }

    /// Starts one of the index's jobs, such as `audit` or `sleep`, and waits until it is complete.
    pub async fn run(&self, job: &str) -> Result<()> {
        self.finish(&json(self.post(&format!("/{}/{job}", self.index))).await?).await
    }

    pub fn collection(&self) -> Collection {
        let Self { http, url, key, index, .. } = self.clone();
        Collection { http, url, key, name: index }
    }

    /// A client for another runtime, since a connection is driven by the one that opened it.
    pub fn with_own_connections(&self) -> Result<Self> {
        Ok(Self { http: client()?, ..self.clone() })
    }

    pub fn at(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    async fn until_no_backlog(&self) -> Result<()> {
        let index = format!("{}/v1/indexes/{}", self.url, self.index);
        while json(self.http.get(&index).bearer_auth(&self.key)).await?["backlog"] != 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("{}/v1/indexes{path}", self.url)).bearer_auth(&self.key)
    }
}

impl Side for Tenant {
    async fn send(&self, lines: Bytes) -> Result<Value> {
        let request = self.post(&format!("/{}/documents:batch", self.index)).body(lines);
        let request = request.header("content-type", "application/x-ndjson");
        json(request.header("prefer", "return=minimal")).await
    }

    async fn finish(&self, accepted: &Value) -> Result<()> {
        let mut job = accepted.clone();
        while job["status"] == "pending" {
            let link = job["links"]["self"].as_str().unwrap_or_default();
            let request = self.http.get(format!("{link}?wait=20")).bearer_auth(&self.key);
            job = json(request.timeout(Duration::from_secs(60))).await?;
        }
        ensure!(job["status"] == "complete", "a job failed: {job}");
        Ok(())
    }

    /// Jobs need not end in order, so this also waits until the index has no backlog.
    async fn catch_up(&self, last: &Value) -> Result<()> {
        self.finish(last).await?;
        self.until_no_backlog().await
    }

    async fn count(&self) -> Result<u64> {
        let answer = json(self.post(&format!("/{}/search", self.index))).await?;
        Ok(answer["found"].as_u64().unwrap_or(0))
    }
}

impl Side for TypesenseClient {
    async fn send(&self, lines: Bytes) -> Result<Value> {
        let Tenant { http, url, key, index, .. } = &self.0;
        let import = format!("{url}/collections/{index}/documents/import?action=upsert");
        let results =
            text(http.post(import).header("x-typesense-api-key", key).body(lines)).await?;
        ensure!(!results.contains("false"), "a line failed");
        Ok(Value::Null)
    }

    /// This route names no job, so it waits for the whole backlog.
    async fn finish(&self, _: &Value) -> Result<()> {
        self.0.until_no_backlog().await
    }

    async fn count(&self) -> Result<u64> {
        self.0.count().await
    }
}

impl SearchSide for Tenant {
    async fn send_one(&self, id: &str, document: Bytes) -> Result<Value> {
        let url = format!("{}/v1/indexes/{}/documents/{id}", self.url, self.index);
        json(self.http.put(url).bearer_auth(&self.key).body(document)).await
    }

    async fn search(&self, query: &Query) -> Result<String> {
        let url = format!("{}/collections/{}/documents/search", self.url, self.index);
        text(self.http.get(url).header("x-typesense-api-key", &self.key).query(query)).await
    }
}

async fn connect(postgres: &Postgres) -> Result<tokio_postgres::Client> {
    let (sql, connection) = tokio_postgres::connect(&postgres.url("postgres"), NoTls).await?;
    tokio::spawn(connection);
    Ok(sql)
}

async fn serve(
    program: &Path,
    database: &str,
    typesense: &Typesense,
    second: Option<&Typesense>,
    flags: &[&str],
) -> Result<(ChildGuard, String)> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut command = command(program, database, &["serve", "--listen", &address]);
    command.args(flags).envs(second.map(|it| (SECOND_KEY, it.api_key())));
    command.env("TYPESENSE_URL", typesense.url()).env("TYPESENSE_API_KEY", typesense.api_key());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let (process, url) = (ChildGuard::spawn(command)?, format!("http://{address}"));
    wait_until_healthy(&client()?, &url).await?;
    Ok((process, url))
}

/// The `penstock` that was built beside this program.
fn own_build() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("penstock"))
}

/// A call of `penstock`, with none of the user's own settings.
fn command(program: &Path, database: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().env("DATABASE_URL", database);
    command
}
