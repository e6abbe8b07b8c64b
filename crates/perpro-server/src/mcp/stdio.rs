//! MCP over standard input and output, for one caller, read as strictly as over HTTP.

use std::{
    collections::HashSet,
    io::{self, BufRead, Read, Write},
    thread,
};

use perpro::Caller;
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage},
    service::{ServerInitializeError, serve_server_with_ct},
    transport::Transport,
};
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{handler::Handler, message};
use crate::ops::{Server, Unserved};

impl Server {
    /// Serves until the input ends or [`stop`](Self::stop), then drains the calls in flight and writes a checkpoint.
    pub async fn serve_stdio(&self, caller: Caller) -> io::Result<()> {
        let (requests, incoming) = mpsc::channel(1);
        let (outgoing, replies) = mpsc::channel(16);
        let (done, written) = oneshot::channel();
        // Threads of their own: a runtime cannot shut down while one of its threads waits for input.
        let (server, errors) = (self.clone(), outgoing.downgrade());
        thread::spawn(move || read(&server, &requests, &errors));
        thread::spawn(move || done.send(write(replies)));
        self.run(async {
            let (handler, cancel) = (Handler::new(self.clone(), Some(caller)), CancellationToken::new());
            let _cancel = cancel.drop_guard_ref();
            let mut session = std::pin::pin!(async {
                let pipes = Pipes { server: self.clone(), incoming, outgoing, unanswered: HashSet::new() };
                match serve_server_with_ct(handler, pipes, cancel.clone()).await {
                    Ok(session) => drop(session.waiting().await?),
                    Err(ServerInitializeError::ConnectionClosed(_)) => {}
                    Err(_) => return Err(io::Error::other("the client did not begin an MCP session")),
                }
                written.await.map_err(io::Error::other)?
            });
            tokio::select! {
                ended = &mut session => return ended,
                () = self.stopping().cancelled() => self.drain(session).await,
            }
            Ok(())
        })
        .await
    }
}

struct Pipes {
    server: Server,
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<ServerJsonRpcMessage>,
    unanswered: HashSet<RequestId>,
}

impl Pipes {
    fn forget(&mut self, request: Option<&RequestId>) {
        if let Some(id) = request {
            self.unanswered.remove(id);
        }
    }
}

impl Transport<RoleServer> for Pipes {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        self.forget(answered);
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.server.stopping().run_until_cancelled(self.incoming.recv()).await.flatten();
        match &message {
            Some(JsonRpcMessage::Request(request)) => drop(self.unanswered.insert(request.id.clone())),
            Some(JsonRpcMessage::Notification(notice)) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification {
                    self.forget(cancelled.params.request_id.as_ref());
                }
            }
            Some(_) => {}
            None => {
                self.server.stop();
                // Told of the end, rmcp gives the calls in flight five seconds, whatever the limits say. It asks again
                // after each reply that it sends.
                if !self.unanswered.is_empty() {
                    std::future::pending::<()>().await;
                }
            }
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read(
    server: &Server,
    requests: &mpsc::Sender<ClientJsonRpcMessage>,
    errors: &mpsc::WeakSender<ServerJsonRpcMessage>,
) -> Option<()> {
    let mut input = io::stdin().lock();
    loop {
        let (limits, mut line) = (server.served().site.config().limits.clone(), Vec::new());
        let length = input.by_ref().take(limits.request_bytes as u64 + 1).read_until(b'\n', &mut line).ok()?;
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let parsed = match length {
            0 => return Some(()),
            _ if length > limits.request_bytes && !line.ends_with(b"\n") => {
                input.skip_until(b'\n').ok()?;
                Err(message::too_large(&limits))
            }
            _ if text.is_empty() => continue,
            _ => message::parse(text, &limits),
        };
        match parsed.and_then(|object| typed(object.into())) {
            Ok(message) => requests.blocking_send(message).ok()?,
            Err(unserved) => {
                let reply = ServerJsonRpcMessage::error(server.turn_away(unserved), id_of(text));
                errors.upgrade()?.blocking_send(reply).ok()?;
            }
        }
    }
}

fn typed(json: Json) -> Result<ClientJsonRpcMessage, Unserved> {
    let invalid = |_| message::malformed(ErrorData::invalid_request("This is not a JSON-RPC message.", None));
    ClientJsonRpcMessage::deserialize(json).map_err(invalid)
}

/// The id of a message that is being refused, as far as it can be read. Without it the client would wait in vain.
fn id_of(text: &[u8]) -> Option<RequestId> {
    struct Find<'a>(&'a mut Option<RequestId>);
    impl<'de> serde::de::Visitor<'de> for Find<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: serde::de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
            while let Some(key) = entries.next_key::<String>()? {
                if key == "id" {
                    return entries.next_value().map(|id| *self.0 = id);
                }
                entries.next_value::<serde::de::IgnoredAny>()?;
            }
            Ok(())
        }
    }
    let mut id = None;
    let _ = serde::Deserializer::deserialize_map(&mut serde_json::Deserializer::from_slice(text), Find(&mut id));
    id
}

fn write(mut replies: mpsc::Receiver<ServerJsonRpcMessage>) -> io::Result<()> {
    while let Some(reply) = replies.blocking_recv() {
        let mut line = serde_json::to_vec(&reply)?;
        line.push(b'\n');
        io::stdout().lock().write_all(&line)?;
    }
    Ok(())
}
