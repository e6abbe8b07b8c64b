//! A tool whose body is one SQL statement.

use std::sync::Arc;

use perpro::{Call, Data, Effects, Failure, Flaw, Guard, db::Limit};
use perpro_sql::{Statement, StatementKind};
use rmcp::model::{Tool, ToolAnnotations};

use super::Shares;
use crate::{config::ToolConfig, ops::Limits};

pub struct SqlTool {
    pub statement: Statement,
    pub listing: Tool,
}

impl SqlTool {
    pub async fn new(name: &str, config: &ToolConfig, sql: &str, data: &Data) -> Result<(Self, Guard), Flaw> {
        let at = ["tools", name, "sql"];
        let in_statement = |error| Flaw::in_statement(&at, error);
        let mut statement = data.rewriter.parse(sql).map_err(in_statement)?;
        let (kind, params) = (statement.kind(), config.params.clone().unwrap_or_default());
        if let Some(missing) = statement.parameters().iter().find(|name| !params.0.contains_key(&***name)) {
            let known = params.0.keys().map(String::as_str);
            let flaw = Flaw::unknown(&at, "parameter", missing, known, "add it to `params`, with its type");
            return Err(Flaw { span: sql.find(&format!(":{missing}")).map(|start| start..start), ..flaw });
        }
        let action = config.action.as_deref().unwrap_or(kind.action());
        if action == perpro::policy::action::READ && kind != StatementKind::Read {
            let fix = "remove `action`, or name what the statement does";
            return Err(Flaw::new(&["tools", name, "action"], "a `read` tool cannot write", fix));
        }
        if config.unscoped.is_some() {
            return Err(Flaw::new(&["tools", name, "unscoped"], "a statement is always scoped", "remove `unscoped`"));
        }
        if action != kind.action() && config.resource.0.is_empty() {
            statement = statement.requiring(action);
        }

        let schema = Arc::new(params.schema());
        let guard =
            statement.types().iter().cloned().fold(config.guard(action), Guard::touches).arguments(schema.clone());
        let guard = if kind == StatementKind::Read { guard.read_only() } else { guard.database_only() };
        let guard = if statement.types().is_empty() { guard.unscoped("its statement names no table") } else { guard };
        statement.verify_with(&data.database, |name| guard.argument_type(name)).await.map_err(in_statement)?;
        let hints = ToolAnnotations::new()
            .read_only(guard.effects() == Effects::None)
            .destructive(matches!(kind, StatementKind::Update | StatementKind::Delete))
            .open_world(false);
        let description = config.description.clone().map(Into::into);
        let listing = Tool::new_with_raw(name.to_owned(), description, schema).with_annotations(hints);
        Ok((Self { statement, listing }, guard))
    }

    pub async fn run(&self, call: Call, shares: &Shares, limits: &Limits) -> Result<String, Failure> {
        let _share = shares.take(call.subject()).await;
        Ok(call.statement(&self.statement, Limit { rows: limits.rows, bytes: limits.result_bytes }).await?)
    }
}
