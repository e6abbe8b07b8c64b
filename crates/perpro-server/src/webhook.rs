//! Announcing each request that waits for approval, as Standard Webhooks describes.
//!
//! Attempts are due at fixed times after the request, and each is claimed in the store. So replicas share the work,
//! and a restart goes on where the last process stopped.

mod settings;

use std::{error::Error, sync::Arc, time::Duration};

use http::header::CONTENT_TYPE;
use jiff::{SignedDuration, Timestamp};
use perpro::authority::{Approval, ApprovalState, By, Page, Requested};
use serde_json::json;
use tokio::{sync::Semaphore, task::JoinSet, time::sleep};

pub(crate) use self::settings::Webhook;
pub use self::settings::WebhookSettings;
use crate::{console::approval_url, ops::Server, outbound};

/// Seconds from the request to each attempt.
const SCHEDULE: &[i64] = &[0, 3, 15, 60, 300, 900, 1800, 3600, 7200, 14_400, 28_800, 43_200, 64_800];
const LOOK_EVERY: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 16;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Runs until it is dropped.
pub(crate) async fn announce(server: Server) {
    let (mut deliveries, mut newest, turns) = (JoinSet::new(), 0, Arc::new(Semaphore::new(AT_ONCE)));
    loop {
        // The readiness check reports a store that is down.
        for approval in pending_after(&server, newest).await.unwrap_or_default().into_iter().rev() {
            newest = approval.id;
            deliveries.spawn(deliver(server.clone(), approval, turns.clone()));
        }
        while deliveries.try_join_next().is_some() {}
        sleep(LOOK_EVERY).await;
    }
}

/// Newest first.
async fn pending_after(server: &Server, id: u64) -> Result<Vec<Approval>> {
    let (served, mut found, mut page) = (server.served(), Vec::<Approval>::new(), Page::default());
    while served.site.config().webhook.is_some() {
        let (listed, had) = (served.site.perpro().authority().approvals(page).await?, found.len());
        found.extend(listed.into_iter().filter(|approval| approval.id > id));
        if found.len() - had < page.limit as usize {
            break;
        }
        page.before = found.last().map(|approval| approval.id);
    }
    Ok(found)
}

async fn deliver(server: Server, approval: Approval, turns: Arc<Semaphore>) {
    let due = |attempt| Some(approval.created + SignedDuration::from_secs(*SCHEDULE.get(attempt)?));
    // Of the attempts that fell due while no server ran, only the last is made.
    for attempt in (0..SCHEDULE.len()).filter(|attempt| due(attempt + 1).is_none_or(|next| next > Timestamp::now())) {
        let wait = due(attempt).and_then(|due| due.duration_since(Timestamp::now()).try_into().ok());
        sleep(wait.unwrap_or_default()).await;
        let _turn = turns.acquire().await;
        match make_attempt(&server, &approval, attempt).await {
            Ok(true) => return,
            Ok(false) => {}
            Err(error) => tracing::warn!(approval = approval.id, attempt = attempt + 1, %error, "the webhook failed"),
        }
    }
}

/// Whether nothing is left to do.
async fn make_attempt(server: &Server, approval: &Approval, attempt: usize) -> Result<bool> {
    let served = server.served();
    let (perpro, delivered) = (served.site.perpro(), format!("webhook:{}", approval.id));
    let Some(webhook) = &Webhook::of(served.site.config())? else { return Ok(false) };
    let state = match perpro.authority().approval(approval.id, By::Operator("")).await {
        Err(perpro::authority::Error::NotFound(..)) => return Ok(true),
        found => found?.state,
    };
    if state != ApprovalState::Pending || perpro.store().is_claimed(&delivered).await? {
        return Ok(true);
    }
    if !perpro.store().claim(&format!("{delivered}:{attempt}"), approval.expires).await? {
        return Ok(false);
    }
    // Without its address, which may hold a secret.
    let status = post(webhook, approval, &server.base_url()).await.map_err(reqwest::Error::without_url)?;
    if !status.is_success() {
        return Err(format!("it answered {status}").into());
    }
    perpro.store().claim(&delivered, approval.expires).await?;
    Ok(true)
}

/// The arguments and facts stay behind: the API gives them to a client that may see them.
async fn post(webhook: &Webhook, approval: &Approval, base: &str) -> reqwest::Result<http::StatusCode> {
    let Approval { id, created, expires, call: Requested { principal, agent, tool, action, .. }, .. } = approval;
    let data = json!({
        "id": id, "principal": principal, "agent": agent, "tool": tool, "action": action, "expires": expires,
        "url": approval_url(base, *id),
    });
    let body = json!({ "type": "approval.pending", "timestamp": created, "data": data }).to_string();
    let (id, now) = (format!("approval_{id}_{}", created.as_microsecond()), Timestamp::now().as_second());
    let request = outbound::client(&webhook.url, TIMEOUT)?
        .post(webhook.url.clone())
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-signature", webhook.signature(&id, now, &body))
        .header("webhook-id", id)
        .header("webhook-timestamp", now);
    Ok(request.body(body).send().await?.status())
}
