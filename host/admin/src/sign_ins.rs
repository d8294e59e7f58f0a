//! Signing in to servers, and out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mews_callers::Operator;
use mews_contract::{Error, ErrorKind, Result, ServerInfo, SignInInfo};
use mews_gateway::{Probes, Reconciler};
use mews_http::is_loopback;
use mews_oauth::{
    Authorization, AuthorizationServer, CALLBACK_PATH, CLIENT_DOCUMENT_PATH, Credentials, EVERY_AGENT, Grant, SignIns,
    decoded, described, encoded, metadata, sign_in_failed,
};
use mews_routing::{Current, Entry, FIRST_CONNECTION, Snapshot};
use mews_runtime::{Clock, millis, timestamp};
use mews_store::{PendingSignIn, SignIn, SignInNeed, Store, hash_token};
use mews_upstream::{ErrorCode, State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;
use url::{Url, form_urlencoded};
use utoipa::ToSchema;

use crate::edits::Edits;

/// How long a person has to sign in.
pub const TIME_TO_SIGN_IN: Duration = Duration::from_secs(600);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartedSignIn {
    /// Where to send a browser.
    pub url: String,
    /// Where that is sent back to.
    pub redirect_uri: String,
}

/// How an authorization server's response was taken.
pub struct FinishedSignIn {
    /// The server's name.
    pub server: String,
    pub owned_by: Option<String>,
    pub outcome: Result<()>,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    operator: String,
    attempt: Authorization,
}

fn expired() -> Error {
    Error::new(ErrorKind::Invalid, "sign_in_expired")
}

fn for_agent(agent: &str) -> Option<Value> {
    (agent != EVERY_AGENT).then(|| json!({"agent": agent}))
}

fn credentials_of(entry: &Entry) -> Result<&Credentials> {
    let refusal = || Error::new(ErrorKind::Invalid, "sign_in_not_applicable").with("name", &entry.declared.name);
    entry.running()?.credentials.as_deref().ok_or_else(refusal)
}

/// Whose sign-in a request that names `agent`, or none, is about.
fn holder<'a>(credentials: &Credentials, snapshot: &Snapshot, agent: Option<&'a str>) -> Result<&'a str> {
    let refusal = |code| Err(Error::new(ErrorKind::Invalid, code).with("name", &credentials.server));
    match (agent, credentials.web.oauth.per_agent) {
        (Some(agent), true) => snapshot.agent(agent).map(|_| agent),
        (None, false) => Ok(EVERY_AGENT),
        (None, true) => refusal("sign_in_agent_required"),
        (Some(_), false) => refusal("sign_in_agent_unused"),
    }
}

pub struct SignInFlows {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) sign_ins: Arc<SignIns>,
    pub(crate) probes: Arc<Probes>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) edits: Arc<Edits>,
}

impl SignInFlows {
    /// An authorization server fetches it, so there is one only with an https `public_url`.
    pub fn client_document(&self) -> Option<Value> {
        let public_url = self.snapshot.config().public_url.clone().filter(|url| url.starts_with("https:"))?;
        let mut document = metadata(&format!("{public_url}{CALLBACK_PATH}"));
        document["client_id"] = format!("{public_url}{CLIENT_DOCUMENT_PATH}").into();
        Some(document)
    }

    /// `local_url` is where Mews listens, and `host` what the operator reached it by.
    pub async fn start_sign_in(
        &self,
        operator: &Operator,
        id: &str,
        agent: Option<&str>,
        local_url: &str,
        host: &str,
    ) -> Result<StartedSignIn> {
        let snapshot = self.snapshot.load_full();
        let credentials = credentials_of(snapshot.entry(id)?)?;
        let (agent, oauth) = (holder(credentials, &snapshot, agent)?, &credentials.web.oauth);
        if oauth.needs_no_person() {
            return Err(Error::new(ErrorKind::Invalid, "sign_in_automatic").with("name", &credentials.server));
        }
        let redirect_uri = oauth.redirect_uri.clone().unwrap_or_else(|| {
            // The operator's login is for that host, and a tunnel has a port of its own. But a client that was
            // registered by hand needs the same address every time.
            let reached =
                Url::parse(&format!("http://{host}")).ok().filter(|url| is_loopback(url) && oauth.client_id.is_none());
            let base = snapshot.config.public_url.clone().or(reached.map(|url| url.origin().ascii_serialization()));
            format!("{}{CALLBACK_PATH}", base.as_deref().unwrap_or(local_url))
        });
        let own_document = self.client_document().filter(|document| document["redirect_uris"][0] == redirect_uri);
        let document = oauth.client_metadata_url.clone().or_else(|| Some(own_document?["client_id"].as_str()?.into()));

        let need = credentials.need(agent).await?.unwrap_or_default();
        let challenge = match need.challenge {
            None => credentials.need(EVERY_AGENT).await?.and_then(|need| need.challenge),
            own => own,
        };
        let provider = AuthorizationServer::discover(&credentials.web, challenge.as_deref()).await?;
        let rows = self.store.sign_ins.sign_ins().await?;
        let (holders, known): (Vec<_>, Vec<_>) = credentials.grants(&rows).unzip();
        let earlier =
            holders.iter().zip(&known).filter(|(row, grant)| row.agent == agent && grant.issuer == provider.issuer);
        let earlier = earlier.flat_map(|(_, grant)| grant.asked_scopes.clone());
        // With `oauth.scopes` narrowed, only a refused call brings a scope back.
        let more: Vec<_> = earlier.filter(|_| oauth.scopes.is_empty() || !need.scopes.is_empty()).collect();
        let scopes = provider.scopes([more, need.scopes].concat()).await;
        let client = provider.client(&redirect_uri, document, &known, &scopes, self.clock.now()).await?;
        let (page, state, attempt) = provider.authorize(client, scopes).await?;

        let pending = PendingSignIn {
            state_hash: hash_token(&state),
            server: credentials.server.to_string(),
            agent: agent.to_owned(),
            content: encoded(&Pending { operator: operator.name.to_string(), attempt }),
            expires_at: self.clock.now() + millis(TIME_TO_SIGN_IN),
        };
        self.store.sign_ins.begin_sign_in(&pending, self.clock.now()).await?;
        if need.failure.is_some() {
            credentials.edit_need(agent, |need| need.failure = None).await?;
        }
        Ok(StartedSignIn { url: page.into(), redirect_uri })
    }

