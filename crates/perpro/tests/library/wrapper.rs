//! The rmcp wrapper, as rmcp's own client meets it.

mod input;
pub mod server;

use std::sync::{Arc, Mutex};

use perpro::{Builder, Caller, Guard, Outcome, Store, Unguarded, db::testing::TestDatabase, mcp::Guarded};
use rmcp::{
    RoleClient, ServerHandler, ServiceError, ServiceExt,
    model::*,
    service::{PeerRequestOptions, RunningService},
    transport::{
        StreamableHttpClientTransport, StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_client::StreamableHttpClientTransportConfig,
        streamable_http_server::session::local::LocalSessionManager,
    },
};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use self::server::Notes;
use crate::{
    notes,
    shop::{self, alice, calls, last_call},
};

type Client = RunningService<RoleClient, ()>;

async fn wrapped(more: impl FnOnce(Builder) -> Builder) -> (Guarded<Notes>, TempDir) {
    let folder = TempDir::new().unwrap();
    let builder = notes::declared(&folder).await.guard("fail", Guard::read("Note")).exempt("health", "has no data");
    (more(builder).wrap(Notes::default()).await.unwrap(), folder)
}

/// Over a byte stream, as on stdio.
async fn connect(server: impl ServerHandler) -> Client {
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move { server.serve(theirs).await.unwrap().waiting().await });
    ().serve(ours).await.unwrap()
}

fn request(tool: &'static str, arguments: Json) -> CallToolRequestParams {
    CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone())
}

/// The result's text and decision, or the JSON-RPC error.
async fn call(client: &Client, tool: &'static str, arguments: Json) -> (String, Json) {
    match client.call_tool(request(tool, arguments)).await {
        Ok(result) => {
            (result.content[0].as_text().unwrap().text.clone(), json!(result.meta)["perpro/decision"].clone())
        }
        Err(error) => (message(error), Json::Null),
    }
}

fn message(error: ServiceError) -> String {
    let ServiceError::McpError(error) = error else { panic!("{error}") };
    error.message.into()
}

async fn tools(client: &Client) -> Vec<String> {
    client.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name.into()).collect()
}

async fn read(client: &Client, uri: &str) -> Result<Json, String> {
    let result = client.read_resource(ReadResourceRequestParams::new(uri)).await.map_err(message)?;
    Ok(json!(result.contents[0])["text"].clone())
}

#[tokio::test]
async fn a_tool_gets_its_call_and_an_unguarded_one_is_unknown() {
    let (server, _folder) = wrapped(|builder| builder).await;
    let client = connect(server.clone().caller(alice())).await;
    assert_eq!(tools(&client).await, ["fail", "health", "list"]);
    assert_eq!(call(&client, "list", json!({})).await, ("alice has 2".into(), Json::Null));
    assert_eq!(call(&client, "export", json!({})).await, call(&client, "missing", json!({})).await);
    assert_eq!(call(&client, "fail", json!({"how": 1})).await.1["rule"], "invalid_arguments");
    assert_eq!(calls(server.perpro()).await.len(), 4);
    assert!(call(&connect(Notes::default()).await, "list", json!({})).await.0.contains("without Perpro's wrapper"));
}

#[tokio::test]
async fn nobody_gets_in_without_a_principal() {
    let (server, _folder) = wrapped(|builder| builder).await;
    for server in [
        server.clone(),
        server.clone().caller(Caller { agent: None, ..alice() }),
        server.clone().resolver(async |_| Err("the session store is down".into())),
        server.clone().resolver(async |_| panic!("on purpose")),
    ] {
        let client = connect(server).await;
        assert_eq!(tools(&client).await, [""; 0]);
        assert_eq!(call(&client, "health", json!({})).await.1, json!({"outcome": "deny", "rule": "no_principal"}));
    }
    let rules: Vec<_> = calls(server.perpro()).await.into_iter().map(|entry| entry.rule.unwrap()).collect();
    assert_eq!(rules, ["no_principal"; 4]);
}

#[tokio::test]
async fn each_http_request_has_its_own_caller() {
    let (server, _folder) = wrapped(|builder| builder).await;
    let server = server.resolver(async |request| Ok(Caller::new(request.bearer().ok_or("no token")?, "claude")));
    let sessions = Arc::new(LocalSessionManager::default());
    let make = move || Ok(server.around(Notes::default()));
    let service = StreamableHttpService::new(make, sessions, StreamableHttpServerConfig::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).await });

    for (token, expected) in [(Some("alice"), "alice has 2"), (Some("bob"), "bob has 1"), (None, "Denied: ")] {
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        let config = token.into_iter().fold(config, |config, token| config.auth_header(token));
        let client = ().serve(StreamableHttpClientTransport::from_config(config)).await.unwrap();
        assert!(call(&client, "list", json!({})).await.0.starts_with(expected));
    }
}

