//! Builds the two parts.

use std::sync::Arc;

use mews_admin::Admin;

use crate::connect::Connector;
use crate::import::Importer;

pub struct Moving {
    pub importer: Arc<Importer>,
    pub connector: Arc<Connector>,
}

impl Moving {
    pub async fn start(admin: &Admin) -> Self {
        let gateway = &admin.gateway;
        let importer = Arc::new(Importer {
            store: gateway.store.clone(),
            snapshot: gateway.snapshot.clone(),
            variables: gateway.variables.clone(),
            launcher: gateway.launcher.clone(),
            edits: admin.edits.clone(),
            references: admin.references.clone(),
            servers: admin.servers.clone(),
            agents: admin.agents.clone(),
        });
        let connector = Arc::new(Connector {
            store: gateway.store.clone(),
            snapshot: gateway.snapshot.clone(),
            sign_ins: gateway.sign_ins.clone(),
            variables: gateway.variables.clone(),
            auth: gateway.auth.clone(),
            plugins: gateway.plugins.clone(),
            reconciler: gateway.reconciler.clone(),
            edits: admin.edits.clone(),
            agents: admin.agents.clone(),
        });
        let moving = Self { importer, connector };
        if let Err(error) = moving.connector.finish_disconnects().await {
            tracing::warn!("the agent of a disconnected client has no token, but could not be removed: {error}");
        }
        moving
    }
}
