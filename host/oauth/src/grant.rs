//! A sign-in as it is stored: the tokens, and all that it takes to refresh them without asking the server again.

use http::HeaderValue;
use mews_config::{OAuth, Tls};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::client::{Client, Failure, text};
use crate::web::Web;

/// How long before its end a token is refreshed, if it lives long enough.
const MARGIN_MS: i64 = 30_000;
/// A shorter one would also be found in ordinary text.
pub const MIN_SECRET_LENGTH: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    /// Stays through refreshes.
    pub id: String,
    /// The server that it is for.
    pub url: String,
    pub signed_in_at: i64,
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    /// Exactly as the server wrote it: some refuse the slash that a URL parser adds. Empty if none is sent.
    pub resource: String,
    pub client: Client,
    pub asked_scopes: Vec<String>,
    /// `None` until the code is redeemed, and once the refresh token is refused.
    pub tokens: Option<Tokens>,
    #[serde(default)]
    pub needs_no_person: bool,
    /// With `tls`, what it takes to revoke the tokens once the server is no longer configured.
    #[serde(default)]
    pub trusted_origins: Vec<String>,
    #[serde(default)]
    pub tls: Tls,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub scopes: Vec<String>,
    pub issued_at: i64,
    pub expires_at: Option<i64>,
    /// How many tokens before this one, in a row, the server refused while they were new.
    pub futile_refreshes: u32,
}

impl Tokens {
    /// What an answer leaves out stays as it was.
    fn read(answer: &Value, refresh: Option<&str>, scopes: &[String], now: i64) -> Result<Self, String> {
        let lifetime = answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let granted = text(answer, "scope").map(|scope| {
            // GitHub and Slack put commas between them.
            scope.split([' ', ',']).filter(|scope| !scope.is_empty()).map(String::from).collect()
        });
        let tokens = Self {
            access: text(answer, "access_token").ok_or("the authorization server gave no `access_token`")?,
            refresh: text(answer, "refresh_token").or(refresh.map(String::from)),
            scopes: granted.unwrap_or_else(|| scopes.to_vec()),
            issued_at: now,
            expires_at: lifetime
                .filter(|seconds| *seconds > 0.0)
                .map(|seconds| now.saturating_add((seconds * 1e3) as i64)),
            futile_refreshes: 0,
        };
        tokens.authorization().ok_or("the authorization server gave a token that does not fit in a header")?;
        Ok(tokens)
    }

    pub fn authorization(&self) -> Option<HeaderValue> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", self.access)).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    pub fn is_due(&self, now: i64) -> bool {
        self.expires_at.is_some_and(|end| now >= end - MARGIN_MS.min((end - self.issued_at) / 4))
    }

    pub fn has_expired(&self, now: i64) -> bool {
        self.expires_at.is_some_and(|end| now >= end)
    }
}

impl Grant {
    pub fn secrets(&self) -> impl Iterator<Item = String> + use<> {
        let tokens = self.tokens.clone().into_iter().flat_map(|tokens| [Some(tokens.access), tokens.refresh]);
        tokens.chain([self.client.secret.clone()]).flatten().filter(|secret| secret.len() >= MIN_SECRET_LENGTH)
    }

    pub async fn redeem(&self, web: &Web, code: &str, verifier: &str, now: i64) -> Result<Tokens, Failure> {
        let fields = [
            ("grant_type", "authorization_code"),
            ("redirect_uri", &self.client.redirect_uri),
            ("resource", &self.resource),
        ];
        let secrets = [("code", code), ("code_verifier", verifier)];
        let answer = self.client.post(web, &self.token_endpoint, &fields, &secrets).await?;
        Ok(Tokens::read(&answer, None, &self.asked_scopes, now)?)
    }

    pub async fn by_own_secret(&self, web: &Web, now: i64) -> Result<Tokens, Failure> {
        let scope = self.asked_scopes.join(" ");
        let mut fields = vec![("grant_type", "client_credentials"), ("scope", &scope), ("resource", &self.resource)];
        fields.extend(
            web.oauth
                .parameters
                .iter()
                .map(|(name, value)| (&**name, &**value))
                .filter(|(name, _)| *name != "resource"),
        );
        let answer = self.client.post(web, &self.token_endpoint, &fields, &[]).await?;
        Ok(Tokens::read(&answer, None, &self.asked_scopes, now)?)
    }

    pub async fn refresh(&self, web: &Web, token: &str, scopes: &[String], now: i64) -> Result<Tokens, Failure> {
        if self.needs_no_person {
            return self.by_own_secret(web, now).await;
        }
        let fields = [("grant_type", "refresh_token"), ("resource", &self.resource)];
        let answer = self.client.post(web, &self.token_endpoint, &fields, &[("refresh_token", token)]).await?;
        Ok(Tokens::read(&answer, Some(token), scopes, now)?)
    }

    /// Whether a refusal with this OAuth `error` means that no refresh will ever work. A configured client can be mended.
    pub fn is_ended_by(&self, error: &str) -> bool {
        // The last two are GitHub's and Slack's words for the first.
        matches!(error, "invalid_grant" | "bad_refresh_token" | "invalid_refresh_token")
            || error == "invalid_client" && self.client.registered_until.is_some()
    }

    /// The web as it was at the sign-in.
    pub fn web(&self) -> Option<Web> {
        let oauth = OAuth { trusted_origins: self.trusted_origins.clone(), ..OAuth::default() };
        Some(Web::new(&Url::parse(&self.url).ok()?, &oauth, &self.tls))
    }

    /// Asks the authorization server to revoke the tokens (RFC 7009), if it offers that.
    pub async fn revoke(&self, web: &Web) -> Result<(), Failure> {
        let (Some(endpoint), Some(tokens)) = (&self.revocation_endpoint, &self.tokens) else { return Ok(()) };
        let (hint, token) =
            tokens.refresh.as_ref().map_or(("access_token", &tokens.access), |it| ("refresh_token", it));
        self.client.post(web, endpoint, &[("token_type_hint", hint)], &[("token", token)]).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(answer: Value) -> Result<Tokens, String> {
        Tokens::read(&answer, Some("old"), &["read".to_owned()], 0)
    }

    #[test]
    fn a_token_is_due_shortly_before_its_end() {
        for (lifetime, due_at) in [
            (json!(3600), Some(3_570_000)),
            (json!("3600"), Some(3_570_000)),
            (json!(4.0), Some(3000)),
            (json!(0), None),
            (json!(null), None),
            (json!(1e300), None),
        ] {
            let tokens = read(json!({"access_token": "a", "expires_in": lifetime})).unwrap();
            let moment = due_at.unwrap_or(1 << 50);
            assert_eq!((tokens.is_due(moment - 1), tokens.is_due(moment)), (false, due_at.is_some()), "{lifetime}");
        }
    }

    #[test]
    fn what_an_answer_leaves_out_stays() {
        let kept = read(json!({"access_token": "a", "refresh_token": ""})).unwrap();
        assert_eq!((kept.refresh.unwrap(), kept.scopes.join(",")), ("old".into(), "read".into()));
        let new = read(json!({"access_token": "a", "refresh_token": "new", "scope": "a  b"})).unwrap();
        assert_eq!((new.refresh.unwrap(), new.scopes.join(",")), ("new".into(), "a,b".into()));
        for unusable in [json!(null), json!({"access_token": 1}), json!({"access_token": "a\r\nb: c"})] {
            assert!(read(unusable).is_err());
        }
    }
}
