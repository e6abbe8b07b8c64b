//! Keeping other sites' pages away from the server, and letting in the ones that were named.

use std::net::IpAddr;

use axum::response::{IntoResponse, Response};
use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{
        ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
        ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, HOST, ORIGIN, VARY,
    },
};

use super::ServerSettings;
use crate::{headers::only, ops::Unserved};

impl ServerSettings {
    /// Where the client of a request reaches this server, such as `https://tools.example.com`.
    pub fn base_url(&self, headers: &HeaderMap) -> String {
        match &self.url {
            Some(url) => url.as_str().into(),
            None => format!("http://{}", only(headers, &HOST).unwrap_or("localhost")),
        }
    }

    /// Refuses a request for another host or from a foreign page. Gives its origin if that is one of `origins`.
    pub(super) fn check(&self, headers: &HeaderMap) -> Result<Option<HeaderValue>, Unserved> {
        let Some(authority) = only(headers, &HOST).filter(|authority| self.is_own(authority)) else {
            let message = "This host name is not the server's. Its operator can add it to `[server] url` or `hosts`.";
            return Err(Unserved::new(StatusCode::FORBIDDEN, "host", message));
        };
        let Some(origin) = headers.get(ORIGIN) else { return Ok(None) };
        let text = only(headers, &ORIGIN).unwrap_or_default();
        if self.origins.iter().any(|listed| listed.as_str() == text) {
            return Ok(Some(origin.clone()));
        }
        if self.url.iter().any(|url| url.as_str() == text)
            || text.split_once("://").is_some_and(|own| own.1 == authority)
        {
            return Ok(None);
        }
        let message = "Pages of this origin may not call the server. Its operator can add it to `[server] origins`.";
        Err(Unserved::new(StatusCode::FORBIDDEN, "origin", message))
    }

    /// DNS rebinding needs a name that the attacker owns, so an address is always safe.
    fn is_own(&self, authority: &str) -> bool {
        let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
        let host = authority.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(authority, |(host, _)| host);
        let address = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let named = self.hosts.iter().map(String::as_str).chain(self.url.iter().map(|url| url.host()));
        address.parse::<IpAddr>().is_ok() || named.chain(["localhost"]).any(|name| name.eq_ignore_ascii_case(host))
    }
}

/// Answers the question that a browser asks before a page's request.
pub fn preflight(asked: &HeaderMap) -> Response {
    let allowed = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"), (ACCESS_CONTROL_MAX_AGE, "600")];
    let headers =
        asked.get(ACCESS_CONTROL_REQUEST_HEADERS).map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    (StatusCode::NO_CONTENT, allowed, headers, ()).into_response()
}

/// Lets the pages of `origin` read a response. Cookies are never allowed.
pub fn share(response: &mut Response, origin: HeaderValue) {
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("WWW-Authenticate, Retry-After"));
    headers.append(VARY, HeaderValue::from_static("Origin"));
}
