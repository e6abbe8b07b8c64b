//! Making, revoking and listing delegations.

use jiff::Timestamp;
use perpro_db::{Row, Value};
use perpro_ledger::{Event, Kind, Redactor};
use perpro_policy::delegation::{Amount, Budget, Delegation, Effect, Revocation, State, Terms};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{Actor, By, Holder, Page, Register, agents, sql, tally};
use crate::{
    Batch, Result,
    table::{Source, int},
};

/// The most delegations of one principal, agent and action that have not ended.
pub const MAX_DELEGATIONS: u64 = 10_000;
/// The most of those that have budgets. One call may read them all while it holds up every other.
pub const MAX_BUDGETED: u64 = 1_000;

pub const SELECT: &str = "SELECT id, terms, created, revoked, revocation FROM perpro_delegation";

/// A delegation as it stands now.
#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    /// The delegation.
    #[serde(flatten)]
    pub delegation: Delegation,
    /// Where it is in its life.
    pub state: State,
    /// Each of its budgets.
    pub usage: Vec<Usage>,
}

/// How much of a budget is taken.
#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    /// The budget.
    pub budget: Budget,
    /// What counts against it now.
    pub used: Amount,
    /// What is left.
    pub left: Amount,
}

impl Register<'_> {
    /// Makes a delegation, unless its holder already has [`MAX_DELEGATIONS`], or [`MAX_BUDGETED`].
    pub async fn delegate(self, terms: Terms, by: By<'_>) -> Result<Option<Delegation>> {
        let (by, store) = (Actor::from(by), self.0.clone());
        self.work(move |batch| {
            Box::pin(async move {
                let (holder, created) = (Holder::of(&terms).key(), batch.now());
                if is_full(batch, &holder, !terms.budgets.is_empty()).await? {
                    return Ok(None);
                }
                let delegation = Delegation { id: batch.change_authority(), terms, created, revoked: None };
                insert(batch, &delegation, holder).await?;
                let details = json!({ "terms": delegation.terms, "by": by.label() });
                record(batch, store.redactor(), Kind::Delegation, &delegation, &details);
                Ok(Some(delegation))
            })
        })
        .await
    }

    /// Ends a delegation, unless it has ended already. Gives `None` if `by` has no such delegation.
    pub async fn revoke(self, id: u64, by: By<'_>) -> Result<Option<Delegation>> {
        let (by, store) = (Actor::from(by), self.0.clone());
        self.work(move |batch| {
            Box::pin(async move {
                let found = find(batch.transaction(), id).await?;
                let Some(mut delegation) = found.filter(|one| by.may_act_for(&one.terms.principal)) else {
                    return Ok(None);
                };
                revoke(batch, store.redactor(), &mut delegation, &by.label()).await?;
                Ok(Some(delegation))
            })
        })
        .await
    }

    /// One delegation.
    pub async fn delegation(self, id: u64) -> Result<Option<Listed>> {
        let Some(delegation) = find(&mut self.0.database(), id).await? else { return Ok(None) };
        self.listed(delegation).await.map(Some)
    }

    /// Lists delegations.
    pub async fn delegations(self, page: Page<'_>) -> Result<Vec<Listed>> {
        let live = (!page.all).then(|| ("ends > ?", sql::time(Timestamp::now())));
        let (query, parameters) = page.query(SELECT, "id", live.into_iter().chain(page.of_principal()));
        self.list(&query, &parameters).await
    }

    /// A holder's newest delegations that have ended.
    pub async fn ended(self, holder: &Holder) -> Result<Vec<Listed>> {
        let query = format!("{SELECT} WHERE holder = $1 AND ends <= $2 ORDER BY id DESC LIMIT 20");
        self.list(&query, &[holder.key(), sql::time(Timestamp::now())]).await
    }

    /// How much is taken of each of a delegation's budgets.
    pub async fn usage(self, delegation: &Delegation) -> Result<Vec<Usage>> {
        let mut usage = Vec::new();
        if !delegation.terms.budgets.is_empty() {
            let mut snapshot = self.0.database().snapshot().await?;
            let accounts = tally::read(&mut snapshot, delegation, Timestamp::now()).await?;
            snapshot.rollback().await;
            usage.extend(delegation.terms.budgets.iter().zip(accounts).map(|(budget, account)| Usage {
                budget: budget.clone(),
                used: account.used,
                left: budget.limit - account.used,
            }));
        }
        Ok(usage)
    }

    async fn list(self, query: &str, parameters: &[Value]) -> Result<Vec<Listed>> {
        let delegations: Vec<_> = self.0.database().query(query, parameters).await?.iter().map(read).collect();
        let mut listed = Vec::new();
        for delegation in delegations {
            listed.push(self.listed(delegation?).await?);
        }
        Ok(listed)
    }

    async fn listed(self, delegation: Delegation) -> Result<Listed> {
        Ok(Listed { state: delegation.state(Timestamp::now()), usage: self.usage(&delegation).await?, delegation })
    }
}

