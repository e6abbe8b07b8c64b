//! A pool of HTTP/1 connections, each driven by the call that has it.
//!
//! The usual clients give every connection a task, and the hand-overs between the two wake other threads, which
//! makes a call through the gateway a tenth slower.

use std::{
    error::Error,
    future::poll_fn,
    pin::pin,
    sync::{Arc, Weak},
    task::{Context, Waker},
    time::Duration,
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, response::Parts};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Body, Incoming},
    client::conn::http1::{self, SendRequest},
    service::Service,
};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{client::legacy::connect::HttpConnector, rt::TokioIo, service::TowerToHyperService};
use parking_lot::Mutex;
use rustls::{ClientConfig, crypto::aws_lc_rs::default_provider};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::{
    net::TcpStream,
    time::{Instant, sleep, timeout},
};

use crate::gateway::fault::Fault;

/// Shorter than the 2 seconds of Gunicorn and the 5 of Node and Uvicorn, so that a write does not meet a closing
/// connection and end as `unknown`.
const IDLE: Duration = Duration::from_millis(1500);
const CONNECT: Duration = Duration::from_secs(5);
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;
/// A body of up to this many bytes fits in a socket's buffer, so it is written before any answer comes.
const WRITTEN_AT_ONCE: u64 = 8 << 10;

/// Sends each request once, and only to the host that it names: it knows of no proxy, redirect or retry.
#[derive(Clone)]
pub struct Client(Arc<Pool>);

pub struct Response {
    pub head: Parts,
    body: Incoming,
    /// After the body, so that it is dropped when nothing more will be read.
    lease: Lease,
}

struct Pool {
    connector: TowerToHyperService<HttpsConnector<HttpConnector>>,
    /// The most recently used is last.
    idle: Mutex<Vec<(Line, Instant)>>,
}

struct Line {
    origin: String,
    sender: SendRequest<Full<Bytes>>,
    /// `None` once it has ended, or has a task of its own.
    connection: Option<Box<Connection>>,
}

type Connection = http1::Connection<MaybeHttpsStream<TokioIo<TcpStream>>, Full<Bytes>>;

/// Returns a line to the pool, if its exchange is wholly over.
struct Lease(Option<Line>, Client);

impl Client {
    pub fn new() -> Result<Self, rustls::Error> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(KEEPALIVE_PROBES));
        // Shared among a name's addresses, so that one which is silent leaves time for the next.
        tcp.set_connect_timeout(Some(CONNECT));
        let tls =
            ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
        let mut tls = tls.with_platform_verifier()?.with_no_client_auth();
        tls.alpn_protocols = vec![b"http/1.1".into()];
        let connector = TowerToHyperService::new((tcp, tls).into());
        let pool = Arc::new(Pool { connector, idle: Mutex::default() });
        tokio::spawn(close_idle(Arc::downgrade(&pool)));
        Ok(Self(pool))
    }

    /// The request names only a path. `origin` is a scheme, a host and a port.
    pub(super) async fn exchange(&self, origin: &str, mut request: Request<Full<Bytes>>) -> Result<Response, Fault> {
        loop {
            let (mut line, was_idle) = match self.idle(origin) {
                Some(line) => (line, true),
                None => (Box::pin(self.connect(origin)).await?, false),
            };
            // A server may answer before it has read the rest, which must then be written after the call has ended.
            line.connection.take_if(|_| request.body().size_hint().lower() > WRITTEN_AT_ONCE).map(tokio::spawn);
            let response = line.sender.try_send_request(request);
            match line.drive(response).await.map(http::Response::into_parts) {
                Ok((head, body)) => return Ok(Response { head, body, lease: Lease(Some(line), self.clone()) }),
                // The request comes back only if the line had closed before any of it was written.
                Err(mut error) => request = error.take_message().filter(|_| was_idle).ok_or(Fault::Lost)?,
            }
        }
    }

    fn idle(&self, origin: &str) -> Option<Line> {
        let mut idle = self.0.idle.lock();
        let newest = idle.iter().rposition(|(line, _)| line.origin == origin)?;
        Some(idle.remove(newest)).filter(|(_, since)| since.elapsed() < IDLE).map(|(line, _)| line)
    }

    async fn connect(&self, origin: &str) -> Result<Line, Fault> {
        let connect = async {
            let (sender, connection) = http1::handshake(self.0.connector.call(origin.parse()?).await?).await?;
            Ok(Line { origin: origin.into(), sender, connection: Some(connection.into()) })
        };
        let connected = timeout(CONNECT, connect).await.unwrap_or_else(|late| Err(late.into()));
        connected.map_err(|error: Box<dyn Error + Send + Sync>| {
            let cause = std::iter::successors(Some(&*error as &dyn Error), |error| (*error).source()).last();
            Fault::Unreachable(cause.map(ToString::to_string).unwrap_or_default())
        })
    }
}

impl Response {
    /// How many bytes of the body are left, if that was announced.
    pub fn length(&self) -> Option<u64> {
        self.body.size_hint().exact()
    }

    /// The next piece of the body, until it ends.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Fault> {
        let frame = self.lease.0.as_mut().ok_or(Fault::Lost)?.drive(self.body.frame()).await;
        // A frame that is not data has the trailers, which come last.
        Ok(frame.transpose().map_err(|_| Fault::Lost)?.and_then(|frame| frame.into_data().ok()))
    }
}

impl Line {
    /// Keeps the connection going while `work` waits for it.
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.advance(context);
            work.as_mut().poll(context)
        })
        .await
    }

    /// A failure reaches whoever waits for the response or its body.
    fn advance(&mut self, context: &mut Context<'_>) {
        self.connection.take_if(|connection| connection.poll_unpin(context).is_ready());
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(mut line) = self.0.take() else { return };
        line.advance(&mut Context::from_waker(Waker::noop()));
        if line.sender.is_ready() {
            self.1.0.idle.lock().push((line, Instant::now()));
        }
    }
}

async fn close_idle(pool: Weak<Pool>) -> Option<()> {
    loop {
        sleep(IDLE).await;
        pool.upgrade()?.idle.lock().retain(|(_, since)| since.elapsed() < IDLE);
    }
}