#[tokio::test]
async fn a_tools_error_goes_to_the_host_and_not_to_the_agent() {
    let ((server, _folder), causes) = (wrapped(|builder| builder).await, Arc::new(Mutex::new(Vec::new())));
    let seen = causes.clone();
    let server = server.caller(alice()).on_refusal(move |_, refusal| {
        seen.lock().unwrap().push(std::error::Error::source(refusal).unwrap().to_string().contains("bob"));
    });
    let client = connect(server.clone()).await;
    for (how, text, outcome) in [
        ("result", "The tool failed.", "error"),
        ("error", "The tool failed.", "error"),
        ("literal", "The tool failed. Pick another day.", "error"),
        ("failure", "It is not known whether the action was done. Check before you repeat it.", "unknown"),
        ("panic", "The tool failed. It broke down.", "error"),
    ] {
        let decision = json!({"outcome": outcome, "rule": "tool_error"});
        assert_eq!(call(&client, "fail", json!({"how": how})).await, (text.into(), decision));
    }
    assert_eq!(*causes.lock().unwrap(), [true, true, true, true, false]);
    assert!(!json!(calls(server.perpro()).await).to_string().contains("bob"));
    assert_eq!(call(&client, "health", json!({})).await, ("the disk is full".into(), Json::Null));
}

#[tokio::test]
async fn a_cancelled_request_is_recorded() {
    let ((server, _folder), notes) = (wrapped(|builder| builder).await, Notes::default());
    let client = connect(server.around(notes.clone()).caller(alice())).await;
    let waiting = CallToolRequest::new(request("fail", json!({"how": "wait"})));
    let sent = client.send_cancellable_request(waiting.into(), PeerRequestOptions::no_options()).await.unwrap();
    notes.waiting.notified().await;
    sent.cancel(None).await.unwrap();
    call(&client, "list", json!({})).await;
    let cancelled =
        calls(server.perpro()).await.into_iter().find(|entry| entry.tool.as_deref() == Some("fail")).unwrap();
    assert_eq!((cancelled.outcome, cancelled.cause.as_deref()), (Some(Outcome::Error), Some("It was cancelled.")));
}

#[tokio::test]
async fn a_policy_reads_the_arguments_and_hides_tools() {
    let policy = r#"permit (principal, action, resource is Call::fail) when { resource.how == "literal" };"#;
    let (server, _folder) = wrapped(|builder| builder.cedar(policy)).await;
    let client = connect(server.caller(alice())).await;
    assert_eq!(tools(&client).await, ["fail", "health"]);
    assert_eq!(call(&client, "fail", json!({"how": "error"})).await.1["rule"], "tool_not_permitted");
    assert_eq!(call(&client, "fail", json!({"how": "literal"})).await.1["rule"], "tool_error");
    assert_eq!(call(&client, "list", json!({})).await.0, "Unknown tool.");
}

#[tokio::test]
async fn all_but_tools_stays_closed_while_tools_are_migrated() {
    let (server, _folder) = wrapped(|builder| builder.unguarded_tools(Unguarded::AllowWithWarning)).await;
    let client = connect(server.clone().caller(alice())).await;
    assert!(call(&client, "export", json!({})).await.0.contains("bob"));
    assert_eq!(client.list_all_resources().await.unwrap(), []);
    assert_eq!(client.list_all_resource_templates().await.unwrap(), []);
    assert_eq!(client.list_all_prompts().await.unwrap(), []);
    assert_eq!(message(client.get_prompt(GetPromptRequestParams::new("digest")).await.unwrap_err()), "Unknown prompt.");
    assert_eq!(read(&client, "notes://all").await, Err("Unknown resource.".into()));
    assert_eq!(last_call(server.perpro()).await.arguments, json!({"uri": "notes://all"}));
    client.complete_prompt_simple("digest", "about", "").await.unwrap_err();
    assert_eq!(json!(server.get_info().capabilities), json!({"prompts": {}, "resources": {}, "tools": {}}));
    assert!(server.inventory().to_string().starts_with("10 registered: 2 guarded, 7 unguarded, 0 bypassing, 1 exempt"));
}

