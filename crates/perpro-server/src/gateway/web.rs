//! The HTTP client that upstreams and endpoints share.

mod client;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request,
    header::{AUTHORIZATION, HOST, USER_AGENT},
};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

pub use self::client::{Client, Response};
use super::fault::Fault;

/// Headers that say where a request goes, where it ends, or who sent it.
const RESERVED: &[&str] = &["host", "content-length", "transfer-encoding", "connection", super::statement::HEADER];
const PERPRO: HeaderValue = HeaderValue::from_static(concat!("perpro/", env!("CARGO_PKG_VERSION")));

impl Client {
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response, Fault> {
        // The URL may hold arguments or a key, so it stays out of the message.
        let unsendable = || Fault::Unreachable("its URL cannot be sent".into());
        let host = &url[Position::BeforeHost..Position::AfterPort];
        headers.insert(HOST, host.try_into().map_err(|_| unsendable())?);
        headers.entry(USER_AGENT).or_insert(PERPRO);
        if let Some(credentials) = basic_credentials(url) {
            headers.entry(AUTHORIZATION).or_insert(credentials);
        }
        let path = url[Position::BeforePath..Position::AfterQuery].parse().map_err(|_| unsendable())?;
        let mut request = Request::new(body.into());
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, path, headers);
        self.exchange(&[url.scheme(), "://", host].concat(), request).await
    }
}

pub fn url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("this is not a URL: {error}"))?;
    if matches!(url.scheme(), "http" | "https") { Ok(url) } else { Err("the URL must be http or https".into()) }
}

pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    match (HeaderName::try_from(name), HeaderValue::try_from(value)) {
        (Ok(name), _) if RESERVED.contains(&name.as_str()) => Err(format!("Perpro sets the header `{name}` itself")),
        (Ok(name), Ok(mut value)) => {
            value.set_sensitive(true);
            Ok((name, value))
        }
        _ => Err(format!("`{name}` is not a valid header")),
    }
}

/// The whole body, as text of at most `limit` bytes.
pub async fn body(mut response: Response, limit: usize) -> Result<String, Fault> {
    let announced = response.length().unwrap_or_default();
    let mut body = Vec::with_capacity(usize::try_from(announced).ok().filter(|n| *n <= limit).ok_or(Fault::TooLarge)?);
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(Fault::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    if body.starts_with("\u{feff}".as_bytes()) {
        body.drain(..3);
    }
    String::from_utf8(body).map_err(|_| Fault::Malformed("its answer is not UTF-8"))
}

fn basic_credentials(url: &Url) -> Option<HeaderValue> {
    let password = url.password().or((!url.username().is_empty()).then_some(""))?;
    let pair: Vec<_> = [url.username(), ":", password].into_iter().flat_map(percent_decode_str).collect();
    format!("Basic {}", BASE64_STANDARD.encode(pair)).try_into().ok()
}
