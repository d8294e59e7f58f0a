//! How Mews signs in to a remote server.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Origin, Url};
use utoipa::ToSchema;

use crate::{ResolveError, units};

/// How Mews signs in to a remote server that answers 401. Most servers need none of these keys.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct OAuth {
    /// Each agent signs in for itself. Default: false, one sign-in serves all.
    #[serde(alias = "per_agent")]
    pub per_agent: bool,
    /// The id of a client that is already registered with the authorization server.
    #[serde(alias = "client_id", skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// That client's secret.
    #[serde(alias = "client_secret", skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    /// The only authorization server to sign in at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// The scopes to ask for. Default: those that the server names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// Where the browser is sent back to, exactly as it is registered. Default: the callback of Mews.
    #[serde(alias = "redirect_uri", skip_serializing_if = "Option::is_none")]
    pub redirect_uri: Option<String>,
    /// A client metadata document that you host. Default: that of Mews, if `public_url` is https.
    #[serde(alias = "client_metadata_url", skip_serializing_if = "Option::is_none")]
    pub client_metadata_url: Option<String>,
    /// Register a client even where a metadata document would do. Default: false.
    #[serde(alias = "dynamic_registration")]
    pub dynamic_registration: bool,
    /// Origins that signing in may reach although they are private or plain http, such as `https://sso.corp.example`.
    #[serde(alias = "trusted_origins", skip_serializing_if = "Vec::is_empty")]
    pub trusted_origins: Vec<String>,
    /// Added to the address of the sign-in page, or to the token request of `client_credentials`. An empty value
    /// takes out one that Mews would send, such as `resource` or `prompt`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub parameters: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<GrantType>,
}

/// `authorization_code` (the default) has a person sign in. With `client_credentials`, the client's id and secret do.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantType {
    AuthorizationCode,
    ClientCredentials,
}

/// The parameters that make a sign-in safe, or that have keys of their own.
const OWN_PARAMETERS: [&str; 9] = [
    "client_id",
    "client_secret",
    "code_challenge",
    "code_challenge_method",
    "grant_type",
    "redirect_uri",
    "response_type",
    "scope",
    "state",
];

impl OAuth {
    /// Checks the keys, with each text passed through `expand`. One that comes out empty is absent.
    pub(crate) fn resolved(
        &self,
        mut expand: impl FnMut(&str) -> Result<String, ResolveError>,
    ) -> Result<Self, ResolveError> {
        let mut oauth = self.clone();
        let Self { client_id, client_secret, issuer, redirect_uri, client_metadata_url, .. } = &mut oauth;
        for key in [client_id, client_secret, issuer, redirect_uri, client_metadata_url] {
            let expanded = expand(key.as_deref().unwrap_or_default())?;
            *key = Some(expanded.trim().to_owned()).filter(|text| !text.is_empty());
        }
        for item in oauth.scopes.iter_mut().chain(&mut oauth.trusted_origins).chain(oauth.parameters.values_mut()) {
            *item = expand(item)?;
        }
        oauth.scopes = oauth.scopes.join(" ").split_whitespace().map(String::from).collect();

        let invalid = |key: &str, cause: &str| ResolveError::Invalid(format!("`oauth.{key}`: {cause}"));
        let web_url = |key, text: &String| units::parse_web_url(text).map_err(|cause| invalid(key, &cause));
        let url_of = |key, text: &Option<String>| text.as_ref().map(|text| web_url(key, text)).transpose();
        for origin in &oauth.trusted_origins {
            web_url("trusted_origins", origin)?;
        }
        url_of("issuer", &oauth.issuer)?;
        url_of("redirect_uri", &oauth.redirect_uri)?;
        let document = url_of("client_metadata_url", &oauth.client_metadata_url)?;
        if document.is_some_and(|url| url.scheme() != "https" || url.path() == "/") {
            return Err(invalid("client_metadata_url", "must start with https:// and have a path"));
        }
        if oauth.client_secret.is_some() && oauth.client_id.is_none() {
            return Err(invalid("client_secret", "needs a `client_id`"));
        }
        if let Some(name) = OWN_PARAMETERS.iter().find(|name| oauth.parameters.contains_key(**name)) {
            return Err(invalid("parameters", &format!("Mews sets `{name}` itself")));
        }
        if oauth.needs_no_person() && (oauth.client_secret.is_none() || oauth.per_agent) {
            return Err(invalid(
                "grant",
                "client_credentials needs a `client_id` and a `client_secret`, and no `per_agent`",
            ));
        }
        Ok(oauth)
    }

    pub fn needs_no_person(&self) -> bool {
        self.grant == Some(GrantType::ClientCredentials)
    }

    pub fn trusts(&self, origin: &Origin) -> bool {
        self.trusted_origins.iter().any(|trusted| Url::parse(trusted).is_ok_and(|url| url.origin() == *origin))
    }
}
