//! Servers, and what was last learned from them.

use crate::{
    Result, Rewrites, Secret, Store,
    db::{Tx, sql},
    record::{Record, record},
    sign_ins,
};

/// The tables whose rows follow a server's name.
const BY_SERVER_NAME: [&str; 7] =
    ["discoveries", "server_tests", "connections", "permission_grants", "pins", "accepted_screenings", "wide_grants"];

record! {
    pub struct ServerRecord in "servers" {
        pub id: String,
        pub name: String,
        /// JSON.
        pub config: Secret,
        pub owned_by: Option<String>,
        pub catalog_id: Option<String>,
        pub created_at: i64,
        pub updated_at: i64,
    }
}

record! {
    /// What a server offered, whether it is stored here or declared in the config file.
    pub struct Discovery in "discoveries" {
        /// The server's name.
        pub server: String,
        /// Tells whether the server is still launched the same way.
        pub fingerprint: String,
        pub content: Vec<u8>,
        pub discovered_at: i64,
    }
}

record! {
    pub struct ServerTest in "server_tests" {
        /// The server's name.
        pub server: String,
        /// JSON.
        pub result: String,
        pub tested_at: i64,
    }
}

impl Store {
    pub async fn servers(&self) -> Result<Vec<ServerRecord>> {
        self.db.all(sql!(ServerRecord::select("ORDER BY created_at, id"))).await
    }

    /// Fails with [`crate::Error::Exists`] if the name is taken.
    pub async fn insert_server(&self, server: &ServerRecord) -> Result<()> {
        self.db.change(vec![server.insert()]).await.map(drop).map_err(|error| error.or_exists("server", &server.name))
    }

    /// Replaces the server with this id, if there is one. Its discovery, pins and grants follow a new name.
    pub async fn update_server(&self, server: &ServerRecord, rewrites: &Rewrites) -> Result<bool> {
        let mut tx = self.db.begin_change().await?;
        let Some(old_name) = tx.first::<String>(sql!("SELECT name FROM servers WHERE id = $1", server.id)).await?
        else {
            return Ok(false);
        };
        tx.run(server.upsert("id")).await.map_err(|error| error.or_exists("server", &server.name))?;
        if old_name != server.name {
            let keep_first = "UPDATE servers SET first_name = COALESCE(first_name, $2) WHERE id = $1";
            tx.run(sql!(keep_first, server.id, old_name)).await?;
            forget(&mut tx, &server.name).await?;
            for table in BY_SERVER_NAME.into_iter().chain(sign_ins::TABLES) {
                let rename = format!("UPDATE {table} SET server = $1 WHERE server = $2");
                tx.run(sql!(rename, server.name, old_name)).await?;
            }
            tx.lapse_approvals("server", &old_name).await?;
        }
        tx.rewrite(rewrites).await?;
        tx.commit().await?;
        Ok(true)
    }

    /// Also forgets all that was kept under its name, so that a later server of that name inherits nothing.
    pub async fn delete_server(&self, id: &str, rewrites: &Rewrites) -> Result<bool> {
        let mut tx = self.db.begin_change().await?;
        let Some(name) = tx.first::<String>(sql!("DELETE FROM servers WHERE id = $1 RETURNING name", id)).await? else {
            return Ok(false);
        };
        forget(&mut tx, &name).await?;
        tx.rewrite(rewrites).await?;
        tx.commit().await?;
        Ok(true)
    }

    /// Forgets the discovery, test, pins and grants kept under a server's name, and lapses its approvals.
    pub async fn forget_server(&self, name: &str) -> Result<()> {
        let mut tx = self.db.begin_change().await?;
        forget(&mut tx, name).await?;
        tx.commit().await
    }

    pub async fn discovery(&self, server: &str) -> Result<Option<Discovery>> {
        self.db.first(sql!(Discovery::select("WHERE server = $1"), server)).await
    }

    pub async fn put_discovery(&self, discovery: &Discovery) -> Result<()> {
        self.db.write(discovery.upsert("server")).await.map(drop)
    }

    pub async fn server_tests(&self) -> Result<Vec<ServerTest>> {
        self.db.all(sql!(ServerTest::select(""))).await
    }

    pub async fn put_server_test(&self, test: &ServerTest) -> Result<()> {
        self.db.write(test.upsert("server")).await.map(drop)
    }
}

async fn forget(tx: &mut Tx<'_>, name: &str) -> Result<()> {
    for table in BY_SERVER_NAME.into_iter().chain(sign_ins::TABLES) {
        tx.run(sql!(format!("DELETE FROM {table} WHERE server = $1"), name)).await?;
    }
    tx.lapse_approvals("server", name).await
}
