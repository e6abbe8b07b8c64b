//! Requests for approval, and the answers to them.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use perpro_db::Row;
use perpro_ledger::{Event, Kind};
use perpro_policy::delegation::Target;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Actor, By, Hindrance, Page, Register, sql};
use crate::{
    Batch, Result,
    table::{Source, int},
};

/// How long a request lasts, and a rejection.
const LIFETIME: SignedDuration = SignedDuration::from_hours(24);
/// How long after that it can still be listed. The ledger keeps it for good.
const KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A request is shown whole or not at all.
const MAX_REQUEST: usize = 256 << 10;
const SELECT: &str = "SELECT id, requested, state, created, expires, decided, answer FROM perpro_approval";

/// A request for a person to approve one exact call, once.
#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    /// Its number, which is the position of the ledger's entry that first asked for it.
    pub id: u64,
    /// The call.
    #[serde(flatten)]
    pub call: Requested,
    /// What has become of it.
    pub state: ApprovalState,
    /// When it was first asked for.
    pub created: Timestamp,
    /// When it lapses.
    pub expires: Timestamp,
    /// When it was approved or rejected.
    pub decided: Option<Timestamp>,
    /// By whom: `principal`, or `operator` and a name.
    pub by: Option<String>,
    /// Why it was rejected.
    pub reason: Option<String>,
}

/// A call as the person who approves it sees it, with secrets taken out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Requested {
    /// Whom the agent acts for.
    pub principal: String,
    /// The agent's identifier.
    pub agent: String,
    /// The tool's name.
    pub tool: String,
    /// The tool's action.
    pub action: String,
    /// The records that it names, or else the types that it touches.
    pub targets: Vec<Target>,
    /// The arguments, as the tool will get them.
    pub arguments: Json,
    /// What the host established.
    pub facts: Json,
}

/// What has become of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    /// It waits for a person.
    Pending,
    /// The agent may make the call.
    Approved,
    /// The agent may not.
    Rejected,
    /// The call was made.
    Spent,
    /// It lapsed unanswered or unused, or a new ledger key voided it.
    Expired,
}

/// A call that needs approval.
pub struct Petition {
    /// What an approval is bound to.
    pub digest: [u8; 32],
    /// What a request shows.
    pub call: Requested,
    /// The most requests of its agent that may wait for its principal.
    pub limit: u32,
}

impl Register<'_> {
    /// One approval.
    pub async fn approval(self, id: u64) -> Result<Option<Approval>> {
        find(&mut self.0.database(), id, Timestamp::now()).await
    }

    /// Lists approvals.
    pub async fn approvals(self, page: Page<'_>) -> Result<Vec<Approval>> {
        let now = Timestamp::now();
        let pending = (!page.all).then(|| ("state = 'pending' AND expires > ?", sql::time(now)));
        let (query, parameters) = page.query(SELECT, "id", pending.into_iter().chain(page.of_principal()));
        self.0.database().query(&query, &parameters).await?.iter().map(|row| read(row, now)).collect()
    }

    /// Approves a pending request, or rejects one that is not yet spent. The flag says whether this changed it. Gives
    /// `None` if `by` has no such request.
    pub async fn answer(self, id: u64, rejection: Option<String>, by: By<'_>) -> Result<Option<(Approval, bool)>> {
        let (by, store) = (Actor::from(by), self.0.clone());
        self.work(move |batch| {
            Box::pin(async move {
                let now = batch.now();
                let found = find(batch.transaction(), id, now).await?;
                let Some(asked) = found.filter(|asked| by.may_act_for(&asked.call.principal)) else { return Ok(None) };
                let (state, kind, expires) = match (asked.state, &rejection) {
                    (ApprovalState::Pending, None) => (ApprovalState::Approved, Kind::Approval, asked.expires),
                    (ApprovalState::Pending | ApprovalState::Approved, Some(_)) => {
                        (ApprovalState::Rejected, Kind::Rejection, now + LIFETIME)
                    }
                    _ => return Ok(Some((asked, false))),
                };
                let (by, reason) = (Some(by.label()), rejection.filter(|reason| !reason.is_empty()));
                let update =
                    "UPDATE perpro_approval SET state = $1, expires = $2, decided = $3, answer = $4 WHERE id = $5";
                let answer = sql::json(&(&by, &reason))?;
                let values = [state.to_string().into(), sql::time(expires), sql::time(now), answer, int(id)];
                batch.transaction().execute(update, &values).await?;
                let Requested { principal, agent, tool, targets, .. } = &asked.call;
                let (details, id) = (&json!({ "tool": tool, "by": by, "reason": reason }), &id.to_string());
                let records = &Target::ids(targets);
                let event = Event { kind, id, principal: Some(principal), agent: Some(agent), records, details };
                batch.append(event.entry(store.redactor()));
                Ok(Some((Approval { state, expires, decided: Some(now), by, reason, ..asked }, true)))
            })
        })
        .await
    }

    /// The request for this call that is pending, approved or rejected.
    pub async fn approval_for(self, digest: [u8; 32]) -> Result<Option<Approval>> {
        standing(&mut self.0.database(), digest, Timestamp::now()).await
    }
}

