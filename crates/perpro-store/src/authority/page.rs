//! Part of a list.

use perpro_db::Value;

use super::sql;
use crate::table::int;

/// Which delegations, approvals or agents to list. They come newest first.
#[derive(Clone, Copy, Debug)]
pub struct Page<'a> {
    /// Only this principal's.
    pub principal: Option<&'a str>,
    /// Only this agent's.
    pub agent: Option<&'a str>,
    /// Also delegations that have ended, and approvals that no longer wait.
    pub all: bool,
    /// Only those with a lower id, or for agents a lower `place`: give that of the last one on the page before.
    pub before: Option<u64>,
    /// The most to list.
    pub limit: u32,
}

impl Default for Page<'_> {
    fn default() -> Self {
        Self { principal: None, agent: None, all: false, before: None, limit: 100 }
    }
}

impl Page<'_> {
    /// Ends `select` with these conditions and the page's own. Each condition has one `?`.
    pub(super) fn query(
        &self,
        select: &str,
        id: &str,
        conditions: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> (String, Vec<Value>) {
        let mut query = format!("{select} WHERE {id} < $1");
        let mut parameters = vec![int(self.before.unwrap_or(u64::MAX))];
        for (condition, value) in conditions.into_iter().chain(self.agent.map(|agent| ("agent = ?", sql::hash(agent))))
        {
            parameters.push(value);
            query += &format!(" AND {}", condition.replace('?', &format!("${}", parameters.len())));
        }
        (format!("{query} ORDER BY {id} DESC LIMIT {}", self.limit), parameters)
    }

    pub(super) fn of_principal(&self) -> Option<(&'static str, Value)> {
        self.principal.map(|principal| ("principal = ?", sql::hash(principal)))
    }
}
