//! A request from a known application. Nothing of it is read until its key has been accepted.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, Path},
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::CACHE_CONTROL, request::Parts};
use perpro::authority::Authority;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Failure, Part};
use crate::{
    headers::bearer_token,
    mcp::{parse_object, read_body},
    ops::{Served, Server},
};

pub type Reply = Result<Response, Failure>;

pub struct Request {
    pub served: Arc<Served>,
    parts: Parts,
    body: Body,
}

/// A request whose client may use that part of the API.
pub struct Permitted {
    /// The client, as the ledger names it.
    pub client: String,
    request: Request,
}

/// Whom the application acts for. Required, so that forgetting it reaches nobody else's things.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Owner {
    pub principal: String,
}

pub fn reply(value: impl Serialize) -> Reply {
    Ok(([(CACHE_CONTROL, "no-store")], axum::Json(value)).into_response())
}

impl Request {
    pub fn permit(self, part: Part) -> Result<Permitted, Failure> {
        let unknown =
            "Send the key of one of `[api.clients]` as `Authorization: Bearer KEY`. An agent's token is not one.";
        let found = bearer_token(&self.parts.headers).and_then(|key| self.served.site.config().api.client(key));
        let (name, client) = found.ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, unknown))?;
        if !client.may.contains(&part) {
            return Err(Failure::new(StatusCode::FORBIDDEN, "This client's `may` does not list this part of the API."));
        }
        Ok(Permitted { client: format!("api:{name}"), request: self })
    }

    pub fn headers(&self) -> &http::HeaderMap {
        &self.parts.headers
    }
}

impl Permitted {
    pub fn served(&self) -> &Arc<Served> {
        &self.request.served
    }

    pub fn authority(&self) -> &Authority {
        self.served().site.perpro().authority()
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_urlencoded::from_str(self.request.parts.uri.query().unwrap_or_default()).map_err(Failure::invalid)
    }

    /// The number in the path.
    pub async fn id(&mut self) -> Result<u64, Failure> {
        let Path(id) = Path::from_request_parts(&mut self.request.parts, &()).await.map_err(Failure::invalid)?;
        Ok(id)
    }

    pub async fn body<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        let Request { served, body, .. } = &mut self.request;
        let limits = &served.site.config().limits;
        let object = parse_object(&read_body(std::mem::take(body), limits).await?, limits)?;
        T::deserialize(object).map_err(Failure::invalid)
    }
}

impl FromRequest<Server> for Request {
    type Rejection = std::convert::Infallible;

    async fn from_request(request: axum::extract::Request, server: &Server) -> Result<Self, Self::Rejection> {
        let (parts, body) = request.into_parts();
        Ok(Self { served: server.served(), parts, body })
    }
}