    /// Takes the query that the browser was sent back with. Only its `state` says that an operator began this.
    pub async fn finish_sign_in(&self, query: &str) -> Result<FinishedSignIn> {
        let response: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let state = hash_token(response.get("state").ok_or_else(expired)?);
        let pending = self.store.sign_ins.take_pending_sign_in(&state, self.clock.now()).await?.ok_or_else(expired)?;
        let Pending { operator, attempt } = decoded(&pending.content).ok_or_else(expired)?;
        let (PendingSignIn { server, agent, .. }, operator) = (pending, Operator { name: operator.into() });

        // The server may be newer than this replica's snapshot.
        self.reconciler.reconcile().await?;
        let entry = self.snapshot.load().entry(&server)?.clone();
        let credentials = credentials_of(&entry)?;
        if attempt.grant.url != credentials.web.server.as_str() {
            return Err(expired());
        }
        let outcome = match self.redeem(credentials, attempt, &response).await {
            Ok(grant) => {
                self.store.sign_ins.put_sign_in(&server, &agent, &encoded(&grant)).await?;
                self.edits.changed(&operator, "server.sign_in", &server, for_agent(&agent)).await?;
                connected_anew(&entry).await;
                Ok(())
            }
            Err(cause) => {
                credentials.edit_need(&agent, |need| need.failure = Some(cause.clone())).await?;
                self.probes.server_changed(&server);
                Err(sign_in_failed(cause))
            }
        };
        let owned_by = entry.declared.record.as_ref().and_then(|record| record.owned_by.clone());
        Ok(FinishedSignIn { server, owned_by, outcome })
    }

    async fn redeem(
        &self,
        credentials: &Credentials,
        attempt: Authorization,
        response: &HashMap<String, String>,
    ) -> Result<Grant, String> {
        let parameter = |name: &str| response.get(name).map(String::as_str);
        attempt.check_issuer(parameter("iss"))?;
        if let Some(error) = parameter("error") {
            return Err(format!(
                "the authorization server answered {}",
                described(error, parameter("error_description"))
            ));
        }
        let (code, now) = (parameter("code").ok_or("the response has no `code`")?, self.clock.now());
        let tokens = attempt.grant.redeem(&credentials.web, code, &attempt.verifier, now).await;
        Ok(Grant { tokens: Some(tokens.map_err(|failure| failure.cause)?), signed_in_at: now, ..attempt.grant })
    }

    /// The tokens are deleted also if the authorization server does not revoke them.
    pub async fn sign_out(&self, operator: &Operator, id: &str, agent: Option<&str>) -> Result<()> {
        let snapshot = self.snapshot.load_full();
        let entry = snapshot.entry(id)?;
        let credentials = credentials_of(entry)?;
        let agent = holder(credentials, &snapshot, agent)?;
        let deleted = self.store.sign_ins.delete_sign_in(&credentials.server, agent).await?;
        self.edits.changed(operator, "server.sign_out", &credentials.server, for_agent(agent)).await?;
        if let Some(deleted) = deleted {
            revoke(&snapshot, deleted).await;
        }
        connected_anew(entry).await;
        Ok(())
    }

    /// Runs a deletion that takes the `affected` sign-ins with it, and then has their tokens revoked.
    pub async fn revoking<T>(
        &self,
        affected: impl Fn(&SignIn) -> bool,
        deletion: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (snapshot, rows) = (self.snapshot.load_full(), self.store.sign_ins.sign_ins().await?);
        let deleted = deletion.await?;
        let revocations: Vec<_> = rows.into_iter().filter(affected).map(|row| revoke(&snapshot, row)).collect();
        join_all(revocations).await;
        Ok(deleted)
    }

