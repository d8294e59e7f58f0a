//! Signing in to servers with OAuth.

mod relay;

use axum::extract::{Path, RawQuery};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use http::{HeaderMap, header};
use mews_admin::sign_ins::{FinishedSignIn, StartedSignIn};
use mews_callers::Operator;
use mews_contract::{Error, ErrorKind};
use mews_oauth::CALLBACK_PATH;
use serde::Deserialize;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Input, Params, Which};
use crate::servers::OneServer;
use crate::{App, Routes};
use mews_endpoints::error::{Language, Result};

const SERVERS_PAGE: &str = "/mcp-settings";
const MEDIA_PAGE: &str = "/media";

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(start_sign_in))
        .routes(routes!(sign_in_callback))
        .routes(routes!(finish_sign_in))
        .routes(routes!(sign_out))
        .routes(routes!(client_document))
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct SignInHolder {
    /// For a server with `oauth.perAgent`.
    agent: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PastedRedirect {
    /// The address that the browser was sent back to.
    url: String,
}

/// Finds the server's authorization server, and gives the page where a person signs in.
#[utoipa::path(post, path = "/api/v1/mcp/servers/{id}/oauth/start", tag = "sign-in", params(Which), request_body = SignInHolder, responses((status = OK, body = StartedSignIn)))]
async fn start_sign_in(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    headers: HeaderMap,
    holder: Input<SignInHolder>,
) -> Result<Json<StartedSignIn>> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let started =
        api.admin.sign_in_flows.start_sign_in(&by, &which.id, holder.0.agent.as_deref(), &api.local_url, host).await?;
    if !started.redirect_uri.ends_with(CALLBACK_PATH) {
        // The operator's login is for the host that they reached Mews by.
        let base = api.gateway.snapshot.config().public_url.clone().unwrap_or_else(|| format!("http://{host}"));
        relay::listen(&started.redirect_uri, format!("{base}{CALLBACK_PATH}")).await;
    }
    Ok(Json(started))
}

/// Where an authorization server sends the browser back to. Leads on to the page of the server.
#[utoipa::path(get, path = "/api/v1/mcp/oauth/callback", tag = "sign-in", security(()), responses((status = SEE_OTHER)))]
async fn sign_in_callback(api: App, RawQuery(query): RawQuery) -> Response {
    let base = api.gateway.snapshot.config().base_path().to_owned();
    // The state is good once, so the work goes on if the browser leaves.
    let finishing =
        tokio::spawn(async move { api.admin.sign_in_flows.finish_sign_in(&query.unwrap_or_default()).await });
    // Names and codes hold nothing that a query would have to escape.
    let location = match finishing.await.unwrap_or_else(|error| Err(Error::invalid(error))) {
        Ok(FinishedSignIn { server, owned_by, outcome }) => {
            let page = if owned_by.as_deref() == Some("media") { MEDIA_PAGE } else { SERVERS_PAGE };
            match outcome {
                Ok(()) => format!("{page}?signedIn={server}"),
                Err(error) => format!("{page}?signInError={}&server={server}", error.code()),
            }
        }
        Err(error) => format!("{SERVERS_PAGE}?signInError={}", error.code()),
    };
    ([(header::CACHE_CONTROL, "no-store")], Redirect::to(&(base + &location))).into_response()
}

/// Finishes a sign-in whose browser could not reach Mews.
#[utoipa::path(post, path = "/api/v1/mcp/oauth/finish", tag = "sign-in", request_body = PastedRedirect, responses((status = OK, body = OneServer)))]
async fn finish_sign_in(api: App, language: Language, pasted: Input<PastedRedirect>) -> Result<Json<OneServer>> {
    let url = pasted.0.url.trim().trim_matches(['"', '\'', '<', '>']);
    let query = url.split('#').next().and_then(|url| url.split_once('?'));
    let (_, query) = query.ok_or_else(|| Error::invalid("url: give the whole address, with the part after `?`"))?;
    let FinishedSignIn { server, outcome, .. } = api.admin.sign_in_flows.finish_sign_in(query).await?;
    outcome?;
    Ok(Json(OneServer { server: api.admin.servers.server(&server, language.0).await? }))
}

/// Deletes the tokens, and asks the authorization server to revoke them.
#[utoipa::path(delete, path = "/api/v1/mcp/servers/{id}/oauth", tag = "sign-in", params(Which, SignInHolder), responses((status = OK, body = OneServer)))]
async fn sign_out(
    api: App,
    by: Extension<Operator>,
    which: Path<Which>,
    language: Language,
    holder: Params<SignInHolder>,
) -> Result<Json<OneServer>> {
    api.admin.sign_in_flows.sign_out(&by, &which.id, holder.0.agent.as_deref()).await?;
    Ok(Json(OneServer { server: api.admin.servers.server(&which.id, language.0).await? }))
}

/// The client metadata document of Mews, if `public_url` is https.
#[utoipa::path(get, path = "/api/v1/mcp/oauth/client.json", tag = "sign-in", security(()), responses((status = OK, body = Object)))]
async fn client_document(api: App) -> Result<Json<Value>> {
    Ok(Json(
        api.admin
            .sign_in_flows
            .client_document()
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "client_document_absent"))?,
    ))
}
