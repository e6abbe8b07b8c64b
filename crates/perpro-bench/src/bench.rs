//! What every subject is given: scratch space, databases, a clock and the report.

use std::{
    io::Write,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio_postgres::{Client, NoTls};

use crate::report::Report;

#[derive(clap::Args)]
pub struct Options {
    /// Use little data and short timings, to try the benchmark itself. The figures then mean nothing.
    #[arg(long)]
    pub quick: bool,
    /// A throwaway PostgreSQL server.
    #[arg(long, env = "PERPRO_BENCH_POSTGRES", hide_env_values = true)]
    postgres: Option<url::Url>,
    /// The folder that holds the peers' programs.
    #[arg(long, default_value = "target/peers/bin")]
    pub peers: PathBuf,
    /// How long the soak lasts.
    #[arg(long, default_value_t = 600)]
    pub soak_seconds: u64,
}

pub struct Bench {
    pub options: Options,
    pub report: Report,
    /// A runtime with a thread for each core.
    pub runtime: Runtime,
    /// The `perpro` that was built with this program.
    pub perpro: PathBuf,
    scratch: TempDir,
}

/// An empty PostgreSQL database, dropped with this value. Make and drop it outside `block_on`.
pub struct Postgres<'a> {
    pub url: url::Url,
    pub client: Client,
    name: String,
    admin: Client,
    runtime: &'a Runtime,
}

impl Bench {
    pub fn new(options: Options) -> Result<Self> {
        let program = std::env::current_exe()?;
        // The system's temporary folder is often in memory, where an fsync costs nothing.
        let scratch = TempDir::with_prefix_in("bench-", program.parent().context("no folder holds this program")?)?;
        let perpro = program.with_file_name("perpro");
        Ok(Self { options, report: Report::default(), runtime: Runtime::new()?, perpro, scratch })
    }

    /// How long an append and its `fsync` take just now.
    pub fn fsync(&self) -> Result<Duration> {
        let mut file = tempfile::tempfile_in(&self.scratch)?;
        median_of(Duration::from_millis(200), || {
            file.write_all(&[0; 4096])?;
            Ok(file.sync_all()?)
        })
    }

    /// A new, empty folder on disk, removed when the benchmark ends.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(TempDir::new_in(&self.scratch)?.keep())
    }

    /// `full`, or a hundredth of it in a quick run.
    pub fn size(&self, full: usize) -> usize {
        if self.options.quick { full.div_ceil(100) } else { full }
    }

    /// How long to spend on one timing.
    pub fn span(&self) -> Duration {
        Duration::from_millis(if self.options.quick { 100 } else { 1000 })
    }

    /// The median time of `work`, repeated for one span.
    pub fn median(&self, work: impl FnMut() -> Result<()>) -> Result<Duration> {
        median_of(self.span(), work)
    }

    pub fn postgres(&self, name: &str) -> Result<Postgres<'_>> {
        let mut url = self.options.postgres.clone().context("no PostgreSQL: run scripts/bench, or pass --postgres")?;
        let name = format!("bench_{name}_{}", std::process::id());
        self.runtime.block_on(async {
            let admin = connect(&url).await?;
            admin.batch_execute(&format!("create database {name}")).await?;
            url.set_path(&name);
            Ok(Postgres { client: connect(&url).await?, url, name, admin, runtime: &self.runtime })
        })
    }
}

impl Drop for Postgres<'_> {
    fn drop(&mut self) {
        let statement = format!("drop database {} with (force)", self.name);
        if let Err(error) = self.runtime.block_on(self.admin.batch_execute(&statement)) {
            eprintln!("{statement}: {error}");
        }
    }
}

/// The time that `fraction` of `times` do not exceed.
pub fn quantile(times: &mut [Duration], fraction: f64) -> Duration {
    times.sort_unstable();
    times.get((times.len().saturating_sub(1) as f64 * fraction).round() as usize).copied().unwrap_or(Duration::MAX)
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn median_of(span: Duration, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let (end, mut times) = (Instant::now() + span, Vec::new());
    while times.len() < 3 || Instant::now() < end {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed());
    }
    Ok(quantile(&mut times, 0.5))
}

async fn connect(url: &url::Url) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url.as_str(), NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}
