//! The console's dealings with a browser: cookies, forms, and the headers that keep other sites out.

use std::{convert::Infallible, sync::Arc};

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Request},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
    header::{COOKIE, HOST, ORIGIN},
    request::Parts,
};
use perpro::Store;
use serde::de::DeserializeOwned;

use super::{layout::Problem, seal::Sealed};
use crate::{
    Config,
    headers::only,
    mcp::read_body,
    ops::{Limits, Served, Server},
};

const HEADERS: &[(&str, &str)] = &[
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; \
         base-uri 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Under `no-referrer`, the console's own forms would have no origin.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// A request from someone who may not be signed in.
pub struct Browser {
    pub served: Arc<Served>,
    /// Where it reached the server, such as `https://tools.example.com`.
    pub base: String,
    headers: HeaderMap,
}

/// The fields of a form: in the query of a GET, or in up to `BYTES` of the body of a POST. Anyone can send one, so
/// the default is small.
pub struct Fields<T, const BYTES: usize = 4096>(pub T);

/// The number in a page's path.
pub struct Id(pub u64);

/// Refuses forms from other origins, even those that may call tools, and forbids scripts, frames and caches.
pub async fn protect(browser: Browser, request: Request, next: Next) -> Response {
    let mut response = if request.method().is_safe() || browser.is_on_own_page() {
        next.run(request).await
    } else {
        Problem::foreign_form().into_response()
    };
    let headers = HEADERS.iter().map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

/// `path`, with those of the parameters that have a value.
pub fn address<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

impl Browser {
    pub fn config(&self) -> &Config {
        self.served.site.config()
    }

    pub fn store(&self) -> &Store {
        self.served.site.perpro().store()
    }

    /// The `Set-Cookie` value that has the browser keep this.
    pub fn keep<T: Sealed>(&self, value: &T) -> Result<String, Problem> {
        Ok(self.cookie::<T>(&value.seal(self.store())?, T::LIFETIME.as_secs()))
    }

    pub fn forget<T: Sealed>(&self) -> String {
        self.cookie::<T>("", 0)
    }

    /// What it was given to keep, if that is unchanged and still good.
    pub fn kept<T: Sealed>(&self) -> Option<T> {
        let prefix = self.cookie_name::<T>() + "=";
        let lines =
            self.headers.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let mut own = lines.filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(&prefix));
        // A second one was planted by a neighbouring site.
        T::open(self.store(), own.next().filter(|_| own.next().is_none())?)
    }

    fn cookie<T: Sealed>(&self, value: &str, seconds: u64) -> String {
        let scope = if self.is_secure() { "Path=/; Secure" } else { "Path=/console" };
        format!("{}={value}; Max-Age={seconds}; {scope}; HttpOnly; SameSite=Lax", self.cookie_name::<T>())
    }

    /// Browsers share cookies between the ports of a host, where two sites would sign each other out.
    fn cookie_name<T: Sealed>(&self) -> String {
        let port = self.base.rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
        let prefix = if self.is_secure() { "__Host-" } else { "" };
        format!("{prefix}{}{}", T::PURPOSE, port.map(|port| format!("-{port}")).unwrap_or_default())
    }

    fn is_secure(&self) -> bool {
        self.base.starts_with("https:")
    }

    fn is_on_own_page(&self) -> bool {
        match (self.headers.get("sec-fetch-site"), only(&self.headers, &ORIGIN)) {
            (Some(site), _) => site == "same-origin",
            (None, Some(origin)) => {
                origin == self.base
                    || origin.split_once("://").is_some_and(|own| Some(own.1) == only(&self.headers, &HOST))
            }
            (None, None) => true,
        }
    }
}

impl FromRequestParts<Server> for Browser {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Infallible> {
        let served = server.served();
        Ok(Self { base: served.site.config().server.base_url(&parts.headers), headers: parts.headers.clone(), served })
    }
}

impl FromRequestParts<Server> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Problem> {
        Path::from_request_parts(parts, server).await.map(|Path(id)| Self(id)).map_err(|_| Problem::missing())
    }
}

impl<T: DeserializeOwned, const BYTES: usize> FromRequest<Server> for Fields<T, BYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, server: &Server) -> Result<Self, Problem> {
        const TITLE: &str = "The request could not be read";
        let fields = if request.method() == Method::POST {
            let limits = Limits { request_bytes: BYTES, ..server.served().site.config().limits.clone() };
            let body = read_body(request.into_body(), &limits).await;
            serde_urlencoded::from_bytes(
                &body.map_err(|unread| Problem::new(unread.status, TITLE, unread.error.message))?,
            )
        } else {
            serde_urlencoded::from_str(request.uri().query().unwrap_or_default())
        };
        fields.map(Self).map_err(|error| Problem::new(StatusCode::BAD_REQUEST, TITLE, error))
    }
}
