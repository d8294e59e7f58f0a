//! The `server` world: an MCP server inside the process.

mod render;

use std::borrow::Cow;
use std::sync::Arc;

use mews_wire::json::Json;

use crate::bindings::mews::plugin::server_types::Failure;
use crate::facts::Subject;
use crate::grants::{Granted, Grants};
use crate::instance::Access;
use crate::pool::{Pool, hook};
use crate::{Component, Fault, Hook, LoadError, PluginOptions, Stats, World};

/// Why a request has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("Method not found")]
    MethodNotFound,
    /// No such tool, resource or prompt.
    #[error("Not found: {0}")]
    NotFound(String),
    #[error("Invalid params: {0}")]
    InvalidParams(String),
    /// The server's own words.
    #[error("{0}")]
    Internal(String),
    #[error("The server's component gave no answer, because {0}")]
    Fault(#[from] Fault),
}

impl RequestError {
    /// The JSON-RPC error code.
    pub fn code(&self) -> i32 {
        match self {
            Self::MethodNotFound => -32601,
            Self::NotFound(_) | Self::InvalidParams(_) => -32602,
            Self::Internal(_) | Self::Fault(_) => -32603,
        }
    }

    fn of(failure: Failure, wanted: &str) -> Self {
        match failure {
            Failure::NotFound => Self::NotFound(wanted.into()),
            Failure::InvalidParams(message) => Self::InvalidParams(message),
            Failure::Internal(message) => Self::Internal(message),
        }
    }
}

/// A running `server` component. It serves requests side by side, each on an instance of its own.
pub struct WasmServer {
    pool: Pool,
}

impl WasmServer {
    pub async fn start(
        name: &str,
        component: Arc<Component>,
        options: &PluginOptions,
        grants: Grants,
    ) -> Result<Self, LoadError> {
        if component.world() != World::Server {
            return Err(LoadError::WrongWorld { found: component.world(), expected: World::Server });
        }
        let granted = Granted::new(&component.manifest().capabilities, grants).map_err(LoadError::Grants)?;
        Ok(Self { pool: Pool::start(name, component, options, Access::Server(granted)).await? })
    }

    /// Its manifest has the name and version, and its hooks say which of tools, resources and prompts it offers.
    pub fn component(&self) -> &Arc<Component> {
        &self.pool.component
    }

    pub fn stats(&self) -> Stats {
        self.pool.counters.read()
    }

    /// Answers `ping` and the list, call, read and get methods with the JSON of a result. Dropping the future cancels
    /// the request.
    pub async fn request(&self, method: &str, params: Json<'_>) -> Result<String, RequestError> {
        let (pool, offers) = (&self.pool, |hook| self.component().has(hook));
        let rendered = match method {
            "ping" => Ok("{}".into()),
            "tools/list" if offers(Hook::Tools) => render::tools(
                pool.call(Subject::Nothing, 0, hook!(tools, |hook, store| hook.call_list_tools(store))).await?,
            ),
            "tools/call" if offers(Hook::Tools) => {
                let wanted = text(params, "name")?;
                let (name, arguments) = (wanted.to_string(), arguments(params)?.text().to_owned());
                let bytes = arguments.len();
                let call = hook!(tools, |hook, store| hook.call_call_tool(store, &name, &arguments));
                let answer = pool.call(Subject::Nothing, bytes, call).await?;
                render::tool_result(answer.map_err(|failure| RequestError::of(failure, &wanted))?)
            }
            "resources/list" | "resources/templates/list" if offers(Hook::Resources) => {
                let list = hook!(resources, |hook, store| hook.call_list_resources(store));
                render::resources(pool.call(Subject::Nothing, 0, list).await?, method != "resources/list")
            }
            "resources/read" if offers(Hook::Resources) => {
                let wanted = text(params, "uri")?;
                let uri = wanted.to_string();
                let read = hook!(resources, |hook, store| hook.call_read_resource(store, &uri));
                let answer = pool.call(Subject::Nothing, wanted.len(), read).await?;
                render::resource_contents(answer.map_err(|failure| RequestError::of(failure, &wanted))?)
            }
            "prompts/list" if offers(Hook::Prompts) => {
                let list = hook!(prompts, |hook, store| hook.call_list_prompts(store));
                render::prompts(pool.call(Subject::Nothing, 0, list).await?)
            }
            "prompts/get" if offers(Hook::Prompts) => {
                let wanted = text(params, "name")?;
                let pair =
                    |(key, value): (Cow<str>, Json)| (key.into(), value.as_str().unwrap_or(value.text().into()).into());
                let (name, pairs) = (wanted.to_string(), Vec::from_iter(arguments(params)?.members().map(pair)));
                let get = hook!(prompts, |hook, store| hook.call_get_prompt(store, &name, &pairs));
                let answer = pool.call(Subject::Nothing, params.text().len(), get).await?;
                render::prompt_messages(answer.map_err(|failure| RequestError::of(failure, &wanted))?)
            }
            _ => return Err(RequestError::MethodNotFound),
        };
        Ok(rendered.map_err(|fault| pool.failed(fault))?)
    }
}

fn text<'a>(params: Json<'a>, key: &str) -> Result<Cow<'a, str>, RequestError> {
    params
        .get(key)
        .and_then(Json::as_str)
        .ok_or_else(|| RequestError::InvalidParams(format!("`{key}` must be a string")))
}

fn arguments(params: Json<'_>) -> Result<Json<'_>, RequestError> {
    match params.get("arguments").filter(|arguments| !arguments.is_null()) {
        None => Ok(Json::EMPTY_OBJECT),
        Some(object) if object.kind() == mews_wire::json::Kind::Object => Ok(object),
        Some(_) => Err(RequestError::InvalidParams("`arguments` must be an object".into())),
    }
}