#[tokio::test]
async fn resources_and_prompts_open_once_guarded_or_exempt() {
    let (server, _folder) = wrapped(|builder| {
        let builder = builder.guard("prompt:digest", Guard::read("Note")).exempt("resource:docs://{page}", "public");
        builder.guard("resource:note://{id}", Guard::read("Note").resource("Note", "id"))
    })
    .await;
    let client = connect(server.clone().caller(alice())).await;
    let listed: Vec<_> = client.list_all_resources().await.unwrap().into_iter().map(|resource| resource.uri).collect();
    assert_eq!(listed, ["docs://help"]);
    assert_eq!(client.list_all_resource_templates().await.unwrap().len(), 1);

    assert_eq!(read(&client, "note://1").await, Ok("alice".into()));
    assert_eq!(last_call(server.perpro()).await.records["Note"], ["1"]);
    assert_eq!(read(&client, "note://2").await.unwrap_err(), read(&client, "note://9").await.unwrap_err());
    assert_eq!(read(&client, "docs://help").await, Ok("anything".into()));
    for uri in ["notes://all", "docs://", "docs://a/b", "docs://..", "docs://%2E%2e%2fall", "docs://a?b"] {
        assert_eq!(read(&client, uri).await, Err("Unknown resource.".into()), "{uri}");
    }
    let prompt = client.get_prompt(GetPromptRequestParams::new("digest")).await.unwrap();
    assert!(json!(prompt).to_string().contains("Sum up 2 notes"));
    assert_eq!(call(&client, "resource:docs://{page}", json!({})).await.0, "Unknown tool.");
}

#[tokio::test]
async fn no_spelling_of_a_guarded_uri_comes_under_an_exemption() {
    let (server, _folder) = wrapped(|builder| {
        let builder = builder.guard("resource:docs://private/{id}", Guard::read("Note").resource("Note", "id"));
        builder.guard("resource:docs://drafts{?id}", Guard::read("Note")).exempt("resource:docs://{+page}", "public")
    })
    .await;
    let client = connect(server.clone().caller(alice())).await;
    let encoded = ["%70rivate/2", "%2570rivate/2", "private%2F2", "%2e/private/2", "%252e/private/2"];
    let untidy = ["./private/2", "private/./2", "private//2", "/private/2", "private/2/", "PRIVATE/2", "private\\2"];
    for path in encoded.into_iter().chain(untidy).chain(["drafts"]) {
        assert_eq!(read(&client, &format!("docs://{path}")).await, Err("Unknown resource.".into()), "{path}");
    }
    assert_eq!(read(&client, "docs://Guide/why%20not%3F/").await, Ok("anything".into()));
    assert_eq!(last_call(server.perpro()).await.arguments, json!({"page": "Guide/why not?/"}));
}

#[tokio::test]
async fn no_way_of_splitting_a_guarded_uri_comes_under_an_exemption() {
    let (server, _folder) = wrapped(|builder| {
        let guard = Guard::read("Note").resource("Note", "id");
        builder.guard("resource:docs://{+folder}/notes/{id}", guard).exempt("resource:docs://{+page}", "public")
    })
    .await;
    let client = connect(server.caller(alice())).await;
    assert_eq!(read(&client, "docs://a/notes/b/notes/2").await, Err("Unknown resource.".into()));
    assert_eq!(read(&client, "docs://a/notes/b/c").await, Ok("anything".into()));
}

perpro_db::suite!(a_scoped_connection_is_an_extractor);

async fn a_scoped_connection_is_an_extractor(db: TestDatabase) {
    let store = Store::in_folder(db.folder().join("store")).await.unwrap();
    let builder = shop::declared(&db).await.store(store).without_delegation(["*"]);
    let client = shop::with_driver!(db.dialect(), Db => {
        struct Billing;
        #[rmcp::tool_router(server_handler)]
        impl Billing {
            #[rmcp::tool]
            async fn read(&self, db: perpro::sqlx::Scoped<Db>) -> Result<String, perpro::Failure> {
                Ok(sqlx::query_scalar::<_, i64>("select count(*) from invoice").fetch_one(&db).await?.to_string())
            }
        }
        let pool = sqlx::Pool::<Db>::connect(db.url()).await.unwrap();
        connect(builder.sqlx(pool).wrap(Billing).await.unwrap().caller(shop::bob())).await
    });
    assert_eq!(call(&client, "read", json!({})).await.0, "2");
}
