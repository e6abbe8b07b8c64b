//! The `/mcp` endpoint: authenticate, admit, read, then take the short path or hand over to rmcp.

use std::sync::Arc;

use axum::{
    BoxError,
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, header::CONTENT_TYPE, request::Parts};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body as HttpBody, Incoming};
use rmcp::{
    model::ErrorData,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use tokio::time::timeout;

use super::{bearer, handler::Handler, message, short::PlainCall};
use crate::ops::{Limits, Served, Server, Unserved, Visit};

pub struct Endpoint {
    server: Server,
    rmcp: StreamableHttpService<Handler, NeverSessionManager>,
}

impl Endpoint {
    pub fn new(server: Server) -> Self {
        // Host, origin and size are checked before either path is chosen.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .disable_allowed_hosts()
            .with_max_request_body_bytes(usize::MAX);
        let shared = server.clone();
        let handler = move || Ok(Handler::new(shared.clone(), None));
        Self { server, rmcp: StreamableHttpService::new(handler, Arc::default(), config) }
    }

    pub async fn respond(&self, served: Arc<Served>, request: Request<Incoming>) -> Result<Response, Unserved> {
        let (parts, body) = request.into_parts();
        let caller = match bearer::caller(&served, &parts.headers).await {
            Ok(caller) => caller,
            Err(rejection) => {
                return Ok(bearer::challenge(&self.server, served.site.config(), &parts.headers, rejection));
            }
        };
        let visit = self.server.admit(served, caller).await?;
        if parts.method != Method::POST {
            return Ok(Box::pin(self.long_path(parts, Bytes::new(), visit)).await);
        }
        let limits = &visit.site().config().limits;
        let body = read(body, limits).await?;
        let Some(call) = PlainCall::of(&parts.headers, message::parse(&body, limits)?) else {
            return Ok(Box::pin(self.long_path(parts, body, visit)).await);
        };
        // While these live, the connection cannot reuse its buffer.
        drop((parts, body));
        Ok(match call.answer(&visit).await {
            Ok(reply) => {
                let mut response = Response::new(Body::from(reply));
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
                response
            }
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        })
    }

    async fn long_path(&self, mut parts: Parts, body: Bytes, visit: Visit) -> Response {
        // Nothing further on has a use for the token.
        parts.headers.remove(http::header::AUTHORIZATION);
        parts.extensions.insert(Arc::new(visit));
        self.rmcp.handle(Request::from_parts(parts, Full::new(body))).await.map(Body::new)
    }
}

/// A request's body, if it comes within the limits on size and time.
pub async fn read(body: impl HttpBody<Error: Into<BoxError>>, limits: &Limits) -> Result<Bytes, Unserved> {
    if body.size_hint().lower() > limits.request_bytes as u64 {
        return Err(message::too_large(limits));
    }
    match timeout(limits.client_time(), Limited::new(body, limits.request_bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(message::too_large(limits)),
        Ok(Err(_)) => Err(message::malformed(ErrorData::parse_error("The request's body broke off.", None))),
        Err(_) => Err(Unserved::new(StatusCode::REQUEST_TIMEOUT, "client_seconds", "The request arrived too slowly.")),
    }
}
