//! `/api/v1/clients`.

use axum::extract::Path;
use axum::{Extension, Json};
use mews_callers::Operator;
use mews_clients::{Gate, Places};
use mews_contract::{ClientInfo, Connected, FileWithKeys, Outdated, ServerImport, Snippet};
use mews_moving::{Choices, ImportInput, PastedServer, SwitchOff, TOKEN_PLACEHOLDER};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::input::{Input, Params, Which};
use crate::{App, Routes};
use mews_endpoints::error::{Language, Result};

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_clients))
        .routes(routes!(preview_client))
        .routes(routes!(connect_client))
        .routes(routes!(disconnect_client))
        .routes(routes!(preview_servers))
        .routes(routes!(import_servers))
        .routes(routes!(files_with_keys))
        .routes(routes!(find_outdated))
        .routes(routes!(mend_outdated))
        .routes(routes!(parse_snippet))
        .routes(routes!(client_snippets))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ConnectInput {
    /// Also switch off the entries that Mews has imported, where their server works in Mews.
    switch_off: bool,
    /// Switch off every imported entry, also where its server does not work in Mews.
    switch_off_all: bool,
    /// Leave each server's own permission in force for the agent, so that Mews may ask as well as the client.
    ask: bool,
    places: Places,
}

impl ConnectInput {
    fn choices(&self) -> Choices {
        let switch_off = match self {
            Self { switch_off_all: true, .. } => SwitchOff::All,
            Self { switch_off: true, .. } => SwitchOff::Working,
            _ => SwitchOff::Nothing,
        };
        Choices { switch_off, ask: self.ask }
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct PlacesInput {
    places: Places,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PastedText {
    text: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Address {
    /// Where the client reaches Mews, if that is from another machine. The helper is then plain `mews`.
    url: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Clients {
    clients: Vec<ClientInfo>,
}

#[derive(Serialize, ToSchema)]
struct OneClient {
    client: ClientInfo,
}

#[derive(Serialize, ToSchema)]
struct FilesWithKeys {
    files: Vec<FileWithKeys>,
}

#[derive(Serialize, ToSchema)]
struct FoundOutdated {
    outdated: Outdated,
}

#[derive(Serialize, ToSchema)]
struct PastedServers {
    servers: Vec<PastedServer>,
}

#[derive(Serialize, ToSchema)]
struct Snippets {
    snippets: Vec<Snippet>,
    /// The text to replace by an agent's token.
    placeholder: &'static str,
}

fn helper(api: &App) -> String {
    mews_clients::lasting_path(&api.helper).display().to_string()
}

/// The clients, as they stand on Mews's machine.
#[utoipa::path(get, path = "/api/v1/clients", tag = "clients", params(Places), responses((status = OK, body = Clients)))]
async fn list_clients(api: App, language: Language, places: Params<Places>) -> Result<Json<Clients>> {
    Ok(Json(Clients { clients: api.moving.connector.clients(places.0, language.0).await? }))
}

/// What connecting with the same input would change for the client. Nothing is changed.
#[utoipa::path(post, path = "/api/v1/clients/{id}/connect/preview", tag = "clients", params(Which), request_body = ConnectInput, responses((status = OK, body = OneClient)))]
async fn preview_client(
    api: App,
    language: Language,
    which: Path<Which>,
    Input(input): Input<ConnectInput>,
) -> Result<Json<OneClient>> {
    let (client, choices) = (mews_moving::client_named(&which.id)?, input.choices());
    Ok(Json(OneClient {
        client: api.moving.connector.preview_client(client, input.places, choices, language.0).await?,
    }))
}

/// Creates an attended agent, and writes Mews with its token into the client's file.
#[utoipa::path(post, path = "/api/v1/clients/{id}/connect", tag = "clients", params(Which), request_body = ConnectInput, responses((status = OK, body = Connected)))]
async fn connect_client(
    api: App,
    by: Extension<Operator>,
    language: Language,
    which: Path<Which>,
    Input(input): Input<ConnectInput>,
) -> Result<Json<Connected>> {
    let (client, helper) = (mews_moving::client_named(&which.id)?, helper(&api));
    let address = (api.local_url.as_str(), helper.as_str());
    let choices = input.choices();
    Ok(Json(api.moving.connector.connect_client(&by, client, input.places, choices, address, language.0).await?))
}

/// Undoes `connect`. Edits that were made to the file since then stay.
#[utoipa::path(post, path = "/api/v1/clients/{id}/disconnect", tag = "clients", params(Which), request_body = PlacesInput, responses((status = OK, body = OneClient)))]
async fn disconnect_client(
    api: App,
    by: Extension<Operator>,
    language: Language,
    which: Path<Which>,
    Input(input): Input<PlacesInput>,
) -> Result<Json<OneClient>> {
    let client = mews_moving::client_named(&which.id)?;
    Ok(Json(OneClient { client: api.moving.connector.disconnect_client(&by, client, input.places, language.0).await? }))
}

/// The servers in the clients' files or in a text, and what importing would do with each.
#[utoipa::path(post, path = "/api/v1/clients/import/preview", tag = "clients", request_body = ImportInput, responses((status = OK, body = ServerImport)))]
async fn preview_servers(api: App, language: Language, input: Input<ImportInput>) -> Result<Json<ServerImport>> {
    Ok(Json(api.moving.importer.preview_servers(input.0, &api.local_url, language.0).await?))
}

/// Adds the servers that the preview calls new, and updates those that it calls outdated.
#[utoipa::path(post, path = "/api/v1/clients/import", tag = "clients", request_body = ImportInput, responses((status = OK, body = ServerImport)))]
async fn import_servers(
    api: App,
    by: Extension<Operator>,
    language: Language,
    input: Input<ImportInput>,
) -> Result<Json<ServerImport>> {
    Ok(Json(api.moving.importer.import_servers(&by, input.0, &api.local_url, language.0).await?))
}

/// The files that still hold a key of an imported server.
#[utoipa::path(get, path = "/api/v1/clients/keys", tag = "clients", params(Places), responses((status = OK, body = FilesWithKeys)))]
async fn files_with_keys(api: App, places: Params<Places>) -> Result<Json<FilesWithKeys>> {
    Ok(Json(FilesWithKeys { files: api.moving.importer.files_with_keys(places.0).await? }))
}

/// What `import` and `connect` of version 0.1.0 left wrong.
#[utoipa::path(get, path = "/api/v1/clients/outdated", tag = "clients", params(Places), responses((status = OK, body = FoundOutdated)))]
async fn find_outdated(api: App, language: Language, places: Params<Places>) -> Result<Json<FoundOutdated>> {
    Ok(Json(FoundOutdated { outdated: api.moving.importer.outdated(places.0, &api.local_url, language.0).await? }))
}

/// Encrypts the outdated backups and scopes the outdated servers. An outdated client is mended by connecting it again.
#[utoipa::path(post, path = "/api/v1/clients/outdated/mend", tag = "clients", request_body = PlacesInput, responses((status = OK, body = ServerImport)))]
async fn mend_outdated(
    api: App,
    by: Extension<Operator>,
    language: Language,
    Input(input): Input<PlacesInput>,
) -> Result<Json<ServerImport>> {
    Ok(Json(api.moving.importer.mend_outdated(&by, input.places, &api.local_url, language.0).await?))
}

/// Turns a README's snippet into the keys that adding a server takes. Nothing is saved.
#[utoipa::path(post, path = "/api/v1/clients/parse", tag = "clients", request_body = PastedText, responses((status = OK, body = PastedServers)))]
async fn parse_snippet(input: Input<PastedText>) -> Result<Json<PastedServers>> {
    Ok(Json(PastedServers { servers: mews_moving::parse_snippet(input.0.text).await? }))
}

/// For each client, what to paste into its file.
#[utoipa::path(get, path = "/api/v1/clients/snippets", tag = "clients", params(Address), responses((status = OK, body = Snippets)))]
async fn client_snippets(api: App, Params(address): Params<Address>) -> Json<Snippets> {
    let url = address.url.as_deref().unwrap_or(&api.local_url).trim_end_matches('/');
    let helper = if url == api.local_url { helper(&api) } else { "mews".into() };
    let snippets = mews_moving::snippets(&Gate { url, helper: &helper, token: TOKEN_PLACEHOLDER });
    Json(Snippets { snippets, placeholder: TOKEN_PLACEHOLDER })
}
