//! A cases file: questions for a component, with the answers that are expected.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use mews_plugins::{CallFacts, CallerFacts, Grants, Places, RequestFacts, ServerFacts, ToolFacts};
use mews_wire::json::{Json, Kind, Rules};
use serde::Deserialize;
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;
type Pairs = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    #[serde(default)]
    pub settings: Object,
    #[serde(default)]
    grants: GivenGrants,
    #[serde(default)]
    places: GivenPlaces,
    pub cases: Vec<Case>,
    /// The file's own folder, where its relative paths start.
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GivenGrants {
    read: Vec<String>,
    write: Vec<String>,
    hosts: Vec<String>,
    secrets: Pairs,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GivenPlaces {
    home: Option<String>,
    data_folder: Option<String>,
    foreign_memory_paths: Vec<String>,
    allowed_paths: Vec<String>,
    memory_store_packages: Vec<String>,
}

/// Asks one question, or with none only tries its settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub settings: Option<Object>,
    pub call: Option<Call>,
    pub admit: Option<Server>,
    pub screen: Option<Screen>,
    pub text: Option<String>,
    pub entries: Option<Nothing>,
    pub document: Option<Value>,
    pub launch: Option<Launch>,
    pub request: Option<Request>,
    pub providers: Option<Nothing>,
    pub media: Option<super::media::Case>,
    pub expect: Object,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    tool: Value,
    server: Option<Value>,
    arguments: Option<Value>,
    agent: Option<String>,
    attended: Option<bool>,
    conversation: Option<String>,
    project: Option<String>,
    #[serde(default)]
    folders: Vec<String>,
    time: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Screen {
    tool: Value,
    server: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    name: Option<String>,
    transport: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: Pairs,
    cwd: Option<String>,
    url: Option<String>,
    granted_folders: Vec<String>,
    catalog_memory_store: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    pub entry: String,
    #[serde(default)]
    pub inputs: Pairs,
}

#[derive(Deserialize)]
pub struct Request {
    pub method: String,
    /// For a server, `params`. For a policy, the keys of a call with `name` in the place of `tool`.
    #[serde(flatten)]
    rest: Object,
}

impl Cases {
    /// The file's cases whose name holds `only`.
    pub fn read(file: &Path, only: &str) -> Result<Self> {
        let unreadable = || format!("cannot read the cases in {}", file.display());
        let text = std::fs::read_to_string(file).with_context(unreadable)?;
        // As in the config file, `no` and `on` are words.
        let options = serde_saphyr::options! { strict_booleans: true };
        let mut cases: Self = serde_saphyr::from_str_with_options(&text, options).with_context(unreadable)?;
        cases.folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
        ensure!(!cases.cases.is_empty(), "{} has no case.", file.display());
        cases.cases.retain(|case| case.name.contains(only));
        ensure!(!cases.cases.is_empty(), "no case's name holds {only:?}.");
        if let Some(case) = cases.cases.iter().find(|case| case.expect.is_empty()) {
            bail!("the case {:?} expects nothing.", case.name);
        }
        Ok(cases)
    }

    pub fn grants(&self) -> Grants {
        let GivenGrants { read, write, hosts, secrets } = &self.grants;
        let secrets = secrets.clone().into_iter().collect();
        Grants { read: self.paths(read), write: self.paths(write), hosts: hosts.clone(), secrets }
    }

    /// Nothing of this machine unless the file says so, so that the cases pass on any.
    pub fn places(&self) -> Arc<Places> {
        let given = &self.places;
        Arc::new(Places {
            home: Some(self.path(given.home.as_deref().unwrap_or("/home/user"))),
            data_folder: self.path(given.data_folder.as_deref().unwrap_or("/home/user/.local/share/mews")),
            foreign_memory_paths: self.paths(&given.foreign_memory_paths),
            allowed_paths: self.paths(&given.allowed_paths),
            memory_store_packages: given.memory_store_packages.clone(),
        })
    }

    fn path(&self, path: &str) -> String {
        self.folder.join(path).components().collect::<PathBuf>().display().to_string()
    }

    fn paths(&self, paths: &[String]) -> Vec<String> {
        paths.iter().map(|path| self.path(path)).collect()
    }
}

/// A string is taken as JSON text, so that a case can hold an exact spelling.
pub fn json_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl Call {
    pub fn facts(&self) -> Result<CallFacts> {
        let (tool, server) = tool_and_server(&self.tool, self.server.as_ref())?;
        let arguments = self.arguments.as_ref().map_or("{}".into(), json_text);
        let parsed = Json::parse_with(&arguments, Rules::strict(usize::MAX)).context("`arguments` is not JSON")?;
        ensure!(parsed.kind() == Kind::Object, "`arguments` must be an object.");
        let caller = CallerFacts {
            agent: self.agent.as_deref().unwrap_or("default").into(),
            attended: self.attended.unwrap_or(true),
            conversation: self.conversation.clone(),
            project: self.project.clone(),
            folders: self.folders.clone(),
        };
        let time = self.time.unwrap_or_else(Timestamp::now);
        let time_ms = time.as_millisecond().try_into().ok().context("`time` is before 1970.")?;
        Ok(CallFacts { caller: Arc::new(caller), tool, server, arguments: arguments.into(), time_ms })
    }
}

impl Request {
    pub fn params(&self) -> Result<String> {
        if let Some(key) = self.rest.keys().find(|key| *key != "params") {
            bail!("a server's `request` has `method` and `params`, and no `{key}`.");
        }
        Ok(self.rest.get("params").map_or("{}".into(), Value::to_string))
    }

    pub fn facts(&self) -> Result<RequestFacts> {
        let mut call = self.rest.clone();
        let name = call.shift_remove("name").filter(Value::is_string);
        call.insert("tool".into(), name.context("`request` needs the `name` of a resource, a prompt or a task.")?);
        let CallFacts { caller, tool, server, arguments, time_ms } =
            Call::deserialize(Value::from(call)).context("in `request`")?.facts()?;
        let kind = match self.method.split('/').next() {
            Some("tasks" | "subscriptions") => "task",
            Some("prompts") => "prompt",
            Some("completion") if !tool.name.contains(':') => "prompt",
            Some("resources" | "completion") => "resource",
            _ => bail!("no policy is asked about `{}`.", self.method),
        };
        let (method, name) = (self.method.clone(), tool.name.clone());
        Ok(RequestFacts { caller, server, method, kind: kind.into(), name, arguments, time_ms })
    }
}

impl Screen {
    pub fn facts(&self) -> Result<(Arc<ToolFacts>, Arc<ServerFacts>)> {
        tool_and_server(&self.tool, self.server.as_ref())
    }
}

impl Server {
    pub fn facts(&self) -> Arc<ServerFacts> {
        let implied = if self.url.is_some() { "http" } else { "stdio" };
        Arc::new(ServerFacts {
            name: self.name.as_deref().unwrap_or("example").into(),
            transport: self.transport.as_deref().unwrap_or(implied).into(),
            command: self.command.clone(),
            args: self.args.clone(),
            env: self.env.clone().into_iter().collect(),
            cwd: self.cwd.clone(),
            url: self.url.clone(),
            granted_folders: self.granted_folders.clone(),
            catalog_memory_store: self.catalog_memory_store,
        })
    }
}

/// Each is given by its name alone, or in full.
fn tool_and_server(tool: &Value, server: Option<&Value>) -> Result<(Arc<ToolFacts>, Arc<ServerFacts>)> {
    let in_full = |value: &Value| if value.is_string() { json!({"name": value}) } else { value.clone() };
    let server = server.map(|server| Server::deserialize(in_full(server))).transpose().context("in `server`")?;
    let (server, definition) = (server.unwrap_or_default().facts(), in_full(tool));
    let name = definition["name"].as_str().context("`tool` is a name, or a definition that has one.")?;
    let id = mews_routing::names::id(&server.name, name, true);
    Ok((Arc::new(ToolFacts { id, name: name.into(), definition: definition.to_string().into() }), server))
}
