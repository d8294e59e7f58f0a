//! Whom Mews trusts over TLS, and who it says that it is.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use mews_config::Tls;
use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;

const EXTRA_ROOTS: &str = "NODE_EXTRA_CA_CERTS";

/// What the files `ca`, `cert` and `key` hold.
type Contents = [Option<Vec<u8>>; 3];
type Made = (Contents, Arc<ClientConfig>);

/// Chooses the cryptography of every TLS client in the process. Call it before building one.
pub fn install_tls() {
    // It fails only when that has been done.
    let _ = provider().install_default();
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is the provider that builds everywhere")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The files are read for each connection, so that a renewed certificate needs no restart.
pub async fn config(files: &Tls) -> Result<Arc<ClientConfig>, String> {
    // Reading the system's certificates takes a while.
    static MADE: LazyLock<Mutex<HashMap<Tls, Made>>> = LazyLock::new(Mutex::default);
    let files = files.clone();
    let made = tokio::task::spawn_blocking(move || {
        let contents = [read("ca", &files.ca)?, read("cert", &files.cert)?, read("key", &files.key)?];
        let mut made = MADE.lock();
        if let Some((_, config)) = made.get(&files).filter(|(known, _)| *known == contents) {
            return Ok(config.clone());
        }
        let config = Arc::new(build(&contents)?);
        made.insert(files, (contents, config.clone()));
        Ok(config)
    });
    made.await.map_err(|error| error.to_string())?
}

fn read(key: &str, file: &Option<String>) -> Result<Option<Vec<u8>>, String> {
    let read = |file| read_pem(file).map_err(|error| format!("`tls.{key}`: {file} cannot be read: {error}"));
    file.as_ref().map(read).transpose()
}

fn read_pem(file: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let pem = std::fs::read(file)?;
    Ok(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem).to_vec())
}

/// For a program that connects to Mews.
pub fn default_config() -> Result<ClientConfig, String> {
    build(&Contents::default())
}

fn certificates(source: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    all.filter(|all| !all.is_empty()).ok_or_else(|| format!("{source} holds no certificate in PEM format"))
}

/// As for Node, a fault in this file is only a warning.
fn extra_roots() -> Vec<CertificateDer<'static>> {
    let Some(file) = std::env::var_os(EXTRA_ROOTS).filter(|file| !file.is_empty()) else { return Vec::new() };
    let pem = read_pem(file).map_err(|error| format!("{EXTRA_ROOTS} cannot be read: {error}"));
    let roots = pem.and_then(|pem| certificates(EXTRA_ROOTS, &pem));
    roots.inspect_err(|fault| tracing::warn!("{fault}")).unwrap_or_default()
}

fn build([ca, cert, key]: &Contents) -> Result<ClientConfig, String> {
    let (provider, mut added) = (Arc::new(provider()), extra_roots());
    if let Some(pem) = ca {
        added.extend(certificates("`tls.ca`", pem)?);
    }
    let platform = rustls_platform_verifier::Verifier::new_with_extra_roots(added.clone(), provider.clone());
    let verifier = Verifier { platform: platform.map_err(|error| in_words(&error))?, added };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| in_words(&error))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some(cert) = cert else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates("`tls.cert`", cert)?;
    let key = PrivateKeyDer::from_pem_slice(key.as_ref().unwrap_or(cert))
        .map_err(|_| "`tls.key` holds no private key in PEM format without a passphrase")?;
    builder.with_client_auth_cert(chain, key).map_err(|error| match error {
        Error::InconsistentKeys(_) => "`tls.key` is not the key of `tls.cert`".into(),
        error => format!("`tls.cert` and `tls.key` cannot be used: {}", in_words(&error)),
    })
}

/// The platform's verdict, and beyond it any certificate that is itself among the trusted ones. `openssl req -x509`
/// marks its certificates as those of an authority, which rustls refuses from a server and OpenSSL takes.
#[derive(Debug)]
struct Verifier {
    platform: rustls_platform_verifier::Verifier,
    added: Vec<CertificateDer<'static>>,
}

impl Verifier {
    fn trusts(&self, certificate: &CertificateDer<'_>) -> bool {
        static SYSTEM: LazyLock<Vec<CertificateDer<'static>>> =
            LazyLock::new(|| rustls_native_certs::load_native_certs().certs);
        self.added.iter().any(|added| added == certificate) || SYSTEM.iter().any(|root| root == certificate)
    }
}

/// What is left to check of a trusted certificate: its dates and its name.
fn check_alone(der: &CertificateDer<'_>, name: &ServerName<'_>, now: UnixTime) -> Result<(), Error> {
    let certificate = Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    let (fields, validity) = (certificate.tbs_certificate(), certificate.tbs_certificate().validity());
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    match (fields.get_extension::<SubjectAltName>(), fields.subject().common_name()) {
        (Ok(None), Ok(Some(common))) if common.value().eq_ignore_ascii_case(&name.to_str()) => Ok(()),
        _ => verify_server_name(&ParsedCertificate::try_from(der)?, name),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.trusts(own) {
            return check_alone(own, name, now).map(|()| ServerCertVerified::assertion());
        }
        self.platform.verify_server_cert(own, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.platform.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.platform.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.platform.supported_verify_schemes()
    }
}

/// rustls names most of its errors by their variant.
pub fn in_words(error: &Error) -> String {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA};
    use CertificateError::*;
    const UNTRUSTED: &str = "its certificate is not trusted: name it, or its authority's, in NODE_EXTRA_CA_CERTS or, \
        for one MCP server, in `tls.ca`";
    let is = |variant: &str| error.to_string().contains(variant);
    match error {
        Error::InvalidCertificate(fault) => match fault {
            UnknownIssuer | BadSignature => UNTRUSTED,
            Other(_) if is("CaUsedAsEndEntity") => UNTRUSTED,
            Other(_) if is("UnsupportedCertVersion") => {
                "its certificate is of X.509 version 1, and version 3 is needed"
            }
            Expired | ExpiredContext { .. } => "its certificate has expired",
            NotValidYet | NotValidYetContext { .. } => "its certificate is not valid yet: check this machine's clock",
            NotValidForName | NotValidForNameContext { .. } => {
                "its certificate is for another name: the URL's host must be among its subject alternative names"
            }
            Revoked => "its certificate has been revoked",
            _ => return format!("its certificate cannot be used: {fault}"),
        },
        Error::AlertReceived(CertificateRequired) => "it asks for a client certificate: set `tls.cert` and `tls.key`",
        Error::AlertReceived(BadCertificate | CertificateExpired | CertificateUnknown | UnknownCA) => {
            "it refused the client certificate"
        }
        Error::AlertReceived(_) | Error::PeerIncompatible(_) => {
            "it refused the TLS handshake: it may want a client certificate, or lack TLS 1.2 with a modern cipher"
        }
        Error::InvalidMessage(_) => "it does not answer in TLS: its address may begin with http://",
        _ => return error.to_string(),
    }
    .into()
}
