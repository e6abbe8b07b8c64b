//! A guard's query for facts: checked at the start, run for each call, and run again under lock by a write.

use std::sync::Arc;

use perpro_db::{Type, Value as Stored};
use perpro_policy::{Filter, Kind, Value, rule};
use perpro_sql::Lock;

use super::{Decision, Trace};
use crate::{
    Data, Failure, Flaw, Refusal,
    authority::{Action, Facts},
    call::Participant,
    tool::Tool,
};

/// The tool's action, with the facts and arguments that a delegation of it may name.
pub(crate) async fn declare(name: &str, tool: &Tool, data: Option<&Data>) -> Result<Action, Flaw> {
    let (Some(statement), Some(data)) = (&tool.facts, data) else { return Ok(tool.delegable()) };
    let at = ["tools", name, "facts"];
    statement
        .verify_with(&data.database, |name| tool.guard.argument_type(name))
        .await
        .map_err(|error| Flaw::in_statement(&at, error))?;
    let plan = statement.plan_read(&|_: &str, _: &str, _: bool| Ok(Arc::new(Filter::All)));
    let plan = plan.map_err(|error| Flaw::new(&at, error, ""))?;
    let mut columns = data.database.describe(&plan.query.sql).await.map_err(|error| Flaw::new(&at, error, ""))?.columns;
    columns.truncate(columns.len().saturating_sub(plan.ids()));
    let kind = |of: &Type| match of {
        Type::Integer => Some(Kind::Long),
        Type::Text | Type::Uuid | Type::Enum => Some(Kind::String),
        Type::Decimal { scale: Some(1..) } => Some(Kind::Decimal),
        _ => None,
    };
    Ok(columns.iter().fold(tool.delegable(), |action, column| action.fact(column.name.as_str(), kind(&column.ty))))
}

/// A query that finds no row has met a foreign or a missing record, which read the same.
pub(super) async fn read(decision: &Decision, trace: &Trace) -> Result<Option<Facts>, Refusal> {
    let (Some(statement), Some(Data { database, .. })) = (&decision.tool.facts, &trace.core.data) else {
        return Ok(None);
    };
    let arguments = decision.tool.bind(statement, &trace.arguments, database.dialect());
    let row = statement.facts(database, &decision.actor, &arguments).await?;
    row.map(|row| Some(typed(row))).ok_or_else(|| Refusal::denied(rule::OUT_OF_SCOPE_RECORD))
}

/// `changing` is the type that the transaction is about to change, if that is known.
pub(super) async fn confirm(
    decision: &Decision,
    trace: &Trace,
    transaction: &mut dyn Participant,
    changing: Option<&str>,
) -> Result<(), Refusal> {
    let (Some(statement), Some(Data { database, .. })) = (&decision.tool.facts, &trace.core.data) else {
        return Ok(());
    };
    let arguments = decision.tool.bind(statement, &trace.arguments, database.dialect());
    let only_reads_them = changing.is_some_and(|changing| statement.types().iter().all(|read| **read != *changing));
    let lock = if only_reads_them { Lock::Share } else { Lock::Update };
    match transaction.lock_facts(statement, database, &decision.actor, &arguments, lock).await?.map(typed) {
        Some(facts) if facts == decision.facts => Ok(()),
        Some(_) => Err(Refusal::failed(Failure::told("The records changed while it was being decided. Try again."))),
        None => Err(Refusal::denied(rule::OUT_OF_SCOPE_RECORD)),
    }
}

fn typed(row: perpro_sql::Facts) -> Facts {
    row.into_iter().fold(Facts::new(), |facts, (name, stored)| {
        let exact = match &stored {
            Stored::Bool(value) => Some(Value::Bool(*value)),
            Stored::Text(text) => Some(text.as_str().into()),
            // A sum of integers is a decimal on a database server.
            Stored::Integer(_) | Stored::Decimal(_) if stored.as_i64().is_some() => stored.as_i64().map(Value::Long),
            Stored::Decimal(digits) => Value::parse(Kind::Decimal, digits).ok(),
            _ => None,
        };
        match exact {
            Some(value) => facts.with(name, value),
            None => facts.with_inexact(name, stored.to_json()),
        }
    })
}
