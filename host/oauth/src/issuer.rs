//! Finds an authorization server's metadata, and decides whether the issuer in it may be believed.
//!
//! RFC 8414 wants the issuer to be the location of the metadata, or else one server could pose as another.

use std::sync::Arc;

use mews_contract::Result;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};
use serde_json::Value;
use url::Url;

use crate::discovery::{sign_in_failed, undiscovered};
use crate::providers::Provider;
use crate::web::Web;

/// Where Entra's metadata for several tenants would name one.
const ANY_TENANT: &str = "{tenantid}";

pub async fn find(web: &Web, challenge: Option<&str>) -> Result<(AuthorizationManager, AuthorizationMetadata)> {
    let resolve = async |client: Arc<dyn OAuthHttpClient>| {
        let manager = AuthorizationManager::new_with_oauth_http_client(web.server.clone(), client).await?;
        let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        Ok((manager, metadata))
    };
    let (manager, metadata, location) = match resolve(Arc::new(web.clone())).await {
        Err(AuthError::AuthorizationServerMismatch { expected_issuer: location, received_issuer: published }) => {
            let client = Relocated { web: web.clone(), location: location.clone(), published: published.clone() };
            let (manager, mut metadata) = resolve(Arc::new(client)).await.map_err(undiscovered)?;
            // The server may have named yet another one this time.
            let is_relocated = metadata.issuer.as_ref() == Some(&location);
            metadata.issuer.iter_mut().filter(|_| is_relocated).for_each(|issuer| issuer.clone_from(&published));
            (manager, metadata, is_relocated.then_some(location))
        }
        found => found.map(|(manager, metadata)| (manager, metadata, None)).map_err(undiscovered)?,
    };
    // Where nothing is published, rmcp guesses endpoints and names no issuer.
    let none = || sign_in_failed("the server names no authorization server; it may want an `api_key`");
    let published = metadata.issuer.as_deref().ok_or_else(none)?;
    judge(web.oauth.issuer.as_deref(), location.as_deref().unwrap_or(published), published, &metadata)
        .map_err(sign_in_failed)?;
    Ok((manager, metadata))
}

fn judge(
    configured: Option<&str>,
    location: &str,
    published: &str,
    metadata: &AuthorizationMetadata,
) -> Result<(), String> {
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let is_at_issuer = |url: &str| origin(url).is_some() && origin(url) == origin(published);
    let revocation = metadata.additional_fields.get("revocation_endpoint").and_then(Value::as_str);
    // Codes, tokens and secrets then go to the issuer alone, whoever wrote the metadata.
    let is_harmless =
        is_at_issuer(location) || is_at_issuer(&metadata.token_endpoint) && revocation.is_none_or(is_at_issuer);
    let is_entra = Provider::of(&metadata.authorization_endpoint) == Provider::Entra && is_at_issuer(location);
    match configured {
        Some(configured) if is_same(configured, location) || is_same(configured, published) && is_harmless => Ok(()),
        None if location == published || is_entra => Ok(()),
        Some(configured) if location == published => {
            Err(format!("the server names the issuer {published}, and `oauth.issuer` is {configured}"))
        }
        _ => Err(format!(
            "the metadata at {location} names another issuer, {published}; if you trust it, set `oauth.issuer` to {location}"
        )),
    }
}

fn is_same(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

/// Whether the `iss` of a response is that of the metadata.
pub fn answers_as(published: &str, given: &str) -> bool {
    let tenant = published.split_once(ANY_TENANT).and_then(|(start, end)| given.strip_prefix(start)?.strip_suffix(end));
    given == published || tenant.is_some_and(|tenant| !tenant.contains('/'))
}

/// Lets rmcp read metadata that it would refuse, for [`judge`] to decide.
struct Relocated {
    web: Web,
    location: String,
    published: String,
}

impl OAuthHttpClient for Relocated {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async {
            let mut response = self.web.send(request.request).await?;
            let mut document = serde_json::from_slice::<Value>(response.body()).unwrap_or_default();
            if document["issuer"] == self.published {
                document["issuer"] = self.location.clone().into();
                *response.body_mut() = document.to_string().into_bytes();
            }
            Ok(response)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_server_cannot_pose_as_another() {
        let (own, other) = ("https://own.example", "https://other.example");
        for (configured, location, token, revocation, is_believed) in [
            (None, own, own, own, true),
            (Some("https://own.example/"), own, other, other, true),
            (Some(other), own, own, own, false),
            (None, other, own, own, false),
            (Some(other), other, other, other, true),
            (Some(own), other, own, own, true),
            (Some(own), other, other, own, false),
            (Some(own), other, own, other, false),
        ] {
            let page = format!("{location}/t/oauth2/v2.0/authorize");
            let metadata =
                json!({"authorization_endpoint": page, "token_endpoint": token, "revocation_endpoint": revocation});
            let verdict = judge(configured, location, own, &serde_json::from_value(metadata).unwrap());
            assert_eq!(verdict.is_ok(), is_believed, "{configured:?} {location} {token} {revocation}");
        }
        let entra = "https://login.example/{tenantid}/v2.0";
        assert!(
            answers_as(entra, "https://login.example/72f9/v2.0")
                && !answers_as(entra, "https://other.example/72f9/v2.0")
        );
    }
}
