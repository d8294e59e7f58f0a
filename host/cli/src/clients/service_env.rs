//! The variables of this shell that the service needs in order to work as Mews does in the terminal.

use std::path::PathBuf;

/// What Mews itself goes by, besides what its servers inherit.
const OWN: [&str; 4] = ["MEWS_CACHE", "MEWS_LOG", "MEWS_THREADS", "MEWS_AGENT_BROWSER_BIN"];
/// These belong to one login, and the service manager has its own.
const OF_THE_LOGIN: [&str; 8] = ["HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "DISPLAY", "WAYLAND_DISPLAY"];
/// How the names of the variables end that say where certificates are.
const CERTIFICATES: [&str; 6] = ["_CERT_FILE", "_CERT_DIR", "_CA_BUNDLE", "_CA_CERTS", "_CAINFO", "_CAPATH"];

/// In the order of their names.
pub fn carried() -> impl Iterator<Item = (String, String)> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names: std::collections::BTreeSet<_> = names.filter(|name| mews_config::is_variable_name(name)).collect();
    names.into_iter().filter_map(|name| {
        let value = crate::variable(&name).filter(|value| is_carried(&name, value))?;
        let is_place = CERTIFICATES.iter().any(|end| name.ends_with(end));
        Some((name, if is_place { whole_paths(&value).unwrap_or(value) } else { value }))
    })
}

fn is_carried(name: &str, value: &str) -> bool {
    let is_of_the_login = OF_THE_LOGIN.contains(&name) || (name.starts_with("XDG_") && !name.ends_with("_HOME"));
    OWN.contains(&name) || (mews_upstream::is_inherited(name, value) && !is_of_the_login)
}

/// The service runs in another folder.
fn whole_paths(list: &str) -> Option<String> {
    let paths: Option<Vec<PathBuf>> = std::env::split_paths(list).map(|path| std::path::absolute(path).ok()).collect();
    std::env::join_paths(paths?).ok()?.into_string().ok()
}

/// Whether it must stay out of the unit file. Any address may hold a credential, also a proxy's that has no scheme.
pub fn is_private(name: &str, value: &str) -> bool {
    name != "PATH" && (value.contains('@') || value.contains("://") || mews_config::without_secrets(value) != value)
}
