//! What plugins are told. `wit/policy.wit` documents each fact.

use std::sync::Arc;

use bytes::Bytes;

/// One call. Everything that outlives the call is shared, so building this copies nothing.
#[derive(Clone, Default)]
pub struct CallFacts {
    pub caller: Arc<CallerFacts>,
    pub tool: Arc<ToolFacts>,
    pub server: Arc<ServerFacts>,
    /// A JSON object. Empty stands for `{}`.
    pub arguments: Bytes,
    /// Milliseconds since 1970. It is also what the policy's clock shows, so a recorded call can be judged again.
    pub time_ms: u64,
}

/// A request other than a call.
#[derive(Clone, Default)]
pub struct RequestFacts {
    pub caller: Arc<CallerFacts>,
    pub server: Arc<ServerFacts>,
    pub method: String,
    pub kind: String,
    pub name: String,
    /// A JSON object. Empty stands for `{}`.
    pub arguments: Bytes,
    pub time_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallerFacts {
    pub agent: String,
    pub attended: bool,
    pub conversation: Option<String>,
    pub project: Option<String>,
    pub folders: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolFacts {
    pub id: String,
    /// The server's own name for the tool.
    pub name: String,
    /// The definition as valid JSON. Empty stands for `{}`.
    pub definition: Bytes,
}

/// Not `Debug`, since a launch holds secrets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ServerFacts {
    pub name: String,
    /// `stdio`, `http`, `wasm` or `builtin`.
    pub transport: String,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub granted_folders: Vec<String>,
    pub catalog_memory_store: bool,
}

/// Where things are. Plugins may read it once, so a change gives them new instances.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Places {
    pub home: Option<String>,
    pub data_folder: String,
    pub foreign_memory_paths: Vec<String>,
    pub allowed_paths: Vec<String>,
    pub memory_store_packages: Vec<String>,
}

/// What an instance is being asked about. The WIT's resources are views of it.
pub(crate) enum Subject {
    Nothing,
    Call(Arc<CallFacts>),
    Request(Arc<RequestFacts>),
    Tool(Arc<ToolFacts>, Arc<ServerFacts>),
    Server(Arc<ServerFacts>),
}

impl Subject {
    pub fn call(&self) -> wasmtime::Result<&CallFacts> {
        match self {
            Self::Call(call) => Ok(call),
            _ => wasmtime::bail!("no call is being judged"),
        }
    }

    pub fn request(&self) -> wasmtime::Result<&RequestFacts> {
        match self {
            Self::Request(request) => Ok(request),
            _ => wasmtime::bail!("no request is being judged"),
        }
    }

    pub fn tool(&self) -> wasmtime::Result<&ToolFacts> {
        match self {
            Self::Tool(tool, _) => Ok(tool),
            _ => Ok(&self.call()?.tool),
        }
    }

    pub fn server(&self) -> wasmtime::Result<&ServerFacts> {
        match self {
            Self::Tool(_, server) | Self::Server(server) => Ok(server),
            Self::Request(request) => Ok(&request.server),
            _ => Ok(&self.call()?.server),
        }
    }

    /// The size of the parts that can be large.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Nothing => 0,
            Self::Call(call) => call.arguments.len() + call.tool.definition.len(),
            Self::Request(request) => request.arguments.len() + request.name.len(),
            Self::Tool(tool, _) => tool.definition.len(),
            Self::Server(server) => {
                server.args.iter().chain(server.env.iter().map(|pair| &pair.1)).map(String::len).sum()
            }
        }
    }
}
