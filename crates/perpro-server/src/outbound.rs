//! Requests to the OpenID provider and the webhook, which carry or fetch secrets.

use std::time::Duration;

use url::{Host, Url};

/// A client for `url`. It follows no redirect, and keeps what is meant for loopback from a proxy.
pub fn client(url: &Url, timeout: Duration) -> reqwest::Result<reqwest::Client> {
    let client = reqwest::Client::builder().timeout(timeout).redirect(reqwest::redirect::Policy::none());
    if is_loopback(url) { client.no_proxy() } else { client }.build()
}

pub fn require_secure(url: &Url) -> Result<(), String> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(url) => Ok(()),
        _ => Err(format!("{url} must use https; plain http is accepted on loopback only")),
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
