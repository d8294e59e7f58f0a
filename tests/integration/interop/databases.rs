//! PostgreSQL as it is really run: behind PgBouncer, or with an old certificate.

use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::harness::*;

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// With its defaults, apart from the mode.
async fn pgbouncer(folder: &Mews, mode: &str) -> (Process, String) {
    let direct = Postgres::shared().database();
    let (database, socket) = direct.split_once("5432/").unwrap().1.split_once("?host=").unwrap();
    let (port, users) = (free_port(), folder.write("users.txt", r#""mews" """#));
    let settings = format!(
        "[databases]\n* = host={socket}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
         auth_type = trust\nauth_file = {users}\npool_mode = {mode}\n"
    );
    let mut pgbouncer = command("pgbouncer", &folder.path("home"));
    if rustix::process::geteuid().is_root() {
        pgbouncer.args(["--user", "nobody"]);
    }
    let process = Process::spawn(pgbouncer.arg(folder.write("pgbouncer.ini", settings)));
    until("PgBouncer", async || TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
    (process, format!("postgres://mews@127.0.0.1:{port}/{database}"))
}

#[tokio::test]
async fn replicas_work_through_pgbouncer_and_shared_sessions_are_refused() {
    let folder = Mews::default();
    let (_pgbouncer, url) = pgbouncer(&folder, "session").await;
    let mut all = [0, 1].map(|_| Mews::replica(&url, json!({})));
    launch_together(&mut all).await;
    all[0].operator().post("/api/v1/mcp/servers", allowed(awkward("plain"), json!({ "name": "s" }))).await.expect(201);
    all[1].server_is("s", "connected").await;
    super::assert_works(&all[1], "s").await;
    until("the call's row", async || all[0].operator().audited("").await.len() == 1).await;

    let (_pgbouncer, url) = pgbouncer(&folder, "transaction").await;
    let refused = Mews::replica(&url, json!({})).cli(&["serve"]).await;
    assert!(!refused.status.success() && refused.stderr.contains("set its `pool_mode` to `session`"), "{refused:?}");
}

#[tokio::test]
async fn a_version_1_certificate_stops_only_those_who_require_tls() {
    let (postgres, port) = (Postgres::own(), free_port());
    let request = "openssl req -new -newkey rsa:2048 -nodes -subj /CN=db -keyout server.key -out server.csr";
    let sign = "openssl x509 -req -in server.csr -signkey server.key -out server.crt";
    // From 3.2 on, only `req` still makes one.
    let newer = "openssl req -x509v1 -config /dev/null -key server.key -subj /CN=db -out server.crt";
    let make = format!("{request} && ({newer} || {sign})");
    postgres.sql(&postgres.url("postgres"), &format!("COPY (SELECT 1 WHERE false) TO PROGRAM '{make}'"));
    postgres.crash();
    postgres.start_with(&format!("-p {port} -c listen_addresses=127.0.0.1 -c ssl=on"));

    let url = format!("postgres://mews@127.0.0.1:{port}/postgres");
    let mut mews = Mews::replica(&url, json!({}));
    mews.launch().await;
    mews.logged("so the connection is not encrypted").await;
    let refused = Mews::replica(&format!("{url}?sslmode=require"), json!({})).cli(&["serve"]).await;
    assert!(refused.stderr.contains("version 3 is needed"), "{refused:?}");
}
