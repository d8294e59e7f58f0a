//! From a server's 401 to the page where a person signs in.

use std::collections::BTreeSet;
use std::time::Duration;

use mews_contract::{Error, ErrorKind, Result};
use mews_store::new_id;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, InMemoryStateStore, OAuthClientConfig, StateStore,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::client::{Client, Proof};
use crate::grant::Grant;
use crate::issuer;
use crate::providers::Provider;
use crate::web::{Web, with_causes};

/// A server may name any number of authorization servers, and each is tried.
const TIMEOUT: Duration = Duration::from_secs(60);
/// The scope that asks an OpenID provider for a refresh token.
const OFFLINE: &str = "offline_access";

pub fn sign_in_failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, "sign_in_failed").with("cause", format_args!("{cause:.1000}"))
}

pub(crate) fn undiscovered(error: AuthError) -> Error {
    sign_in_failed(with_causes(&error))
}

/// A server's authorization server.
pub struct AuthorizationServer<'a> {
    web: &'a Web,
    manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    pub issuer: String,
}

/// What is kept while the person is at the authorization server.
#[derive(Serialize, Deserialize)]
pub struct Authorization {
    pub grant: Grant,
    pub verifier: String,
    /// The authorization server has promised an `iss` in its response.
    pub expects_issuer: bool,
}

impl Authorization {
    /// RFC 9207. A response that fails it may be another authorization server's, so nothing in it counts.
    pub fn check_issuer(&self, given: Option<&str>) -> Result<(), String> {
        let issuer = &self.grant.issuer;
        match given {
            Some(given) if !issuer::answers_as(issuer, given) => {
                Err(format!("the response names another issuer than {issuer}"))
            }
            None if self.expects_issuer => Err(format!("the response lacks the `iss` that {issuer} promises")),
            _ => Ok(()),
        }
    }
}

