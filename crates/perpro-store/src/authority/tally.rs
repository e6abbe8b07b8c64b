//! What has been spent of budgets.
//!
//! Each budget keeps its sum, so a call costs the same however many came before. One with a period also keeps what
//! each batch spent, to take it off the sum once it is too old to count.

use std::{collections::BTreeMap, mem, sync::Arc};

use jiff::Timestamp;
use perpro_db::{Result, Row, Transaction, Value, Write};
use perpro_ledger::Receipt;
use perpro_policy::delegation::{Amount, Delegation};

use super::sql;
use crate::table::int;

const BUDGET: &str = "delegation = $1 AND place = $2";
const INSERT_SPEND: &str =
    "INSERT INTO perpro_spend (delegation, place, spent, seq, amount) VALUES ($1, $2, $3, $4, $5)";

/// What a call takes from budgets: for each delegation, the cost to each of its budgets.
#[derive(Debug, Default)]
pub struct Charges(pub(super) Vec<(Arc<Delegation>, Vec<Amount>)>);

/// The budgets that one batch touches. Each is read once, and written once.
#[derive(Default)]
pub struct Tally {
    accounts: BTreeMap<u64, Vec<Account>>,
}

/// The state of one budget.
#[derive(Default)]
pub struct Account {
    pub used: Amount,
    /// No spend is older than this.
    oldest: Option<i64>,
    /// The spends up to this time are no longer in `used`, and have yet to be deleted.
    lapsed: Option<i64>,
    /// What this batch has spent, with the first entry that did.
    spent: Option<(Receipt, Amount)>,
    is_changed: bool,
}

impl Charges {
    /// Whether no budget was charged.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Tally {
    /// Reads a delegation's budgets, unless this batch has already.
    pub(super) async fn load(
        &mut self,
        store: &mut Transaction,
        delegation: &Delegation,
        now: Timestamp,
    ) -> Result<()> {
        if delegation.terms.budgets.is_empty() || self.accounts.contains_key(&delegation.id) {
            return Ok(());
        }
        let mut accounts = read(store, delegation, now).await?;
        for (place, account) in (0..).zip(&mut accounts) {
            let Some(lapsed) = account.lapsed.take() else { continue };
            let budget = [int(delegation.id), int(place), lapsed.into()];
            store.execute(&format!("DELETE FROM perpro_spend WHERE {BUDGET} AND spent <= $3"), &budget).await?;
            let first = format!("SELECT spent FROM perpro_spend WHERE {BUDGET} AND spent > $3 ORDER BY spent LIMIT 1");
            account.oldest = store.query(&first, &budget).await?.first().map(|row| row.get(0)).transpose()?;
            account.is_changed = true;
        }
        self.accounts.insert(delegation.id, accounts);
        Ok(())
    }

    pub(super) fn has_room(&self, delegation: &Delegation, costs: &[Amount]) -> bool {
        let accounts = self.accounts.get(&delegation.id).map_or(&[][..], Vec::as_slice);
        let mut each = delegation.terms.budgets.iter().zip(accounts).zip(costs);
        accounts.len() == costs.len() && each.all(|((budget, account), cost)| account.used + *cost <= budget.limit)
    }

    /// Takes the charges of the call that has this entry.
    pub(super) fn charge(&mut self, charges: &Charges, entry: Receipt) {
        for (delegation, costs) in &charges.0 {
            let accounts = self.accounts.get_mut(&delegation.id).into_iter().flatten();
            for ((budget, account), cost) in delegation.terms.budgets.iter().zip(accounts).zip(costs) {
                account.used = account.used + *cost;
                account.is_changed = true;
                if budget.period.is_some() && *cost != Amount::default() {
                    let time = entry.time.as_microsecond();
                    account.oldest = Some(account.oldest.map_or(time, |oldest| oldest.min(time)));
                    let (_, spent) = account.spent.get_or_insert((entry, Amount::default()));
                    *spent = *spent + *cost;
                }
            }
        }
    }

    /// Gives back what the call with this entry took, as far as that still counts.
    pub(super) async fn refund(
        &mut self,
        store: &mut Transaction,
        charges: &Charges,
        entry: Receipt,
        now: Timestamp,
    ) -> Result<()> {
        for (delegation, costs) in &charges.0 {
            self.load(store, delegation, now).await?;
            let accounts = self.accounts.get_mut(&delegation.id).into_iter().flatten();
            for (place, ((budget, account), cost)) in
                (0..).zip(delegation.terms.budgets.iter().zip(accounts).zip(costs))
            {
                if budget.period.is_none() || unspend(store, spend(delegation.id, place, entry), *cost).await? {
                    account.used = account.used - *cost;
                    account.is_changed = true;
                }
            }
        }
        Ok(())
    }

