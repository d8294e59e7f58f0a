//! File names that mean a private key or an `.env` file.

use mews_policy_kit::path::file_name;
use mews_policy_kit::text::{listed, name_words};

use crate::hazard::Hazard;

/// `is_path` is false for a word that could be something else: `process.env` and `event.key` are not files.
pub fn check(path: &str, is_path: bool) -> Option<Hazard> {
    let name = file_name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let starts = |prefix: &str| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    let names = |list| name_words(name).any(|word| listed(list, word));
    let is_path = is_path || (name.len() < path.len() && !path.contains(' '));
    let folder = file_name(&path[..path.rfind(name)?]);

    let is_env = (starts(".env") && matches!(name.as_bytes().get(4), None | Some(b'.' | b'*' | b'-' | b'_')))
        || (is_path && extension.eq_ignore_ascii_case("env"));
    if is_env {
        return (!names("example examples sample template dist schema ts")).then_some(Hazard::EnvFile);
    }
    let is_key = if folder.eq_ignore_ascii_case(".ssh") {
        !names("pub config known authorized allowed")
    } else if ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].into_iter().any(starts) {
        extension.is_empty() || listed("bak old pem key ppk", extension)
    } else if extension.eq_ignore_ascii_case("pem") {
        names("key private privkey") && !names("pub public")
            || !names("pub public pubkey cert certs certificate crt cacert ca chain fullchain bundle csr dhparam")
    } else {
        (starts("ssh_host_") && name.ends_with("_key"))
            || folder == "private-keys-v1.d"
            || (is_path
                && !stem.is_empty()
                && listed("key p12 pfx p8 ppk jks keystore", extension)
                && !names("pub public"))
    };
    is_key.then_some(Hazard::PrivateKey)
}
