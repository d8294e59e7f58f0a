//! This replica's copy of every sign-in. It is kept apart from the configuration, which a refresh does not change.

use std::sync::{Arc, Weak};

use mews_config::ResolvedServer;
use mews_contract::Result;
use mews_runtime::{Clock, Tasks};
use mews_secrets::Changing;
use mews_store::{SignIn, Store};
use parking_lot::Mutex;

use crate::credentials::Credentials;
use crate::grant::Grant;
use crate::stored::decoded;
use crate::web::Web;

pub struct SignIns {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    /// The tokens of all servers.
    pub secrets: Arc<Changing>,
    known: Mutex<Known>,
    /// Keeps an older read from replacing a newer one.
    reloading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    rows: Arc<[SignIn]>,
    servers: Vec<Weak<Credentials>>,
}

impl SignIns {
    pub fn new(store: Store, clock: Clock, tasks: Tasks) -> Self {
        let (secrets, known, reloading) = Default::default();
        Self { store, clock, tasks, secrets, known, reloading }
    }

    pub fn rows(&self) -> Arc<[SignIn]> {
        self.known.lock().rows.clone()
    }

    /// `None` for a server that never signs in.
    pub fn credentials(self: &Arc<Self>, name: &Arc<str>, server: &ResolvedServer) -> Option<Arc<Credentials>> {
        let (remote, oauth) = server.oauth()?;
        let credentials =
            Arc::new(Credentials::new(self.clone(), name.clone(), Web::new(&remote.url, oauth, &remote.tls)));
        let mut known = self.known.lock();
        credentials.follow(&known.rows);
        known.servers.retain(|server| server.strong_count() > 0);
        known.servers.push(Arc::downgrade(&credentials));
        Some(credentials)
    }

    pub async fn reload(&self) -> Result<()> {
        let (_alone, rows) = (self.reloading.lock().await, self.store.sign_ins.sign_ins().await?);
        let mut known = self.known.lock();
        if *known.rows != rows {
            let servers: Vec<_> = known.servers.iter().filter_map(Weak::upgrade).collect();
            let new = rows.iter().filter_map(|row| decoded::<Grant>(&row.content)).flat_map(|grant| grant.secrets());
            self.secrets.set(new.chain(servers.iter().flat_map(|server| server.secrets.values())));
            servers.iter().for_each(|server| server.follow(&rows));
            known.rows = rows.into();
        }
        Ok(())
    }
}
