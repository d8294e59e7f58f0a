//! `/api/v1/login`: the web UI's password and sessions.

use std::net::IpAddr;
use std::time::Duration;

use axum::response::IntoResponse;
use axum::{Extension, Json};
use http::{HeaderMap, StatusCode};
use mews_admin::login::SESSION_LIFETIME;
use mews_callers::Operator;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Input, Params};
use crate::{App, Routes};
use mews_endpoints::cookies;
use mews_endpoints::error::Result;

/// Anyone may send these requests, so they get little room.
type Small<T> = Input<T, 8192>;

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(login_state, log_in))
        .routes(routes!(set_password))
        .routes(routes!(password_link))
        .routes(routes!(log_out))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Link {
    /// The token of a one-time link.
    token: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LoginState {
    has_password: bool,
    link_is_live: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Login {
    password: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPassword {
    /// The token of a one-time link.
    token: String,
    password: String,
}

#[derive(Serialize, ToSchema)]
struct PasswordLink {
    token: String,
    url: String,
}

/// Whether there is a password to log in with, and whether a link can still set one.
#[utoipa::path(get, path = "/api/v1/login", tag = "login", security(()), params(Link), responses((status = OK, body = LoginState)))]
async fn login_state(api: App, Params(link): Params<Link>) -> Result<Json<LoginState>> {
    let link_is_live = api.admin.login.is_password_link(&link.token.unwrap_or_default()).await?;
    Ok(Json(LoginState { has_password: api.admin.login.has_password().await?, link_is_live }))
}

/// Sets the session cookie. 403 for a wrong password, and 429 after too many.
#[utoipa::path(post, path = "/api/v1/login", tag = "login", security(()), request_body = Login, responses((status = NO_CONTENT)))]
async fn log_in(
    api: App,
    peer: Extension<IpAddr>,
    headers: HeaderMap,
    input: Small<Login>,
) -> Result<impl IntoResponse> {
    let session = api.admin.login.log_in(&input.0.password, peer.0).await?;
    Ok((StatusCode::NO_CONTENT, cookies::set_session(&headers, &api.url(), session, SESSION_LIFETIME)))
}

/// Spends a one-time link on a new password, ends every session, and logs in.
#[utoipa::path(post, path = "/api/v1/login/password", tag = "login", security(()), request_body = NewPassword, responses((status = NO_CONTENT)))]
async fn set_password(api: App, headers: HeaderMap, input: Small<NewPassword>) -> Result<impl IntoResponse> {
    let session = api.admin.login.set_password(&input.0.token, &input.0.password).await?;
    Ok((StatusCode::NO_CONTENT, cookies::set_session(&headers, &api.url(), session, SESSION_LIFETIME)))
}

/// Makes a link for choosing a password. It works once, within a day, and ends any earlier one.
#[utoipa::path(post, path = "/api/v1/login/link", tag = "login", responses((status = OK, body = PasswordLink)))]
async fn password_link(api: App, by: Extension<Operator>) -> Result<Json<PasswordLink>> {
    let token = api.admin.login.password_link(&by).await?;
    Ok(Json(PasswordLink { url: api.set_up_url(&token), token }))
}

/// Ends the cookie's session.
#[utoipa::path(post, path = "/api/v1/logout", tag = "login", responses((status = NO_CONTENT)))]
async fn log_out(api: App, headers: HeaderMap) -> Result<impl IntoResponse> {
    api.admin.login.log_out(&cookies::session(&headers).unwrap_or_default()).await?;
    Ok((StatusCode::NO_CONTENT, cookies::set_session(&headers, &api.url(), String::new(), Duration::ZERO)))
}
