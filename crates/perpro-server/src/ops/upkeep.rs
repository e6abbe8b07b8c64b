//! What happens beside the calls: reloading, checking what the server depends on, and winding down.

use std::{fmt::Display, io, sync::atomic::Ordering, time::Duration};

use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Served, Server};
use crate::{Config, Mistakes};

const CHECK_EVERY: Duration = Duration::from_secs(1);
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// How long cancelled calls get to let go, and then the store to write its last entries.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(4);

impl Server {
    /// Reads the config and the policy again. If they have a mistake, the last good ones stay in force.
    pub async fn reload(&self) -> Result<(), Mistakes> {
        let _reloading = self.0.reloading.lock().await;
        let result = self.replace(Config::read(self.served().site.config().file())).await;
        if let Err(mistakes) = &result {
            tracing::error!(mistakes = mistakes.to_string(), "the reload failed; the last good config stays in force");
        }
        result
    }

    /// Runs a transport with the checks beside it, then records what is left and writes a checkpoint.
    pub(crate) async fn run(&self, transport: impl Future<Output = io::Result<()>>) -> io::Result<()> {
        let server = self.clone();
        let checks = tokio::spawn(async move {
            futures_util::join!(server.watch_schema(), server.watch_upstreams(), server.watch_services())
        });
        let checks = AbortOnDropHandle::new(checks);
        let served = transport.await;
        drop(checks);
        self.stop();
        if timeout(CLOSE_TIMEOUT, self.idle()).await.is_err() {
            tracing::warn!(calls = self.0.gate.in_flight(), "cancelled calls have not ended");
        }
        timeout(CLOSE_TIMEOUT, self.served().site.close()).await?.map_err(io::Error::other)?;
        tracing::info!("stopped");
        served
    }

    /// Waits for the requests in flight to end, for as long as the limits allow.
    pub(crate) async fn drain(&self, ended: impl Future) {
        tracing::info!(calls = self.0.gate.in_flight(), "draining");
        if timeout(self.served().site.config().limits.drain_time(), ended).await.is_err() {
            tracing::warn!(calls = self.0.gate.in_flight(), "cancelling the calls that did not end in time");
        }
    }

    async fn idle(&self) {
        while self.0.gate.in_flight() > 0 {
            sleep(Duration::from_millis(10)).await;
        }
    }

    async fn replace(&self, config: Result<Config, Mistakes>) -> Result<(), Mistakes> {
        let loaded = async { Served::new(self.served().site.reload(config?).await?) }.await;
        self.metrics().reloaded(loaded.is_ok());
        let _retired = std::mem::replace(&mut *self.0.served.write(), loaded?);
        self.0.reloads.send_replace(());
        tracing::info!("reloaded");
        Ok(())
    }

    async fn watch_schema(&self) {
        loop {
            let (served, start) = (self.served(), Instant::now());
            let changed = checked(served.site.schema_changed()).await;
            // On MySQL a look reads the whole catalog, and must not keep the database busy.
            let pause =
                if changed.is_ok() { (start.elapsed() * 10).clamp(CHECK_EVERY, CHECK_TIMEOUT) } else { CHECK_EVERY };
            if changed == Ok(true) || served.is_stale() {
                let _reloading = self.0.reloading.lock().await;
                served.stale.store(true, Ordering::Relaxed);
                // The config in force, not the file: that may be half edited, and nobody asked for it to be read.
                if self.served().is_stale() {
                    self.report("schema", self.replace(Ok(served.site.config().clone())).await.err());
                }
            } else {
                self.report("schema", None::<String>);
            }
            self.report("database", changed.err());
            drop(served);
            sleep(pause).await;
        }
    }

    /// Until a changed list is loaded, the old one is served. A new name has no guard either way.
    async fn watch_upstreams(&self) {
        let mut is_failing = false;
        loop {
            sleep(CHECK_EVERY).await;
            if self.served().site.gateway().changed() {
                let _reloading = self.0.reloading.lock().await;
                let failure = self.replace(Ok(self.served().site.config().clone())).await.err();
                if let (Some(mistakes), false) = (&failure, is_failing) {
                    tracing::error!(mistakes = mistakes.to_string(), "an upstream's lists no longer fit the config");
                }
                is_failing = failure.is_some();
            }
        }
    }

    async fn watch_services(&self) {
        loop {
            let served = self.served();
            let provider = async {
                match served.tokens.provider() {
                    Some(provider) => provider.metadata().await.err(),
                    None => None,
                }
            };
            let (store, provider) = futures_util::join!(checked(served.site.check_store()), provider);
            self.report("store", store.err());
            self.report("provider", provider);
            self.0.failing.lock().remove("starting");
            drop(served);
            sleep(CHECK_EVERY).await;
        }
    }

    /// Notes how a part's check went, and logs it when that differs from the last time.
    fn report(&self, part: &'static str, error: Option<impl Display>) {
        let mut failing = self.0.failing.lock();
        match error {
            Some(error) if failing.insert(part) => {
                tracing::error!(part, error = self.served().site.config().conceal(&error.to_string()), "not ready");
            }
            None if failing.remove(part) => tracing::info!(part, "recovered"),
            _ => {}
        }
    }
}

async fn checked<T>(check: impl Future<Output = Result<T, impl Display>>) -> Result<T, String> {
    timeout(CHECK_TIMEOUT, check).await.map_err(|_| "no answer".to_owned())?.map_err(|error| error.to_string())
}
