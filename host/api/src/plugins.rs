//! `/api/v1/plugins`.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{StatusCode, header};
use mews_admin::plugins::change::{PluginChange, Upload};
use mews_admin::plugins::replay::ReplayScope;
use mews_admin::plugins::too_large;
use mews_callers::Operator;
use mews_config::PluginMode;
use mews_contract::{Candidate, Error, ErrorKind, JsonObject, PluginInfo, Replay};
use mews_plugins::MAX_COMPONENT_BYTES;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Condition, Input, Params, Tagged};
use crate::{App, DELETED, Deleted, Routes};
use mews_endpoints::error::{Language, Refused, Result};
use mews_endpoints::{Api, body};

/// Base64 takes a third more, and the settings need a little room.
const MAX_UPLOAD_BYTES: usize = MAX_COMPONENT_BYTES / 3 * 4 + (1 << 20);

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_plugins, add_plugin))
        .routes(routes!(get_plugin, update_plugin, remove_plugin))
        .routes(routes!(roll_back_plugin))
        .routes(routes!(replay_settings))
        .routes(routes!(inspect_candidate))
        .routes(routes!(replay_candidate))
}

#[derive(Deserialize, IntoParams)]
struct Which {
    /// The plugin's name.
    name: String,
}

/// For a body that is the component itself.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Labels {
    name: Option<String>,
    sha256: Option<String>,
    mode: Option<PluginMode>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ComponentUpload {
    /// In Base64.
    component: String,
    /// Default: the name in its manifest.
    name: Option<String>,
    /// What the component must hash to.
    sha256: Option<String>,
    /// Default: that of the plugin that it replaces, else `enforce`.
    mode: Option<PluginMode>,
    /// Default: those of the plugin that it replaces.
    #[schema(value_type = Option<Object>)]
    settings: Option<JsonObject>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rollback {
    /// `embedded`, or the start of a version's SHA-256. Default: the version that was in use before.
    to: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Trial {
    /// Default: those that it has.
    #[schema(value_type = Option<Object>)]
    settings: Option<JsonObject>,
}

#[derive(Serialize, ToSchema)]
struct Plugins {
    plugins: Vec<PluginInfo>,
}

#[derive(Serialize, ToSchema)]
struct OnePlugin {
    plugin: PluginInfo,
}

/// A component as it is, or in JSON with its settings.
struct Uploaded(Upload);

impl FromRequest<Arc<Api>> for Uploaded {
    type Rejection = Refused;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let Params(labels) = Params::<Labels>::from_request_parts(&mut head, api).await?;
        let bytes = body::read(body, MAX_UPLOAD_BYTES).await;
        let bytes = bytes.map_err(|error| if error.kind == ErrorKind::TooLarge { too_large() } else { error })?;
        if !head.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
        {
            let change = PluginChange { mode: labels.mode, settings: None };
            return Ok(Self(Upload { component: bytes, name: labels.name, sha256: labels.sha256, change }));
        }
        // Megabytes of text, which would hold up a worker's calls.
        let decode = tokio::task::spawn_blocking(move || {
            let given: ComponentUpload = serde_json::from_slice(&bytes).map_err(Error::invalid)?;
            let not_base64 = |error| Error::invalid(format_args!("component: not Base64: {error}"));
            Ok::<_, Error>(Upload {
                component: BASE64_STANDARD.decode(given.component).map_err(not_base64)?.into(),
                name: given.name.or(labels.name),
                sha256: given.sha256.or(labels.sha256),
                change: PluginChange { mode: given.mode.or(labels.mode), settings: given.settings },
            })
        });
        Ok(Self(decode.await.map_err(Error::invalid)??))
    }
}

fn one_plugin(plugin: PluginInfo) -> Tagged<OnePlugin> {
    Tagged(plugin.etag.clone(), OnePlugin { plugin })
}

/// Every plugin, loaded or not.
#[utoipa::path(get, path = "/api/v1/plugins", tag = "plugins", responses((status = OK, body = Plugins)))]
async fn list_plugins(api: App, language: Language) -> Result<Json<Plugins>> {
    Ok(Json(Plugins { plugins: api.admin.plugin_manager.plugins(language.0).await? }))
}

/// Adds a component, or replaces the plugin of its name, on every replica. One that does not load is not stored.
#[utoipa::path(post, path = "/api/v1/plugins", tag = "plugins", params(Labels, Condition),
    request_body(content((ComponentUpload = "application/json"), ("application/wasm"))),
    responses((status = CREATED, body = OnePlugin)))]
