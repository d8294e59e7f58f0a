//! What a component may call.

use std::time::UNIX_EPOCH;

use mews_wire::json::Json;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use crate::bindings::Every;
use crate::bindings::mews::plugin::{catalog_types, facts, host, places, server_types, types};
use crate::instance::{Shared, State};
use crate::real_path;

const MAX_LOG_BYTES: usize = 2048;

pub fn linker(engine: &wasmtime::Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Every::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

/// A handle for a hook's argument. It carries nothing, since an instance has one subject at a time.
pub fn subject<T: 'static>() -> Resource<T> {
    Resource::new_borrow(0)
}

/// A handle for the tool or server of a call or a request, which the guest owns.
fn part_of<T: 'static, Whole>(_: &Whole) -> Resource<T> {
    Resource::new_own(0)
}

impl types::Host for State {}
impl catalog_types::Host for State {}
impl server_types::Host for State {}
impl facts::Host for State {}

macro_rules! getters {
    ($host:ident for $resource:ident, $facts:ident: $($getter:ident -> $type:ty = $value:expr;)*) => {
        impl facts::$host for State {
            $(fn $getter(&mut self, _: Resource<facts::$resource>) -> Result<$type> {
                let $facts = self.subject.$facts()?;
                Ok($value)
            })*

            fn drop(&mut self, _: Resource<facts::$resource>) -> Result<()> {
                Ok(())
            }
        }
    };
}

getters! { HostCall for Call, call:
    tool -> Resource<facts::Tool> = part_of(call);
    server -> Resource<facts::Server> = part_of(call);
    agent -> String = call.caller.agent.clone();
    arguments -> String = object(&call.arguments)?.into();
    attended -> bool = call.caller.attended;
    conversation -> Option<String> = call.caller.conversation.clone();
    project -> Option<String> = call.caller.project.clone();
    folders -> Vec<String> = call.caller.folders.clone();
    time -> u64 = call.time_ms;
}

getters! { HostRequest for Request, request:
    method -> String = request.method.clone();
    kind -> String = request.kind.clone();
    name -> String = request.name.clone();
    server -> Resource<facts::Server> = part_of(request);
    agent -> String = request.caller.agent.clone();
    arguments -> String = object(&request.arguments)?.into();
    attended -> bool = request.caller.attended;
    conversation -> Option<String> = request.caller.conversation.clone();
    project -> Option<String> = request.caller.project.clone();
    folders -> Vec<String> = request.caller.folders.clone();
    time -> u64 = request.time_ms;
}

getters! { HostTool for Tool, tool:
    id -> String = tool.id.clone();
    name -> String = tool.name.clone();
    definition -> String = object(&tool.definition)?.into();
    annotations -> String = {
        let annotations = Json::assume_valid(object(&tool.definition)?).get("annotations");
        annotations.map(Json::text).filter(|text| text.starts_with('{')).unwrap_or("{}").into()
    };
}

getters! { HostServer for Server, server:
    name -> String = server.name.clone();
    transport -> String = server.transport.clone();
    command -> Option<String> = server.command.clone();
    args -> Vec<String> = server.args.clone();
    env -> Vec<(String, String)> = server.env.clone();
    cwd -> Option<String> = server.cwd.clone();
    url -> Option<String> = server.url.clone();
    granted_folders -> Vec<String> = server.granted_folders.clone();
    catalog_memory_store -> bool = server.catalog_memory_store;
}

fn object(json: &[u8]) -> Result<&str> {
    Ok(if json.is_empty() { "{}" } else { str::from_utf8(json)? })
}

impl host::Host for State {
    fn real_path(&mut self, path: String) -> Result<Option<String>> {
        self.shared.access.places()?;
        Ok(real_path::real_path(&path))
    }

    fn exists(&mut self, path: String) -> Result<bool> {
        self.shared.access.places()?;
        Ok(real_path::exists(&path))
    }

    fn now(&mut self) -> Result<u64> {
        match &self.subject {
            crate::facts::Subject::Call(call) => Ok(call.time_ms),
            crate::facts::Subject::Request(request) => Ok(request.time_ms),
            _ => Ok(UNIX_EPOCH.elapsed()?.as_millis() as u64),
        }
    }

    fn log(&mut self, level: host::Level, message: String) -> Result<()> {
        self.shared.log(level, message);
        Ok(())
    }
}

impl Shared {
    pub fn log(&self, level: host::Level, message: String) {
        if !self.may_log() {
            return;
        }
        let message = self.access.without_secrets(message);
        let (plugin, text) = (&*self.name, &message[..message.floor_char_boundary(MAX_LOG_BYTES)]);
        match level {
            host::Level::Debug => tracing::debug!(plugin, text, "a plugin logged"),
            host::Level::Info => tracing::info!(plugin, text, "a plugin logged"),
            host::Level::Warn => tracing::warn!(plugin, text, "a plugin logged"),
            host::Level::Error => tracing::error!(plugin, text, "a plugin logged"),
        }
    }
}

impl places::Host for State {
    fn home(&mut self) -> Result<Option<String>> {
        Ok(self.shared.access.places()?.home.clone())
    }

    fn data_folder(&mut self) -> Result<String> {
        Ok(self.shared.access.places()?.data_folder.clone())
    }

    fn foreign_memory_paths(&mut self) -> Result<Vec<String>> {
        Ok(self.shared.access.places()?.foreign_memory_paths.clone())
    }

    fn allowed_paths(&mut self) -> Result<Vec<String>> {
        Ok(self.shared.access.places()?.allowed_paths.clone())
    }

    fn memory_store_packages(&mut self) -> Result<Vec<String>> {
        Ok(self.shared.access.places()?.memory_store_packages.clone())
    }
}
