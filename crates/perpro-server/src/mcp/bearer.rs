//! The server as an OAuth resource: bearer tokens (RFC 6750), and where to get one (RFC 9728).

use std::sync::atomic::{AtomicU64, Ordering};

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, header::WWW_AUTHENTICATE};
use perpro::Caller;
use serde_json::{Map, Value, json};

use crate::{
    Config,
    auth::Rejection,
    headers::bearer_token,
    ops::{Served, Server, Unserved},
};

pub const METADATA: &str = "/.well-known/oauth-protected-resource";
pub const ENDPOINT_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

/// Who bears the request's token. The error is `None` if it has no token.
pub async fn caller(served: &Served, headers: &HeaderMap) -> Result<Caller, Option<Rejection>> {
    served.tokens.caller(bearer_token(headers).ok_or(None)?).await.map_err(Some)
}

/// Tells the client how to get a token, and only the operator what was wrong with this one.
pub fn challenge(server: &Server, config: &Config, headers: &HeaderMap, rejection: Option<Rejection>) -> Response {
    rejection.iter().for_each(explain);
    let (status, reason, error, message) = match rejection {
        None => (StatusCode::UNAUTHORIZED, "no_token", None, "Send a token as `Authorization: Bearer TOKEN`."),
        Some(Rejection::Invalid(_)) => {
            let message = "The token was not accepted. The server's log says why.";
            (StatusCode::UNAUTHORIZED, "invalid_token", Some("invalid_token"), message)
        }
        Some(Rejection::Scope(_)) => {
            (StatusCode::FORBIDDEN, "invalid_token", Some("insufficient_scope"), "The token lacks a required scope.")
        }
        Some(Rejection::Unavailable(_)) => {
            let message = "Tokens cannot be checked just now. Nothing was done; try again shortly.";
            return server.refuse(Unserved::new(StatusCode::SERVICE_UNAVAILABLE, "provider", message));
        }
    };
    let mut challenge = format!("Bearer resource_metadata=\"{}{ENDPOINT_METADATA}\"", config.server.base_url(headers));
    challenge.extend(error.map(|error| format!(", error=\"{error}\"")));
    if !config.identity.scopes.is_empty() {
        challenge += &format!(", scope=\"{}\"", config.identity.scopes.join(" "));
    }
    ([(WWW_AUTHENTICATE, challenge)], server.refuse(Unserved::new(status, reason, message))).into_response()
}

pub async fn metadata(State(server): State<Server>, headers: HeaderMap) -> Json<Map<String, Value>> {
    let served = server.served();
    let Config { server: settings, identity, .. } = served.site.config();
    let fields = [
        ("resource", json!(settings.base_url(&headers) + "/mcp")),
        ("bearer_methods_supported", json!(["header"])),
        ("authorization_servers", json!(identity.issuer.as_slice())),
        ("scopes_supported", json!(identity.scopes)),
    ];
    // RFC 9728, section 3.2: a parameter with no values is left out.
    Json(
        fields.into_iter().filter(|(_, value)| *value != json!([])).map(|(name, value)| (name.into(), value)).collect(),
    )
}

/// Logs at most one rejection a second, because anyone can cause one.
fn explain(rejection: &Rejection) {
    static LAST_SECOND: AtomicU64 = AtomicU64::new(0);
    let now = jsonwebtoken::get_current_timestamp();
    if LAST_SECOND.swap(now, Ordering::Relaxed) != now {
        tracing::warn!(because = rejection.to_string(), "rejected a token");
    }
}
