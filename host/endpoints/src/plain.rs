//! Listing and calling tools over plain HTTP: for outside clients, for the bridge, and for an operator's try.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Path, Query, Request, State};
use axum::response::Response;
use bytes::Bytes;
use http::StatusCode;
use mews_callers::{Client, Identity, Operator};
use mews_contract::UNKNOWN_TOOL;
use mews_gateway::Gateway;
use mews_wire::{Id, Object, Reply, Rules, code, headers, method};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{self, Result};
use crate::relay::Relay;
use crate::{Api, body};

/// After this long an answer begins, for the sake of proxies. It is as late as they allow, since it fixes the status.
const QUIET: Duration = Duration::from_secs(25);

pub fn router() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(list_tools))
        .routes(routes!(call_tool))
        .routes(routes!(list_bridge_tools))
        .routes(routes!(call_bridge_tool))
        .routes(routes!(call_as_agent))
}

/// A call. The outside route also takes it as the `params` of a JSON-RPC request, and then answers with a response.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used: a call is never decoded")]
struct ToolCall {
    name: String,
    #[schema(value_type = Option<Object>)]
    arguments: (),
}

/// The caller's tools.
#[utoipa::path(get, path = "/api/v1/mcp/tools/list", tag = "tools", security(("agent" = [])), responses((status = OK, description = "`{tools}`", body = Object)))]
async fn list_tools(api: State<Arc<Api>>, Extension(identity): Extension<Identity>, request: Request) -> Response {
    ask(&api.gateway, Client::plain(identity, request.into_parts().0.headers), method::LIST_TOOLS, Object::EMPTY, None)
        .await
}

/// Calls a tool. Errors are JSON-RPC error responses.
#[utoipa::path(post, path = "/api/v1/mcp/tools/call", tag = "tools", security(("agent" = [])), request_body = ToolCall, responses((status = OK, description = "The tool's result", body = Object)))]
async fn call_tool(api: State<Arc<Api>>, Extension(identity): Extension<Identity>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let (max_bytes, max_depth) = api.gateway.mcp.request_limits();
    let client = Client::plain(identity, std::mem::take(&mut head.headers));
    let invalid = async |status, id: Option<Id>, problem: String, body| {
        let refusal = Reply::error(code::INVALID_REQUEST, problem);
        Box::pin(api.gateway.auditor.record_malformed(&client, body, &refusal)).await;
        body::reply(status, id.as_ref(), refusal)
    };
    let bytes = match body::read(body, max_bytes).await {
        Ok(bytes) => bytes,
        Err(error) => return invalid(error::status(&error), None, error.to_string(), Bytes::new()).await,
    };
    let posted = match Object::parse(bytes.clone(), Rules::strict(max_depth)) {
        Ok(posted) => posted,
        Err(error) => return invalid(StatusCode::BAD_REQUEST, None, error.to_string(), bytes).await,
    };
    let id = posted.shared("id").and_then(Id::new);
    let detour = head.extensions.get().and_then(|forwardable| {
        let home = api.gateway.mcp.home_of_calls(&client, None)?;
        Some((Relay::new(&api.gateway, *forwardable, &head, &client, bytes.clone()), home))
    });
    let (params, envelope) = match posted.string("method").as_deref() {
        Some(method::CALL_TOOL) => (posted.object("params").unwrap_or_default(), Some(id)),
        Some(_) => {
            return invalid(StatusCode::BAD_REQUEST, id, "this route takes only `tools/call`".into(), bytes).await;
        }
        None => (posted, None),
    };
    let here = ask(&api.gateway, client, method::CALL_TOOL, params, envelope);
    match detour {
        Some((relay, home)) => Box::pin(relay.deliver(home, here)).await,
        None => here.await,
    }
}

/// The turn's tools.
#[utoipa::path(get, path = "/api/v1/internal/cli-mcp/tools/list", tag = "bridge", security(("turn" = [])), responses((status = OK, description = "`{tools}`", body = Object)))]
async fn list_bridge_tools(api: State<Arc<Api>>, identity: Extension<Identity>, request: Request) -> Response {
    list_tools(api, identity, request).await
}

/// Calls a tool in the turn.
#[utoipa::path(post, path = "/api/v1/internal/cli-mcp/tools/call", tag = "bridge", security(("turn" = [])), request_body = ToolCall, responses((status = OK, description = "The tool's result", body = Object)))]
async fn call_bridge_tool(api: State<Arc<Api>>, identity: Extension<Identity>, request: Request) -> Response {
    call_tool(api, identity, request).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Folder {
    /// The caller's folder, for a server of a project or one that runs in its caller's folder.
    folder: Option<String>,
}

/// Calls a tool as this agent, on the usual path.
#[utoipa::path(post, path = "/api/v1/agents/{name}/call", tag = "agents", params(("name" = String, Path), Folder), request_body = ToolCall, responses((status = OK, description = "The tool's result", body = Object)))]
async fn call_as_agent(
    api: State<Arc<Api>>,
    operator: Extension<Operator>,
    Path(name): Path<String>,
    Query(Folder { folder }): Query<Folder>,
    mut request: Request,
) -> Result<Response> {
    let identity = api.gateway.auth.act_as(&operator, &name)?;
    let encoded = folder.map(|folder| utf8_percent_encode(&folder, NON_ALPHANUMERIC).to_string());
    if let Some(folder) = encoded.and_then(|folder| folder.try_into().ok()) {
        request.headers_mut().insert(headers::PROJECT, folder);
    }
    Ok(call_tool(api, Extension(identity), request).await)
}

/// `envelope` is the id of the JSON-RPC request that the call came in, if it did.
async fn ask(
    gateway: &Arc<Gateway>,
    client: Client,
    method: &str,
    params: Object,
    envelope: Option<Option<Id>>,
) -> Response {
    let request = mews_wire::Request { id: Id::from(0), method: method.to_owned(), params };
    let mut answering = gateway.mcp.answer(client, request);
    let Ok(reply) = timeout(QUIET, answering.reply()).await else {
        return body::late_json(async move {
            let whole = axum::body::to_bytes(respond(answering.reply().await, envelope).into_body(), usize::MAX);
            String::from_utf8_lossy(&whole.await.unwrap_or_default()).into_owned()
        });
    };
    respond(reply, envelope)
}

fn respond(reply: Option<Reply>, envelope: Option<Option<Id>>) -> Response {
    let reply = reply.unwrap_or_else(|| Reply::error(code::INTERNAL_ERROR, "the call was cancelled"));
    let own_code = reply.payload().get("data").and_then(|data| data.get("mews/code")?.as_str());
    let (status, reply) = match (&reply, reply.error_code()) {
        (Reply::Result(result), _) if envelope.is_none() => {
            return body::json(StatusCode::OK, result.raw().clone().into_bytes());
        }
        (Reply::Result(_), _) => (StatusCode::OK, reply),
        _ if own_code.as_deref() == Some(UNKNOWN_TOOL) => (
            StatusCode::NOT_FOUND,
            reply.map(|error| error.patched(&[("code", Some(&code::METHOD_NOT_FOUND.to_string()))])),
        ),
        (_, Some(code::INVALID_PARAMS)) => (StatusCode::BAD_REQUEST, reply),
        _ => (StatusCode::BAD_GATEWAY, reply),
    };
    body::reply(status, envelope.flatten().as_ref(), reply)
}
