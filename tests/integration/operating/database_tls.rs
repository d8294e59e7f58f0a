//! The database's certificate is checked where libpq checks it.

use serde_json::json;

use super::refusal;
use crate::harness::*;

#[tokio::test]
async fn a_root_certificate_is_checked_as_psql_checks_it() {
    let postgres = Postgres::own();
    let admin = postgres.url("postgres");
    let data = postgres.sql(&admin, "SHOW data_directory").remove(0);
    // The server makes them, since its key must be its own.
    for (name, more) in
        [("right", ""), ("wrong", ""), ("server", "-CA right.crt -CAkey right.key -addext basicConstraints=CA:FALSE")]
    {
        let new_key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
        let make = format!("openssl req -x509 {new_key} -subj /CN={name} -keyout {name}.key -out {name}.crt {more}");
        postgres.sql(&admin, &format!("COPY (SELECT 1 WHERE false) TO PROGRAM '{make}'"));
    }
    postgres.sql(&admin, "CREATE DATABASE mews");
    postgres.crash();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    postgres.start_with(&format!("-p {port} -c listen_addresses=127.0.0.1 -c ssl=on"));

    for (query, variable, in_home, connects) in [
        ("sslmode=require", "", "", true),
        ("sslmode=require&sslrootcert=@/right.crt", "", "wrong", true),
        ("sslmode=require&sslrootcert=@/wrong.crt", "right", "", false),
        ("sslmode=require&sslrootcert=@/absent.crt", "", "wrong", true),
        ("sslmode=require", "wrong", "right", false),
        ("sslmode=require", "", "wrong", false),
        ("sslmode=verify-ca", "", "right", true),
        ("sslmode=verify-full", "right", "", false),
        ("sslmode=prefer", "wrong", "", true),
    ] {
        let url = format!("postgres://mews@127.0.0.1:{port}/mews?{}", query.replace('@', &data));
        let mut mews = Mews::replica(&url, json!({}));
        let mut psql = command("psql", &mews.path("home"));
        if !variable.is_empty() {
            mews.env("PGSSLROOTCERT", &format!("{data}/{variable}.crt"));
            psql.env("PGSSLROOTCERT", format!("{data}/{variable}.crt"));
        }
        if !in_home.is_empty() {
            mews.write("home/.postgresql/root.crt", std::fs::read(format!("{data}/{in_home}.crt")).unwrap());
        }
        let case = format!("{query}, {variable:?} in the variable, {in_home:?} at home");
        assert_eq!(run(psql.args(["-c", "SELECT 1", &url])).await.status.success(), connects, "psql: {case}");
        if connects {
            mews.launch().await;
            mews.stop().await;
        } else {
            assert!(refusal(&mews, &["serve"]).await.contains("certificate"), "{case}");
        }
    }
    // Older versions of psql do not know this value.
    for (mode, said) in [("", "certificate"), ("&sslmode=require", "needs sslmode=verify-full")] {
        let url = format!("postgres://mews@127.0.0.1:{port}/mews?sslrootcert=system{mode}");
        assert!(refusal(&Mews::replica(&url, json!({})), &["serve"]).await.contains(said), "{url}");
    }
}