    /// Takes what has changed, as the writes that store it.
    pub(crate) fn take_writes(&mut self) -> Vec<Write> {
        let (mut sums, mut spends) = (Vec::new(), Vec::new());
        for (id, accounts) in mem::take(&mut self.accounts) {
            for (place, account) in (0..).zip(accounts).filter(|(_, account)| account.is_changed) {
                sums.push(vec![int(id), int(place), account.used.to_string().into(), account.oldest.into()]);
                let row =
                    |(entry, spent): (_, Amount)| [&spend(id, place, entry)[..], &[spent.to_string().into()]].concat();
                spends.extend(account.spent.map(row));
            }
        }
        let update = "UPDATE perpro_budget SET used = $3, oldest = $4 WHERE delegation = $1 AND place = $2";
        [(update, sums), (INSERT_SPEND, spends)].into_iter().filter(|(_, rows)| !rows.is_empty()).collect()
    }
}

/// Starts each of a new delegation's budgets at nothing.
pub async fn open(store: &mut Transaction, delegation: &Delegation) -> Result<()> {
    for (place, _) in (0..).zip(&delegation.terms.budgets) {
        let insert = "INSERT INTO perpro_budget (delegation, place, used) VALUES ($1, $2, '0')";
        store.execute(insert, &[int(delegation.id), int(place)]).await?;
    }
    Ok(())
}

/// A delegation's budgets as they are at `now`. There are none if it was erased.
pub async fn read(store: &mut Transaction, delegation: &Delegation, now: Timestamp) -> Result<Vec<Account>> {
    let id = int(delegation.id);
    let sums = "SELECT used, oldest FROM perpro_budget WHERE delegation = $1 ORDER BY place";
    let stored = |row: Row<'_>| Ok(Account { used: amount(row)?, oldest: row.get(1)?, ..Account::default() });
    let mut accounts =
        store.query(sums, std::slice::from_ref(&id)).await?.iter().map(stored).collect::<Result<Vec<_>>>()?;
    for (place, (budget, account)) in (0..).zip(delegation.terms.budgets.iter().zip(&mut accounts)) {
        let cutoff = budget.period.and_then(|period| now.checked_sub(period).ok()).map(Timestamp::as_microsecond);
        account.lapsed = cutoff.filter(|cutoff| account.oldest.is_some_and(|oldest| oldest <= *cutoff));
        if let Some(lapsed) = account.lapsed {
            let old = format!("SELECT amount FROM perpro_spend WHERE {BUDGET} AND spent <= $3");
            for row in store.query(&old, &[id.clone(), int(place), lapsed.into()]).await?.iter() {
                account.used = account.used - amount(row)?;
            }
        }
    }
    Ok(accounts)
}

/// Takes a call's cost out of what its batch spent, and says whether that still counted.
async fn unspend(store: &mut Transaction, call: [Value; 4], cost: Amount) -> Result<bool> {
    let select = format!(
        "SELECT amount, seq FROM perpro_spend WHERE {BUDGET} AND spent = $3 AND seq <= $4 ORDER BY seq DESC LIMIT 1"
    );
    let found = store.query(&select, &call).await?;
    let Some(batch) = found.first() else { return Ok(false) };
    let [delegation, place, spent, _] = call;
    let (key, rest) = ([delegation, place, spent, int(batch.get(1)?)], amount(batch)? - cost);
    // The serving role may not update a spend.
    store.execute(&format!("DELETE FROM perpro_spend WHERE {BUDGET} AND spent = $3 AND seq = $4"), &key).await?;
    store.execute(INSERT_SPEND, &[&key[..], &[rest.to_string().into()]].concat()).await?;
    Ok(true)
}

fn spend(delegation: u64, place: u64, entry: Receipt) -> [Value; 4] {
    [int(delegation), int(place), sql::time(entry.time), int(entry.seq)]
}

fn amount(row: Row<'_>) -> Result<Amount> {
    row.get::<&str>(0)?.parse().map_err(sql::damaged)
}