impl fmt::Display for ApprovalState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub async fn standing(source: &mut impl Source, digest: [u8; 32], now: Timestamp) -> Result<Option<Approval>> {
    let query = format!("{SELECT} WHERE digest = $1 AND expires > $2 AND state <> 'spent' ORDER BY id DESC LIMIT 1");
    source.rows(&query, &[digest.into(), sql::time(now)]).await?.first().map(|row| read(row, now)).transpose()
}

/// Opens a request for the entry that is appended next, unless too many wait or it is too long to keep.
pub async fn open(batch: &mut Batch, Petition { digest, call, limit }: Petition) -> Result<Hindrance> {
    let call_json = sql::json(&call)?;
    if call_json.as_bytes().is_some_and(|json| json.len() > MAX_REQUEST) {
        return Ok(Hindrance::Oversized);
    }
    let (id, now) = (batch.next_seq(), batch.now());
    let (store, principal, agent) = (batch.transaction(), sql::hash(&call.principal), sql::hash(&call.agent));
    let waiting = "SELECT count(*) FROM perpro_approval \
                   WHERE principal = $1 AND state = 'pending' AND expires > $2 AND agent = $3";
    if sql::count(store, waiting, &[principal.clone(), sql::time(now), agent.clone()]).await? >= limit.into() {
        return Ok(Hindrance::Crowded);
    }
    store.execute("DELETE FROM perpro_approval WHERE expires < $1", &[sql::time(now - KEPT)]).await?;
    let insert = "INSERT INTO perpro_approval \
                  (id, digest, principal, agent, created, expires, requested, state, answer) \
                  VALUES ($1, $2, $3, $4, $5, $6, $7, 'pending', '[null,null]')";
    let (created, expires) = (sql::time(now), sql::time(now + LIFETIME));
    store.execute(insert, &[int(id), digest.into(), principal, agent, created, expires, call_json]).await?;
    Ok(Hindrance::Waiting(id))
}

pub async fn spend(batch: &mut Batch, id: u64) -> Result<()> {
    batch.transaction().execute("UPDATE perpro_approval SET state = 'spent' WHERE id = $1", &[int(id)]).await?;
    Ok(())
}

/// Makes every request and answer lapse now.
pub async fn void(batch: &mut Batch) -> Result<()> {
    let now = sql::time(batch.now());
    batch.transaction().execute("UPDATE perpro_approval SET expires = $1 WHERE expires > $1", &[now]).await?;
    Ok(())
}

pub async fn erase(batch: &mut Batch, principal: &str) -> Result<()> {
    batch.transaction().execute("DELETE FROM perpro_approval WHERE principal = $1", &[sql::hash(principal)]).await?;
    Ok(())
}

pub async fn erase_record(batch: &mut Batch, record: &Target) -> Result<()> {
    // The pattern only spares reading them all: what LIKE might take for more than itself matches anything.
    let loose = |character: char| if character.is_ascii_alphanumeric() || character == ':' { character } else { '%' };
    let pattern: String = format!(" {record} ").chars().map(loose).collect();
    let (query, now) = (format!("{SELECT} WHERE requested LIKE $1"), batch.now());
    let rows = batch.transaction().query(&query, &[pattern.into()]).await?;
    for approval in rows.iter().map(|row| read(row, now)).collect::<Result<Vec<_>>>()? {
        if approval.call.targets.contains(record) {
            batch.transaction().execute("DELETE FROM perpro_approval WHERE id = $1", &[int(approval.id)]).await?;
        }
    }
    Ok(())
}

async fn find(source: &mut impl Source, id: u64, now: Timestamp) -> Result<Option<Approval>> {
    source.rows(&format!("{SELECT} WHERE id = $1"), &[int(id)]).await?.first().map(|row| read(row, now)).transpose()
}

fn read(row: Row<'_>, now: Timestamp) -> Result<Approval> {
    let ((by, reason), expires) = (sql::read_json(row, 6)?, sql::read_time(row, 4)?);
    let state = match serde_json::from_value(row.get::<&str>(2)?.into()).map_err(sql::damaged)? {
        ApprovalState::Pending | ApprovalState::Approved if expires <= now => ApprovalState::Expired,
        state => state,
    };
    let (created, decided) = (sql::read_time(row, 3)?, sql::read_optional_time(row, 5)?);
    Ok(Approval { id: row.get(0)?, call: sql::read_json(row, 1)?, state, created, expires, decided, by, reason })
}
