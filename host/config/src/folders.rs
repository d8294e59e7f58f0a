//! Where Mews keeps its files unless told otherwise. Both are `None` for a user without a home folder.

use std::path::PathBuf;

/// Never in the current folder: a cloned repository must not get to name commands.
pub fn default_config_file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("mews").join("mews.yaml"))
}

pub fn default_data_folder() -> Option<PathBuf> {
    let folder = dirs::data_local_dir()?.join("mews");
    // On macOS the config folder is the same one, and servers, which may not work in the data folder, start there.
    Some(if cfg!(target_os = "macos") { folder.join("data") } else { folder })
}
