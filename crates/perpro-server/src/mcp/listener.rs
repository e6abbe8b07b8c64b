//! Accepting connections, bounding them, and letting them finish.

use std::{
    convert::Infallible,
    io::{self, Write},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{again, http::Http};
use crate::{ops::Server, webhook};

const MAX_HEAD_BYTES: usize = 64 << 10;
const FULL: &str = "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 22\r\n\r\n\
                    Too many connections.\n";

impl Server {
    /// Serves HTTP until [`stop`](Self::stop), then drains the calls in flight and writes a checkpoint.
    pub async fn serve_http(&self, listener: TcpListener) -> io::Result<()> {
        self.bind(listener.local_addr()?);
        let _announcing = AbortOnDropHandle::new(tokio::spawn(webhook::announce(self.clone())));
        self.run(async {
            let mut connections = self.accept(listener).await;
            self.drain(async { while connections.join_next().await.is_some() {} }).await;
            connections.shutdown().await;
            Ok(())
        })
        .await
    }

    async fn accept(&self, listener: TcpListener) -> JoinSet<io::Result<()>> {
        let (http, mut connections) = (Arc::new(Http::new(self)), JoinSet::new());
        loop {
            self.metrics().set_connections(connections.len());
            let accepted = tokio::select! {
                biased;
                () = self.stopping().cancelled() => return connections,
                Some(_) = connections.join_next() => continue,
                accepted = listener.accept() => accepted,
            };
            let limits = self.served().site.config().limits.clone();
            match accepted {
                Ok((stream, _)) if connections.len() < limits.connections => {
                    let talk = converse(stream, http.clone(), limits.client_time(), self.stopping().child_token());
                    connections.spawn(again::at_once(talk));
                }
                Ok((stream, _)) => {
                    self.metrics().unserved("connections");
                    let _ = stream.into_std().and_then(|mut stream| stream.write(FULL.as_bytes()));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    // Most likely no file descriptor is left, which only a closing connection mends.
                    tracing::error!(%error, "a connection could not be accepted");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            }
        }
    }
}

/// When the client hangs up, hyper drops the future of its request, which cancels the call.
async fn converse(
    stream: TcpStream,
    http: Arc<Http>,
    patience: Duration,
    stopping: CancellationToken,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // Ends a connection whose client leaves a reply unread.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(patience))?;
    let http = &*http;
    let service = service_fn(|request| async move { Ok::<_, Infallible>(http.respond(request).await) });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_header_size(MAX_HEAD_BYTES)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    tokio::select! {
        biased;
        ended = &mut connection => return ended.map_err(io::Error::other),
        () = stopping.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.map_err(io::Error::other)
}
