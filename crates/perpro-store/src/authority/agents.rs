//! Agents: their names, and the switch that stops each.

use perpro_db::Row;
use perpro_ledger::{Event, Kind};
use serde::Serialize;
use serde_json::json;

use super::{Actor, By, Page, Register, sql};
use crate::{
    Batch, Result,
    table::{Source, int},
};

const SELECT: &str = "SELECT about, stopped, place FROM perpro_agent";

/// An agent that was named, stopped or delegated to. Others need no record, and can call all the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Agent {
    /// Its identifier, as tokens give it.
    pub id: String,
    /// What people call it.
    pub name: Option<String>,
    /// Whether every call that it makes is denied.
    pub stopped: bool,
    /// Its place in the list, for [`Page::before`].
    pub place: u64,
}

impl Register<'_> {
    /// Lists agents. A principal's are those that they have ever delegated to.
    pub async fn agents(self, page: Page<'_>) -> Result<Vec<Agent>> {
        let theirs = "agent IN (SELECT agent FROM perpro_delegation WHERE principal = ?)";
        let (query, parameters) = page.query(SELECT, "place", page.principal.map(|name| (theirs, sql::hash(name))));
        self.0.database().query(&query, &parameters).await?.iter().map(read).collect()
    }

    /// Changes an agent, and records that if it made a difference.
    pub async fn change_agent(
        self,
        id: &str,
        by: By<'_>,
        change: impl FnOnce(&mut Agent) + Send + 'static,
    ) -> Result<Agent> {
        let (id, by, store) = (id.to_owned(), Actor::from(by), self.0.clone());
        self.work(move |batch| {
            Box::pin(async move {
                let place = batch.change_authority();
                let before = enrol(batch, &id, place).await?;
                let mut agent = before.clone();
                change(&mut agent);
                if agent != before {
                    let values = [i64::from(agent.stopped).into(), sql::json(&(&id, &agent.name))?, sql::hash(&id)];
                    let update = "UPDATE perpro_agent SET stopped = $1, about = $2 WHERE agent = $3";
                    batch.transaction().execute(update, &values).await?;
                    let details = &json!({ "name": agent.name, "stopped": agent.stopped, "by": by.label() });
                    let place = agent.place.to_string();
                    let event = Event { agent: Some(&id), details, ..Event::new(Kind::Agent, &place) };
                    batch.append(event.entry(store.redactor()));
                }
                Ok(agent)
            })
        })
        .await
    }
}

/// The agent's record, which is made at `place` if there is none.
pub async fn enrol(batch: &mut Batch, id: &str, place: u64) -> Result<Agent> {
    if let Some(agent) = find(batch.transaction(), id).await? {
        return Ok(agent);
    }
    let agent = Agent { id: id.into(), name: None, stopped: false, place };
    let insert = "INSERT INTO perpro_agent (agent, place, stopped, about) VALUES ($1, $2, 0, $3)";
    batch.transaction().execute(insert, &[sql::hash(id), int(place), sql::json(&(id, &agent.name))?]).await?;
    Ok(agent)
}

pub async fn is_stopped(source: &mut impl Source, id: &str) -> Result<bool> {
    Ok(find(source, id).await?.is_some_and(|agent| agent.stopped))
}

async fn find(source: &mut impl Source, id: &str) -> Result<Option<Agent>> {
    source.rows(&format!("{SELECT} WHERE agent = $1"), &[sql::hash(id)]).await?.first().map(read).transpose()
}

fn read(row: Row<'_>) -> Result<Agent> {
    let (id, name) = sql::read_json(row, 0)?;
    Ok(Agent { id, name, stopped: row.get(1)?, place: row.get(2)? })
}
