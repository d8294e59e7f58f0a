//! Reads `sslmode` and `sslrootcert` as libpq does. sqlx alone ignores a root certificate under `require`.

use std::path::Path;

use sqlx::{
    ConnectOptions, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

use crate::{Error, Result};

const MODE_KEYS: [&str; 2] = ["sslmode", "ssl-mode"];
const ROOT_KEYS: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];

pub(crate) fn options(url: &str) -> Result<PgConnectOptions> {
    let url = Url::parse(url).map_err(|_| Error::DatabaseUrl)?;
    let options = PgConnectOptions::from_url(&url).map_err(|_| Error::DatabaseUrl)?;
    let setting = |keys: &[&str], variable: &str| {
        let in_url = url.query_pairs().filter(|(key, _)| keys.contains(&&**key)).last();
        in_url.map(|(_, value)| value.into_owned()).or(std::env::var(variable).ok()).filter(|value| !value.is_empty())
    };
    let refused = |cause: &str| Error::Database(sqlx::Error::Configuration(cause.into()));
    // sqlx takes a misspelt PGSSLMODE for `prefer`.
    let mode = setting(&MODE_KEYS, "PGSSLMODE").map(|mode| mode.parse::<PgSslMode>()).transpose()?;
    let named = setting(&ROOT_KEYS, "PGSSLROOTCERT");
    if named.as_deref() == Some("system") {
        return match mode {
            // sqlx adds the system's roots to any that it is given.
            None | Some(PgSslMode::VerifyFull) => {
                Ok(options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(Vec::new()))
            }
            Some(_) => Err(refused("sslrootcert=system needs sslmode=verify-full")),
        };
    }
    let usual = std::env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.exists());
    let (options, has_root) = match (&named, usual) {
        (Some(root), _) => (options, root.trim_start().starts_with("-----BEGIN") || Path::new(root).exists()),
        (None, Some(file)) => (options.ssl_root_cert(file), true),
        (None, None) => (options, false),
    };
    match mode {
        Some(PgSslMode::Require) if has_root => return Ok(options.ssl_mode(PgSslMode::VerifyCa)),
        Some(PgSslMode::Require) if named.is_some() => {
            tracing::warn!(
                "the file that sslrootcert names does not exist, so the database's certificate is not checked"
            );
        }
        _ => {}
    }
    Ok(options)
}

/// Also gives the options that worked. Under `prefer`, libpq goes on without TLS if the handshake fails.
pub(crate) async fn connect(options: PgConnectOptions) -> sqlx::Result<(PgConnectOptions, PgConnection)> {
    const OLD_CERTIFICATE: &str = "the database's certificate is of X.509 version 1, and version 3 is needed for TLS";
    match options.connect().await {
        Err(error) if error.to_string().contains("UnsupportedCertVersion") => {
            if !matches!(options.get_ssl_mode(), PgSslMode::Prefer) {
                return Err(sqlx::Error::Configuration(OLD_CERTIFICATE.into()));
            }
            tracing::warn!("{OLD_CERTIFICATE}, so the connection is not encrypted");
            let plain = options.ssl_mode(PgSslMode::Disable);
            Ok((plain.clone(), plain.connect().await?))
        }
        connection => Ok((options, connection?)),
    }
}
