//! Catalog entries.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntryInfo {
    /// Also the name of the installed server, except for a registry's, whose id is its whole name there.
    pub id: String,
    pub name: String,
    pub description: String,
    pub author: String,
    pub repository: Option<String>,
    pub category: String,
    /// Markdown.
    pub setup_guide: String,
    pub licence: String,
    /// `mit_compatible`, `copyleft`, `proprietary` or `unknown`.
    pub licence_class: String,
    /// `ready`, `with_key`, `manual` or `not_available`.
    pub section: String,
    pub inputs: Vec<InputInfo>,
    pub packages: Vec<String>,
    pub memory_store: bool,
    /// The plugin that offers it.
    pub catalog: String,
    /// A server has been installed from it, or has its name.
    pub installed: bool,
    /// The command line, URL or component that it is launched with, with `<NAME>` for a required input.
    pub target: Option<String>,
    /// The program that it needs is not on this machine: how to get it.
    pub missing_runtime: Option<String>,
    /// The file or registry that it was found in. Nobody at Mews has checked such an entry.
    pub source: Option<String>,
    /// It does not ship with Mews, so a person should see its preview before it is installed.
    pub third_party: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct InputInfo {
    pub name: String,
    pub description: String,
    pub required: bool,
    pub secret: bool,
}