async fn add_plugin(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    language: Language,
    upload: Uploaded,
) -> Result<(StatusCode, Tagged<OnePlugin>)> {
    Ok((
        StatusCode::CREATED,
        one_plugin(api.admin.plugin_manager.add_plugin(&by, upload.0, &condition.0, language.0).await?),
    ))
}

/// One plugin.
#[utoipa::path(get, path = "/api/v1/plugins/{name}", tag = "plugins", params(Which), responses((status = OK, body = OnePlugin)))]
async fn get_plugin(api: App, which: Path<Which>, language: Language) -> Result<Tagged<OnePlugin>> {
    Ok(one_plugin(api.admin.plugin_manager.plugin(&which.name, language.0).await?))
}

/// Sets its mode or its settings. Settings that the component refuses are not stored.
#[utoipa::path(put, path = "/api/v1/plugins/{name}", tag = "plugins", params(Which, Condition), request_body = PluginChange, responses((status = OK, body = OnePlugin)))]
async fn update_plugin(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
    language: Language,
    input: Input<PluginChange>,
) -> Result<Tagged<OnePlugin>> {
    Ok(one_plugin(api.admin.plugin_manager.update_plugin(&by, &which.name, input.0, &condition.0, language.0).await?))
}

/// Removes its file, versions and stored settings. A built-in plugin of its name is in use again.
#[utoipa::path(delete, path = "/api/v1/plugins/{name}", tag = "plugins", params(Which, Condition), responses((status = OK, body = Deleted)))]
async fn remove_plugin(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
) -> Result<Json<Deleted>> {
    api.admin.plugin_manager.remove_plugin(&by, &which.name, &condition.0).await?;
    Ok(DELETED)
}

/// Puts an earlier version in use.
#[utoipa::path(post, path = "/api/v1/plugins/{name}/rollback", tag = "plugins", params(Which, Condition), request_body = Rollback, responses((status = OK, body = OnePlugin)))]
async fn roll_back_plugin(
    api: App,
    by: Extension<Operator>,
    condition: Condition,
    which: Path<Which>,
    language: Language,
    input: Input<Rollback>,
) -> Result<Tagged<OnePlugin>> {
    let plugin = api
        .admin
        .plugin_manager
        .roll_back_plugin(&by, &which.name, input.0.to.as_deref(), &condition.0, language.0)
        .await?;
    Ok(one_plugin(plugin))
}

/// Lists the recorded calls whose verdict would change if this policy enforced these settings. Stores nothing.
#[utoipa::path(post, path = "/api/v1/plugins/{name}/replay", tag = "plugins", params(Which, ReplayScope), request_body = Trial, responses((status = OK, body = Replay)))]
async fn replay_settings(
    api: App,
    which: Path<Which>,
    language: Language,
    scope: Params<ReplayScope>,
    input: Input<Trial>,
) -> Result<Json<Replay>> {
    Ok(Json(api.admin.plugin_manager.replay_settings(&which.name, input.0.settings, scope.0, language.0).await?))
}

/// Checks a component as an upload would, and says what it is and asks for. Stores nothing.
#[utoipa::path(post, path = "/api/v1/plugin-candidates/inspect", tag = "plugins", params(Labels),
    request_body(content((ComponentUpload = "application/json"), ("application/wasm"))),
    responses((status = OK, body = Candidate)))]
async fn inspect_candidate(api: App, upload: Uploaded) -> Result<Json<Candidate>> {
    Ok(Json(api.admin.plugin_manager.inspect_plugin(upload.0).await?))
}

/// Runs a policy beside the enforced one of its name over the recorded calls, and lists the verdicts that differ.
#[utoipa::path(post, path = "/api/v1/plugin-candidates/replay", tag = "plugins", params(Labels, ReplayScope),
    request_body(content((ComponentUpload = "application/json"), ("application/wasm"))),
    responses((status = OK, body = Replay)))]
async fn replay_candidate(
    api: App,
    language: Language,
    scope: Params<ReplayScope>,
    upload: Uploaded,
) -> Result<Json<Replay>> {
    Ok(Json(api.admin.plugin_manager.replay_plugin(upload.0, scope.0, language.0).await?))
}