    /// Ends the sign-ins of those among these names that are no longer a server's or an agent's.
    pub async fn end_orphaned(&self, servers: &[&String], agents: &[&String]) -> Result<()> {
        let snapshot = self.snapshot.load_full();
        let is_orphaned = |row: &SignIn| {
            servers.contains(&&row.server) && snapshot.entry(&row.server).is_err()
                || agents.contains(&&row.agent) && snapshot.agent(&row.agent).is_err()
        };
        let mut revocations = Vec::new();
        for row in self.store.sign_ins.sign_ins().await?.into_iter().filter(is_orphaned) {
            let deleted = self.store.sign_ins.delete_sign_in(&row.server, &row.agent).await?;
            revocations.extend(deleted.map(|row| revoke(&snapshot, row)));
        }
        join_all(revocations).await;
        self.sign_ins.reload().await
    }

    /// Says how each of these servers is signed in to.
    pub async fn add_sign_ins(&self, snapshot: &Snapshot, servers: &mut [ServerInfo], language: &str) -> Result<()> {
        let needs = self.store.sign_ins.sign_in_needs().await?;
        for server in servers {
            let entry = snapshot.entry(&server.id)?;
            if let Ok(credentials) = credentials_of(entry) {
                server.sign_ins = self.sign_ins_of(snapshot, credentials, server, &needs, language);
            }
            if !server.sign_ins.is_empty() || entry.declared.config.oauth.is_some() {
                server.auth_type = "oauth".into();
            }
        }
        Ok(())
    }

    /// None for a server that shows no sign of OAuth.
    fn sign_ins_of(
        &self,
        snapshot: &Snapshot,
        credentials: &Credentials,
        server: &ServerInfo,
        needs: &[SignInNeed],
        language: &str,
    ) -> Vec<SignInInfo> {
        let rows = self.sign_ins.rows();
        let grants: HashMap<_, _> = credentials.grants(&rows).map(|(row, grant)| (row.agent.as_str(), grant)).collect();
        let needs: HashMap<_, _> =
            needs.iter().filter_map(|row| Some((row.agent.as_str(), credentials.need_in(row)?))).collect();
        let is_awaiting = server.status == State::AwaitingSignIn.as_str();
        // Otherwise, a key in another header is the likelier cause of a 401.
        let has_asked = is_awaiting
            || !needs.is_empty()
                && server.auth_type != "bearer"
                && server.error_code.as_deref() != Some(ErrorCode::KeyRefused.as_str());
        if !(has_asked || !grants.is_empty() || server.config.contains_key("oauth")) {
            return Vec::new();
        }
        let info = |agent: &str| {
            let need = needs.get(agent).cloned().unwrap_or_default();
            let live = grants.get(agent).and_then(|grant| Some((grant, grant.tokens.as_ref()?)));
            let has_run_out =
                live.is_some_and(|(_, tokens)| tokens.refresh.is_none() && tokens.has_expired(self.clock.now()));
            SignInInfo {
                agent: (agent != EVERY_AGENT).then(|| agent.to_owned()),
                signed_in: live.is_some(),
                signed_in_at: live.map(|(grant, _)| timestamp(grant.signed_in_at)),
                needed: !credentials.web.oauth.needs_no_person()
                    && (live.is_none() || has_run_out || is_awaiting || !need.scopes.is_empty()),
                scopes: live.map(|(_, tokens)| tokens.scopes.clone()).unwrap_or_default(),
                needed_scopes: need.scopes,
                error: need.failure.map(|cause| sign_in_failed(cause).message(language)),
            }
        };
        match credentials.web.oauth.per_agent {
            true => snapshot.agents.keys().map(|agent| info(agent)).collect(),
            false => vec![info(EVERY_AGENT)],
        }
    }
}

/// Asks the authorization server, also for a server that is switched off, blocked or gone. A failure is only logged.
async fn revoke(snapshot: &Snapshot, deleted: SignIn) {
    let Some(grant) = decoded::<Grant>(&deleted.content) else { return };
    let running = snapshot.entry(&deleted.server).and_then(|entry| credentials_of(entry)).ok();
    let running = running.map(|credentials| credentials.web.clone()).filter(|web| web.server.as_str() == grant.url);
    let Some(web) = running.or_else(|| grant.web()) else { return };
    if let Err(failure) = grant.revoke(&web).await {
        tracing::warn!(server = deleted.server, "the token was not revoked: {}", failure.cause);
    }
}

/// Waits until the server's status is that of the new state of affairs. A failure shows there.
async fn connected_anew(entry: &Entry) {
    if let Some(server) = entry.server() {
        let _ = timeout(FIRST_CONNECTION, server.upstream.refresh()).await;
    }
}