pub fn read(row: Row<'_>) -> Result<Delegation> {
    let revoked = sql::read_optional_time(row, 3)?.zip(row.get(4)?).map(|(time, number)| Revocation { time, number });
    Ok(Delegation { id: row.get(0)?, terms: sql::read_json(row, 1)?, created: sql::read_time(row, 2)?, revoked })
}

pub async fn erase(batch: &mut Batch, principal: &str) -> Result<()> {
    let principal = [sql::hash(principal)];
    let rows = batch.transaction().query(&format!("{SELECT} WHERE principal = $1 ORDER BY id"), &principal).await?;
    let redactor = Redactor::default();
    for mut delegation in rows.iter().map(read).collect::<Result<Vec<_>>>()? {
        revoke(batch, &redactor, &mut delegation, "erasure").await?;
    }
    let theirs = "WHERE delegation IN (SELECT id FROM perpro_delegation WHERE principal = $1)";
    for table in ["perpro_spend", "perpro_budget"] {
        batch.transaction().execute(&format!("DELETE FROM {table} {theirs}"), &principal).await?;
    }
    batch.transaction().execute("DELETE FROM perpro_delegation WHERE principal = $1", &principal).await?;
    batch.change_authority();
    Ok(())
}

async fn find(source: &mut impl Source, id: u64) -> Result<Option<Delegation>> {
    source.rows(&format!("{SELECT} WHERE id = $1"), &[int(id)]).await?.first().map(read).transpose()
}

async fn is_full(batch: &mut Batch, holder: &Value, has_budget: bool) -> Result<bool> {
    let live = "SELECT count(*) FROM perpro_delegation WHERE holder = $1 AND ends > $2";
    let budgeted = format!("{live} AND EXISTS (SELECT 1 FROM perpro_budget WHERE delegation = id)");
    let values = [holder.clone(), sql::time(batch.now())];
    let count = sql::count(batch.transaction(), live, &values).await?;
    Ok(count >= MAX_DELEGATIONS
        || has_budget
            && count >= MAX_BUDGETED
            && sql::count(batch.transaction(), &budgeted, &values).await? >= MAX_BUDGETED)
}

async fn insert(batch: &mut Batch, delegation: &Delegation, holder: Value) -> Result<()> {
    let Delegation { id, terms, created, .. } = delegation;
    let insert = "INSERT INTO perpro_delegation (id, holder, principal, agent, gate, ends, created, terms) \
                  VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    let values = [
        int(*id),
        holder,
        sql::hash(&terms.principal),
        sql::hash(&terms.agent),
        i64::from(terms.effect == Effect::RequireApproval).into(),
        terms.expires.map_or(i64::MAX.into(), sql::time),
        sql::time(*created),
        sql::json(terms)?,
    ];
    batch.transaction().execute(insert, &values).await?;
    tally::open(batch.transaction(), delegation).await?;
    agents::enrol(batch, &terms.agent, *id).await.map(drop)
}

async fn revoke(batch: &mut Batch, redactor: &Redactor, delegation: &mut Delegation, by: &str) -> Result<()> {
    let time = batch.now();
    if !delegation.state(time).has_ended() {
        let number = batch.change_authority();
        // It ends at 0, so that no clock is far enough behind to see it in force.
        let update = "UPDATE perpro_delegation SET ends = 0, revoked = $1, revocation = $2 WHERE id = $3";
        batch.transaction().execute(update, &[sql::time(time), int(number), int(delegation.id)]).await?;
        delegation.revoked = Some(Revocation { time, number });
        record(batch, redactor, Kind::Revocation, delegation, &json!({ "by": by }));
    }
    Ok(())
}

fn record(batch: &mut Batch, redactor: &Redactor, kind: Kind, delegation: &Delegation, details: &Json) {
    let Terms { principal, agent, on, .. } = &delegation.terms;
    let records = &perpro_policy::delegation::Target::ids(on);
    let id = &delegation.id.to_string();
    batch.append(Event { kind, id, principal: Some(principal), agent: Some(agent), records, details }.entry(redactor));
}
