//! Looks in replies for a count or a sum over everybody's rows.

use std::collections::HashMap;

use perpro_policy::{Filter, action};
use perpro_sql::Scope;

use super::{
    probe::Probe,
    reply::Reply,
    world::{Result, Sample, World},
};
use crate::Guard;

/// A reply with more numbers is a list, and not a total.
const MAX_TOTALS: usize = 8;

/// The count, and the sum of each amount.
type Sums = Vec<(String, f64)>;

/// The sums of each type, over one principal's rows or over all.
#[derive(Default)]
pub(super) struct Totals(HashMap<(String, Option<usize>), Sums>);

impl Totals {
    /// A number that every principal was given, and that is a total over all rows rather than over their own.
    pub async fn given_away(
        &mut self,
        world: &World,
        guard: &Guard,
        probes: &[(usize, Probe)],
    ) -> Result<Option<String>> {
        let Some((who, first)) = probes.first().filter(|_| probes.len() > 1) else { return Ok(None) };
        let is_near = |one: f64, other: f64| (one - other).abs() < 0.006;
        let given: Vec<_> = probes.iter().flat_map(|(_, probe)| plain_numbers(world, probe)).collect();
        let mut numbers: Vec<_> =
            first.reply.numbers().filter(|number| *number > 1.0 && !given.contains(number)).collect();
        numbers.sort_by(f64::total_cmp);
        numbers.dedup();
        numbers.retain(|number| probes.iter().all(|(_, probe)| probe.reply.numbers().any(|other| other == *number)));
        let is_list =
            |probe: &Probe| probe.reply.objects.len() > MAX_TOTALS || probe.reply.numbers().count() > 4 * MAX_TOTALS;
        if numbers.is_empty() || numbers.len() > MAX_TOTALS || is_list(first) {
            return Ok(None);
        }
        for sample in world.near(guard) {
            let own = self.of(world, sample, Some(*who)).await?;
            numbers.retain(|number| own.iter().all(|(_, own)| !is_near(*number, *own)));
        }
        for sample in world.near(guard) {
            let all = self.of(world, sample, None).await?;
            let is_given = |whole: f64| numbers.iter().any(|number| is_near(*number, whole));
            if let Some((of, whole)) = all.iter().find(|(_, whole)| is_given(*whole)) {
                return Ok(Some(format!(
                    "every principal is told {whole}, the total of `{of}` over all of {}",
                    sample.name
                )));
            }
        }
        Ok(None)
    }

    async fn of(&mut self, world: &World, sample: &Sample, who: Option<usize>) -> Result<Sums> {
        let key = (sample.name.to_string(), who);
        if let Some(table) = sample.table.as_ref().filter(|_| !self.0.contains_key(&key)) {
            let filter = match who.and_then(|who| world.actors.get(who)) {
                Some(actor) => actor.filter(&sample.name, action::READ, false)?,
                None => Filter::All.into(),
            };
            self.0.insert(key.clone(), table.totals(filter).await?);
        }
        Ok(self.0.get(&key).cloned().unwrap_or_default())
    }
}

/// The numbers that a call brought, and those in the records that it rightly returned.
fn plain_numbers(world: &World, probe: &Probe) -> Vec<f64> {
    let listed: Vec<_> = probe.entry.iter().flat_map(|entry| &entry.records).collect();
    let rows =
        listed.iter().flat_map(|(name, ids)| ids.iter().filter_map(|id| world.samples.get(name.as_str())?.all.get(id)));
    Reply::new(&serde_json::json!([probe.call.arguments, listed, rows.collect::<Vec<_>>()]).to_string())
        .numbers()
        .collect()
}
