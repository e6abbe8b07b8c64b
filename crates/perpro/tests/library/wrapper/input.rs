//! Servers that ask the client for input, or fail to give a list.

use perpro::{Call, Coverage, check::Dispatch};
use rmcp::{ErrorData, RoleServer, service::RequestContext};

use super::*;
use crate::shop::ROWS;

/// Writes, and then asks for more input. If it is given any, it says what.
#[derive(Clone)]
struct Asking;

impl ServerHandler for Asking {
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let db = Call::try_from(&context)?.sqlx::<sqlx::Sqlite>();
        sqlx::query("update invoice set cents = 0 where id = 1").execute(&db).await.unwrap();
        if request.input_responses.is_none() && request.request_state.is_none() {
            return Ok(InputRequiredResult::from_request_state("asked").into());
        }
        Ok(CallToolResult::success(vec![ContentBlock::text(json!(request.input_responses).to_string())]).into())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = json!({"type": "object"}).as_object().unwrap().clone();
        Ok(ListToolsResult::with_all_items(vec![Tool::new("write", "Writes", schema)]))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Err(ErrorData::internal_error("the prompts are elsewhere", None))
    }
}

async fn asking(db: &TestDatabase) -> Guarded<Asking> {
    let store = Store::in_folder(db.folder().join("store")).await.unwrap();
    let builder = shop::declared(db).await.store(store).without_delegation(["*"]).exempt("old", "it is trusted");
    let pool = sqlx::SqlitePool::connect(db.url()).await.unwrap();
    builder.sqlx(pool).wrap(Asking).await.unwrap().caller(alice())
}

#[tokio::test]
async fn a_round_of_input_commits_nothing_and_reaches_no_guarded_tool() {
    let db = TestDatabase::new(perpro::db::Dialect::Sqlite).await;
    let server = asking(&db).await;
    let client = connect(server.clone()).await;
    let answered = |tool| {
        let answers = [("how".to_owned(), json!({"cents": 9, "password": "hunter2"}))].into();
        client.call_tool(request(tool, json!({})).with_input_responses(answers).with_request_state("asked"))
    };
    for result in [client.call_tool(request("write", json!({}))).await, answered("write").await] {
        assert!(json!(result.unwrap()).to_string().contains("The tool failed. It asked the client for more input."));
    }
    let asked = server.dispatcher().dispatch(alice(), "old".into(), json!({})).await;
    assert!(asked.contains("InputRequired"), "{asked}");
    let cents = db.query("select cents from invoice where id = 1", &[]).await.unwrap();
    assert_eq!(cents.first().unwrap().get::<i64>(0).unwrap(), ROWS[0][2]);

    assert!(json!(answered("old").await.unwrap()).to_string().contains("hunter2"));
    let recorded = last_call(server.perpro()).await.metadata;
    assert!(recorded["input_responses"]["how"]["cents"] == 9 && !recorded.to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_list_that_fails_leaves_the_others_and_an_incomplete_inventory() {
    let db = TestDatabase::new(perpro::db::Dialect::Sqlite).await;
    let server = asking(&db).await;
    assert_eq!(server.inventory().coverage("write"), Some(&Coverage::Guarded));
    assert!(server.perpro().guard("write").unwrap().schema().is_some());
    let report = server.inventory().verify().unwrap_err().to_string();
    assert!(report.ends_with("The server failed to list its prompts.\nCoverage is incomplete."), "{report}");
}
