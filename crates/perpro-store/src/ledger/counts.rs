//! Counts calls by outcome over time, from the index.

use std::{collections::BTreeMap, ops::Range};

use jiff::{SignedDuration, Timestamp};
use perpro_ledger::{
    Outcome,
    index::{self, MINUTE},
};
use serde::Serialize;

use super::Ledger;
use crate::{
    Error, Result,
    table::{self, Scan},
};

const MAX_STEPS: i64 = 100_000;

/// The calls in one step of time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Count {
    /// When the step starts.
    pub start: Timestamp,
    /// How many calls had each outcome. Every outcome is there.
    pub calls: BTreeMap<Outcome, u64>,
}

impl Ledger {
    /// The calls in each `step` of a period, the oldest first, empty steps too.
    ///
    /// Time is counted in whole minutes: the period is widened to them, and a step must be at least one.
    pub async fn counts(&self, period: Range<Timestamp>, step: SignedDuration) -> Result<Vec<Count>> {
        let start = period.start.as_microsecond().div_euclid(MINUTE) * MINUTE;
        let end = (period.end.as_microsecond() + MINUTE - 1).div_euclid(MINUTE) * MINUTE;
        let step = step.as_mins().min(i32::MAX.into()) * MINUTE;
        if step <= 0 || (end - start) / step > MAX_STEPS {
            return Err(Error::Invalid(format!("count in steps of a minute or more, and {MAX_STEPS} at most")));
        }
        let mut sums = vec![[0; Outcome::ALL.len()]; ((end - start + step - 1) / step).max(0) as usize];
        let mut add = |(time, outcome, change): (i64, Outcome, i16)| {
            let sums = (start..end).contains(&time).then(|| sums.get_mut(((time - start) / step) as usize));
            if let Some(sum) = sums.flatten().and_then(|sums| sums.get_mut(outcome as usize)) {
                *sum += i64::from(change);
            }
        };
        let mut snapshot = self.database.snapshot().await?;
        let indexed = crate::index::indexed(&mut snapshot).await?;
        let sql = "SELECT counts FROM perpro_segment WHERE latest >= $1 AND earliest < $2";
        for segment in snapshot.query(sql, &[start.into(), end.into()]).await?.iter() {
            index::counts(segment.get(0)?).for_each(&mut add);
        }
        snapshot.commit().await?;
        let mut scan = Scan::new(indexed + 1..=self.stored_head().await?.map_or(0, |head| head.size));
        while let Some(page) = scan.page(&mut &self.database).await? {
            table::rows(&page).filter_map(|row| Some(index::changes(&row, &row.view()?))).flatten().for_each(&mut add);
        }
        let count = |(number, sums): (i64, [i64; Outcome::ALL.len()])| Count {
            start: Timestamp::from_microsecond(start + number * step).unwrap_or(Timestamp::MIN),
            // The end of a call whose beginning was pruned takes back what is no longer there.
            calls: Outcome::ALL.into_iter().zip(sums.map(|sum| sum.try_into().unwrap_or(0))).collect(),
        };
        Ok((0..).zip(sums).map(count).collect())
    }
}
