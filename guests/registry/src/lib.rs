//! Entries from `server.json` documents. The host fetches them; an entry's recipe is its document.

mod arguments;
mod document;
mod form;
mod launch;
mod runtime;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use mews_sdk::catalog::{Catalog, Entry, Launch, Section, Text};
use mews_sdk::{Message, NoSettings, Plugin, Reason};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::document::ServerJson;
use crate::form::Form;

const INVALID: Message = Message::new("invalid_server_json", "This is not a valid server.json: {error}").translated(&[
    ("fr", "Ce n’est pas un server.json valide : {error}"),
    ("hu", "Ez nem érvényes server.json: {error}"),
]);
const UNSUPPORTED: Text = Text {
    en: "This server is published only in a form that Mews cannot start, such as an MCP bundle or a package that listens on a port. Start it as its author describes, then add it by its command or URL.",
    fr: "Ce serveur n’est publié que sous une forme que Mews ne sait pas démarrer, comme un bundle MCP ou un paquet qui écoute sur un port. Démarrez-le comme son auteur l’indique, puis ajoutez-le par sa commande ou son URL.",
    hu: "Ez a kiszolgáló csak olyan formában érhető el, amelyet a Mews nem tud elindítani, például MCP-csomagként vagy porton figyelő programként. Indítsa el a szerzője leírása szerint, majd vegye fel a parancsával vagy URL-jével.",
};
const NO_LAUNCH: Message =
    Message::new("unsupported_package", UNSUPPORTED.en).translated(&[("fr", UNSUPPORTED.fr), ("hu", UNSUPPORTED.hu)]);
const CATEGORY: Text = Text { en: "Registry", fr: "Registre", hu: "Jegyzék" };
const GUIDE: Text = Text {
    en: "Anyone can publish to a registry, and nobody at Mews has checked this server. Read what it runs, and its code, before you install it.",
    fr: "N’importe qui peut publier dans un registre, et personne chez Mews n’a vérifié ce serveur. Lisez ce qu’il lance, et son code, avant de l’installer.",
    hu: "Egy jegyzékben bárki közzétehet, és ezt a kiszolgálót a Mews nem ellenőrizte. Telepítés előtt nézze meg, mit futtat, és olvassa el a kódját.",
};
const DEPRECATED: Text = Text {
    en: "Its author has marked it as deprecated.",
    fr: "Son auteur l’a déclaré obsolète.",
    hu: "A szerzője elavultnak jelölte.",
};
/// Words that say nothing in the name of an MCP server.
const FILLERS: [&str; 3] = ["mcp", "server", ""];
const MAX_NAME_LENGTH: usize = 32;

struct Registry;

impl Plugin for Registry {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self, Reason> {
        Ok(Self)
    }
}

impl Catalog for Registry {
    fn entries(&self) -> Vec<Entry> {
        Vec::new()
    }

    fn read_document(&self, document: &str) -> Result<Vec<Entry>, Reason> {
        let document = document.trim_start_matches('\u{feff}').trim_start();
        if !document.starts_with(['{', '[']) {
            return Ok(Vec::new());
        }
        let document: Value = serde_json::from_str(document).map_err(invalid)?;
        match document.get("servers").unwrap_or(&document).as_array() {
            // One publisher's mistake hides no other server.
            Some(items) => Ok(items.iter().filter_map(|item| entry(item, "en").ok()?).collect()),
            None if document.get("name").or(document.get("server")).is_none() => Ok(Vec::new()),
            None => Ok(Vec::from_iter(entry(&document, "en")?)),
        }
    }

    fn translate(&self, own: Entry, language: &str) -> Entry {
        recipe(&own).and_then(|item| entry(&item, language)).ok().flatten().unwrap_or(own)
    }

    fn launch(&self, entry: &Entry, inputs: &BTreeMap<String, String>) -> Result<Launch, Reason> {
        let item = recipe(entry)?;
        let server = ServerJson::deserialize(item.get("server").unwrap_or(&item)).map_err(invalid)?;
        let target = launch::target(&server, &mut Form::new(inputs)).ok_or_else(|| NO_LAUNCH.with(&[]))?;
        Ok(Launch { target, options: Some(json!({"name": server_name(&server.name)}).to_string()) })
    }
}

fn invalid(error: impl ToString) -> Reason {
    INVALID.with(&[("error", &error.to_string())])
}

fn recipe(entry: &Entry) -> Result<Value, Reason> {
    serde_json::from_str(entry.recipe.as_deref().unwrap_or_default()).map_err(invalid)
}

/// Its id is its whole name, so that it can never pose as an entry of another catalog.
fn entry(item: &Value, language: &str) -> Result<Option<Entry>, Reason> {
    let Some((document, is_deprecated)) = document::unwrap(item) else { return Ok(None) };
    let server = ServerJson::deserialize(document).map_err(invalid)?;
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let parts = server.name.split_once('/').filter(|(owner, name)| is_plain(owner) && is_plain(name));
    let (owner, name) = parts.ok_or_else(|| invalid("`name` must look like com.example/weather"))?;

    let nothing = BTreeMap::new();
    let mut form = Form::new(&nothing);
    let (section, guide) = match launch::target(&server, &mut form) {
        None => (Section::Manual, UNSUPPORTED),
        Some(_) if form.inputs.iter().any(|input| input.required) => (Section::WithKey, GUIDE),
        Some(_) => (Section::Ready, GUIDE),
    };
    let guide: Vec<_> = is_deprecated.then_some(DEPRECATED).iter().chain([&guide]).map(|it| it.get(language)).collect();
    let repository = server.repository.as_ref().and_then(|repository| repository.url.clone());
    Ok(Some(Entry {
        author: owner.into(),
        repository: repository.filter(|url| url.starts_with("https://") || url.starts_with("http://")),
        category: CATEGORY.get(language).into(),
        setup_guide: guide.join(" "),
        section,
        inputs: form.inputs,
        packages: server.packages.iter().flatten().map(|package| package.identifier.clone()).collect(),
        recipe: Some(item.to_string()),
        ..Entry::new(&server.name, server.title.as_deref().unwrap_or(name), &server.description)
    }))
}

/// `weather` for `io.github.ada/weather-mcp-server`, and `stripe` for `com.stripe/mcp`.
fn server_name(id: &str) -> String {
    let short = |name: &str| {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).map(str::to_ascii_lowercase);
        let name = words.filter(|word| !FILLERS.contains(&word.as_str())).collect::<Vec<_>>().join("-");
        (!name.is_empty()).then(|| name.chars().take(MAX_NAME_LENGTH).collect())
    };
    let (owner, name) = id.split_once('/').unwrap_or_default();
    short(name).or_else(|| owner.rsplit('.').find_map(short)).unwrap_or_else(|| "server".into())
}

mews_sdk::export_catalog!(Registry);