impl<'a> AuthorizationServer<'a> {
    /// `challenge` is the server's `WWW-Authenticate`.
    pub async fn discover(web: &'a Web, challenge: Option<&str>) -> Result<Self> {
        let found = tokio::time::timeout(TIMEOUT, issuer::find(web, challenge)).await;
        let (mut manager, mut metadata) =
            found.map_err(|_| sign_in_failed(format_args!("no authorization server was found in {TIMEOUT:?}")))??;
        let issuer = metadata.issuer.clone().unwrap_or_default();
        if web.oauth.needs_no_person() {
            // No browser takes part, so what it would need does not matter.
            metadata.code_challenge_methods_supported = Some(vec!["S256".into()]);
            metadata.response_types_supported = None;
        }
        match &metadata.code_challenge_methods_supported {
            Some(methods) if methods.iter().any(|method| method == "S256") => {}
            // Entra and Cognito have it and do not say so. Whoever registered a client has chosen the provider.
            None if web.oauth.client_id.is_some() => {}
            _ => {
                return Err(sign_in_failed(format_args!(
                    "{issuer} does not offer PKCE with S256; if it only omits to say so, set `oauth.client_id`"
                )));
            }
        }
        for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
            web.check(endpoint).await.map_err(sign_in_failed)?;
        }
        manager.set_metadata(metadata.clone());
        Ok(Self { web, manager, metadata, issuer })
    }

    fn field(&self, name: &str) -> &Value {
        self.metadata.additional_fields.get(name).unwrap_or(&Value::Null)
    }

    /// The configured scopes or else the server's, and `more`.
    pub async fn scopes(&self, more: Vec<String>) -> Vec<String> {
        let first = match &self.web.oauth.scopes {
            configured if configured.is_empty() => self.manager.select_initial_scopes(&[]).await,
            configured => configured.clone(),
        };
        let mut scopes: BTreeSet<_> = first.into_iter().chain(more).collect();
        let is_offered = self.metadata.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE);
        if !scopes.is_empty() && is_offered && !self.web.oauth.needs_no_person() {
            scopes.insert(OFFLINE.to_owned());
        }
        scopes.into_iter().collect()
    }

    /// Pre-registered, by a metadata `document`, as in one of the `known` sign-ins, or newly registered.
    pub async fn client(
        &self,
        redirect_uri: &str,
        document: Option<String>,
        known: &[Grant],
        scopes: &[String],
        now: i64,
    ) -> Result<Client> {
        let (oauth, proofs) = (&self.web.oauth, self.field("token_endpoint_auth_methods_supported"));
        let given = |id: String| {
            let (proof, redirect_uri) = (Proof::with_secret(proofs), redirect_uri.to_owned());
            Client { id, secret: oauth.client_secret.clone(), proof, redirect_uri, registered_until: None }
        };
        if let Some(id) = &oauth.client_id {
            let moved = known.iter().find(|grant| grant.client.id == *id && grant.issuer != self.issuer);
            return match moved.filter(|_| oauth.issuer.is_none()) {
                Some(Grant { issuer, .. }) => Err(sign_in_failed(format_args!(
                    "the client is registered with {issuer}, but the server now names {}; if that is right, set `oauth.issuer`",
                    self.issuer
                ))),
                None => Ok(given(id.clone())),
            };
        }
        let takes_documents = self.field("client_id_metadata_document_supported") == true;
        if let Some(document) = document.filter(|_| takes_documents && !oauth.dynamic_registration) {
            return Ok(given(document));
        }
        // Nothing tells Mews that a client has been forgotten, so only one with tokens is taken to exist. It may
        // also be limited to the scopes that it was registered with.
        let fits = |Grant { issuer, client, tokens, asked_scopes, .. }: &&Grant| {
            *issuer == self.issuer
                && tokens.is_some()
                && client.redirect_uri == redirect_uri
                && client.registered_until.is_some_and(|end| end > now)
                && scopes.iter().all(|scope| asked_scopes.contains(scope))
        };
        match (known.iter().find(fits), &self.metadata.registration_endpoint) {
            (Some(grant), _) => Ok(grant.client.clone()),
            (None, Some(endpoint)) => {
                Client::register(self.web, endpoint, proofs, redirect_uri, scopes).await.map_err(sign_in_failed)
            }
            (None, None) => Err(Error::new(ErrorKind::Invalid, "sign_in_client_required")
                .with("issuer", &self.issuer)
                .with("uri", redirect_uri)),
        }
    }

    /// The page to send a person to, the `state` in its address, and what it takes to finish.
    pub async fn authorize(mut self, client: Client, scopes: Vec<String>) -> Result<(Url, String, Authorization)> {
        let states = InMemoryStateStore::new();
        self.manager.set_state_store(states.clone());
        self.manager
            .configure_client(OAuthClientConfig::new(&client.id, &client.redirect_uri))
            .map_err(undiscovered)?;
        let asked: Vec<_> = scopes.iter().map(String::as_str).collect();
        let page = self.manager.get_authorization_url(&asked).await.map_err(undiscovered)?;
        let mut page = Url::parse(&page).map_err(sign_in_failed)?;
        if asked.contains(&OFFLINE) {
            // OpenID Connect ignores that scope otherwise.
            page.query_pairs_mut().append_pair("prompt", "consent");
        }
        let configured = self.web.oauth.parameters.iter().map(|(name, value)| (&**name, &**value));
        for (name, value) in
            Provider::of(&self.metadata.authorization_endpoint).parameters().iter().copied().chain(configured)
        {
            let others: Vec<_> = page.query_pairs().into_owned().filter(|(other, _)| other != name).collect();
            page.query_pairs_mut()
                .clear()
                .extend_pairs(others)
                .extend_pairs((!value.is_empty()).then_some((name, value)));
        }

        // The last, since the endpoint may bring a query of its own.
        let parameter =
            |name| page.query_pairs().filter(|(key, _)| key == name).last().unwrap_or_default().1.into_owned();
        let (state, resource) = (parameter("state"), parameter("resource"));
        let kept =
            states.load(&state).await.map_err(undiscovered)?.ok_or_else(|| sign_in_failed("no state was made"))?;
        let grant = Grant {
            id: new_id("grant"),
            url: self.web.server.to_string(),
            signed_in_at: 0,
            issuer: self.issuer.clone(),
            token_endpoint: self.metadata.token_endpoint.clone(),
            revocation_endpoint: self.field("revocation_endpoint").as_str().map(String::from),
            resource,
            client,
            asked_scopes: scopes,
            tokens: None,
            needs_no_person: self.web.oauth.needs_no_person(),
            trusted_origins: self.web.oauth.trusted_origins.clone(),
            tls: self.web.tls.clone(),
        };
        let expects_issuer = self.field("authorization_response_iss_parameter_supported") == true;
        Ok((page, state, Authorization { grant, verifier: kept.pkce_verifier, expects_issuer }))
    }
}
