//! Who Mews is to an authorization server, and its requests there.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Request, StatusCode, request};
use mews_http::is_loopback;
use mews_secrets::Secrets;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::web::Web;

/// How a client proves itself at the token endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    None,
    ClientSecretBasic,
    ClientSecretPost,
}

impl Proof {
    /// The first of `preferred` that is supported, or else the very first.
    fn among(preferred: [Self; 3], supported: &Value) -> Self {
        let is_supported = |proof: &Self| supported.as_array().is_some_and(|all| all.contains(&json!(proof)));
        preferred.into_iter().find(is_supported).unwrap_or(preferred[0])
    }

    pub fn with_secret(supported: &Value) -> Self {
        Self::among([Self::ClientSecretBasic, Self::ClientSecretPost, Self::None], supported)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
    /// How the secret is shown, if there is one.
    pub proof: Proof,
    pub redirect_uri: String,
    /// For a client that Mews registered: until when it may be used again.
    pub registered_until: Option<i64>,
}

/// Why an authorization server gave nothing.
pub struct Failure {
    /// It holds no secret.
    pub cause: String,
    /// The OAuth `error`, if it refused. Otherwise it may do better later.
    pub refusal: Option<String>,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, refusal: None }
    }
}

/// What Mews says of itself, in its client metadata document and when it registers.
pub fn metadata(redirect_uri: &str) -> Value {
    let is_native = Url::parse(redirect_uri).is_ok_and(|url| is_loopback(&url));
    json!({
        "client_name": "Mews",
        "application_type": if is_native { "native" } else { "web" },
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": Proof::None,
    })
}

/// An OAuth error and its description, fit for a message.
pub fn described(error: &str, description: Option<&str>) -> String {
    description.map_or_else(|| format!("{error:.100}"), |description| format!("{error:.100} ({description:.300})"))
}

impl Client {
    /// Dynamic registration (RFC 7591). rmcp's would claim to be a public client to a server that takes none.
    pub async fn register(
        web: &Web,
        endpoint: &str,
        proofs: &Value,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Self, String> {
        let mut wanted = metadata(redirect_uri);
        let proof = Proof::among([Proof::None, Proof::ClientSecretBasic, Proof::ClientSecretPost], proofs);
        wanted["token_endpoint_auth_method"] = json!(proof);
        if !scopes.is_empty() {
            wanted["scope"] = scopes.join(" ").into();
        }
        let request = Request::post(endpoint).header(CONTENT_TYPE, "application/json");
        let answer = ask(web, request, wanted.to_string(), &[]).await;
        let answer = answer.map_err(|failure| format!("Mews could not register as a client: {}", failure.cause))?;
        let expiry = answer["client_secret_expires_at"].as_i64().filter(|at| *at > 0);
        Ok(Self {
            id: text(&answer, "client_id").ok_or("the registration gave no `client_id`")?,
            secret: text(&answer, "client_secret"),
            proof: Proof::deserialize(&answer["token_endpoint_auth_method"])
                .unwrap_or_else(|_| Proof::with_secret(proofs)),
            redirect_uri: redirect_uri.to_owned(),
            registered_until: Some(expiry.map_or(i64::MAX, |seconds| seconds.saturating_mul(1000))),
        })
    }

    /// Posts a form to the token or the revocation endpoint. The values of `secrets` are kept out of errors.
    pub async fn post(
        &self,
        web: &Web,
        endpoint: &str,
        fields: &[(&str, &str)],
        secrets: &[(&str, &str)],
    ) -> Result<Value, Failure> {
        // The configured secret may have been replaced since the sign-in.
        let is_configured = web.oauth.client_id.as_ref() == Some(&self.id);
        let secret = if is_configured { web.oauth.client_secret.as_deref() } else { self.secret.as_deref() };
        let mut request = Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = [fields, secrets].concat();
        form.retain(|(_, value)| !value.is_empty());
        let basic = secret.map(|secret| {
            let parts: [String; 2] =
                [&self.id, secret].map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect());
            STANDARD.encode(parts.join(":"))
        });
        match (self.proof, secret.zip(basic.as_deref())) {
            (Proof::ClientSecretBasic, Some((_, basic))) => {
                request = request.header(AUTHORIZATION, format!("Basic {basic}"));
            }
            (Proof::ClientSecretPost, Some((secret, _))) => {
                form.extend([("client_id", &*self.id), ("client_secret", secret)])
            }
            _ => form.push(("client_id", &self.id)),
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let hidden: Vec<_> = secrets.iter().map(|(_, value)| *value).chain(secret).chain(basic.as_deref()).collect();
        ask(web, request, body, &hidden).await
    }
}

pub fn text(answer: &Value, key: &str) -> Option<String> {
    answer[key].as_str().filter(|text| !text.is_empty()).map(String::from)
}

async fn ask(web: &Web, request: request::Builder, body: String, hidden: &[&str]) -> Result<Value, Failure> {
    let request = request.header(ACCEPT, "application/json").body(body.into_bytes());
    let response = web.send(request.map_err(|error| format!("an endpoint cannot be used: {error}"))?).await?;
    let (status, answer) = (response.status(), serde_json::from_slice::<Value>(response.body()).unwrap_or_default());
    let shown = |key| {
        let secrets = || Secrets::new(hidden.iter().map(ToString::to_string));
        Some(secrets().remove_from_text(&text(&answer, key)?).into_owned())
    };
    // Some send their errors with status 200.
    if status.is_success() && text(&answer, "error").is_none() {
        return Ok(answer);
    }
    let error = shown("error").unwrap_or_else(|| format!("HTTP {status}"));
    let passes =
        status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
    let cause =
        format!("the authorization server answered {}", described(&error, shown("error_description").as_deref()));
    Err(Failure { cause, refusal: (!passes).then_some(error) })
}
