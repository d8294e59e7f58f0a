//! `/api/v1/turns` and `/api/v1/runs`.

use axum::Json;
use axum::extract::Path;
use http::StatusCode;
use mews_contract::{Host, OwnTools, RunInfo, TurnInput};
use mews_endpoints::Api;
use mews_endpoints::error::Result;
use mews_gateway::OpenedTurn;
use mews_store::TurnOutcome;
use mews_wire::headers::BRIDGE_PATH;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Input, Params, Which};
use crate::{App, DELETED, Deleted, Routes};

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(open_turn))
        .routes(routes!(check_cli))
        .routes(routes!(end_turn))
        .routes(routes!(get_run))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct NewTurn {
    id: String,
    /// Dies when the turn ends, or 2 hours after its last use.
    secret: String,
    run_id: Option<String>,
    mcp_url: String,
    /// Ready for ACP's `session/new`.
    #[schema(value_type = Vec<Object>)]
    mcp_servers: Vec<Value>,
    /// The definitions, each with `returnDirectly`.
    #[schema(value_type = Vec<Object>)]
    tools: Vec<mews_wire::Object>,
    /// What is left out because the host has it itself.
    native_tools: Vec<&'static str>,
    /// A line for the system prompt on how the host names the tools.
    prompt_hint: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CliToCheck {
    agent: String,
    /// Absolute paths that the CLI will reach by itself.
    #[schema(value_type = Vec<String>)]
    paths: Vec<std::path::PathBuf>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CheckedCli {
    own_tools: OwnTools,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Ending {
    /// `completed` unless given. After `failed` or `abandoned`, the next turn of the run is a retry.
    #[param(value_type = Option<String>)]
    outcome: Option<TurnOutcome>,
}

#[derive(Serialize, ToSchema)]
struct OneRun {
    run: RunInfo,
}

/// Every ACP agent launches processes, while HTTP is optional; so only a host that is known to take it gets that.
fn acp_entry(api: &Api, host: Host, mcp_url: &str, secret: &str) -> Value {
    let pair = |name: &str, value: String| json!({"name": name, "value": value});
    if host == Host::ClaudeCode {
        return json!({"type": "http", "name": "mews", "url": mcp_url, "headers": [pair("Authorization", format!("Bearer {secret}"))]});
    }
    let env =
        [pair("MEWS_BRIDGE_URL", format!("{}{BRIDGE_PATH}", api.local_url)), pair("MEWS_BRIDGE_SECRET", secret.into())];
    json!({"name": "mews", "command": api.helper.to_string_lossy(), "args": ["stdio"], "env": env})
}

/// Opens a turn. Nothing that its caller sends later can change what is bound here.
#[utoipa::path(post, path = "/api/v1/turns", tag = "turns", request_body = TurnInput, responses((status = CREATED, body = NewTurn)))]
async fn open_turn(api: App, input: Input<TurnInput>) -> Result<(StatusCode, Json<NewTurn>)> {
    let OpenedTurn { id, secret, run_id, tools, native_tools, prompt_hint, host } =
        api.gateway.turns.open_turn(input.0).await?;
    let mcp_url = format!("{}/mcp", api.local_url);
    let mcp_servers = vec![acp_entry(&api, host, &mcp_url, &secret)];
    Ok((
        StatusCode::CREATED,
        Json(NewTurn { id, secret, run_id, mcp_url, mcp_servers, tools, native_tools, prompt_hint }),
    ))
}

/// Says which of a CLI's own tools the agent may use; 409 if a path holds or lies in a protected place.
#[utoipa::path(post, path = "/api/v1/turns/check", tag = "turns", request_body = CliToCheck, responses((status = OK, body = CheckedCli)))]
async fn check_cli(api: App, input: Input<CliToCheck>) -> Result<Json<CheckedCli>> {
    Ok(Json(CheckedCli {
        own_tools: mews_decision::check_cli(&api.gateway.snapshot.load_full(), &input.0.agent, &input.0.paths).await?,
    }))
}

/// Ends a turn, and with it its secret.
#[utoipa::path(delete, path = "/api/v1/turns/{id}", tag = "turns", params(Which, Ending), responses((status = OK, body = Deleted)))]
async fn end_turn(api: App, which: Path<Which>, ending: Params<Ending>) -> Result<Json<Deleted>> {
    api.gateway.turns.end_turn(&which.id, ending.0.outcome.unwrap_or(TurnOutcome::Completed)).await?;
    Ok(DELETED)
}

/// A run's status.
#[utoipa::path(get, path = "/api/v1/runs/{id}", tag = "turns", params(Which), responses((status = OK, body = OneRun)))]
async fn get_run(api: App, which: Path<Which>) -> Result<Json<OneRun>> {
    Ok(Json(OneRun { run: api.gateway.turns.run(&which.id).await? }))
}
