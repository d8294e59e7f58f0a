//! Signs in with the client's own id and secret, where `oauth.grant` is `client_credentials`.

use mews_contract::Result;
use mews_upstream::Remedy;

use crate::credentials::Credentials;
use crate::discovery::{AuthorizationServer, sign_in_failed};
use crate::grant::Grant;
use crate::stored::{EVERY_AGENT, encoded};

impl Credentials {
    /// `lacking` are the scopes that the server has missed.
    pub(crate) async fn sign_in_alone(&self, challenge: Option<&str>, lacking: Vec<String>) -> Remedy {
        let refused = self.held(EVERY_AGENT);
        if let Some(held) = refused.as_ref().filter(|_| lacking.is_empty()) {
            // A new token has been asked for already.
            let issuer = &held.grant.issuer;
            let refused = || format!("the token from {issuer} was refused: check the client's scopes");
            return Remedy::Failed(self.refusal(EVERY_AGENT).await.unwrap_or_else(refused));
        }
        let _alone = self.signing_in.lock().await;
        if self.held(EVERY_AGENT).map(|held| held.grant.id.clone())
            != refused.as_ref().map(|held| held.grant.id.clone())
        {
            return Remedy::SignedIn;
        }
        let earlier = refused.iter().flat_map(|held| held.grant.asked_scopes.clone());
        match self.acquire(challenge, earlier.chain(lacking).collect()).await {
            Ok(()) => Remedy::SignedIn,
            Err(error) => Remedy::Failed(error.to_string()),
        }
    }

    async fn acquire(&self, challenge: Option<&str>, scopes: Vec<String>) -> Result<()> {
        let (provider, now) = (AuthorizationServer::discover(&self.web, challenge).await?, self.sign_ins.clock.now());
        let known: Vec<_> = self.grants(&self.sign_ins.rows()).map(|(_, grant)| grant).collect();
        let scopes = provider.scopes(scopes).await;
        // No browser is sent anywhere, but the page's address holds the `resource`.
        let client = provider.client(self.web.server.as_str(), None, &known, &scopes, now).await?;
        let grant = provider.authorize(client, scopes).await?.2.grant;
        let tokens = grant.by_own_secret(&self.web, now).await.map_err(|failure| sign_in_failed(failure.cause))?;
        let grant = Grant { tokens: Some(tokens), signed_in_at: now, ..grant };
        self.sign_ins.store.sign_ins.put_sign_in(&self.server, EVERY_AGENT, &encoded(&grant)).await?;
        self.sign_ins.reload().await
    }
}
