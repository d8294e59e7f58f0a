//! A compiled component that has shown a valid manifest.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmtime::Store;
use wasmtime::component::InstancePre;

use crate::bindings::exports::mews::plugin as exports;
use crate::instance::{Access, Instance, Limits, Shared, State};
use crate::schedule::Scheduler;
use crate::{Capability, Digest, Fault, MAX_COMPONENT_BYTES, Reason};

/// Why a component cannot be used. Each message follows the component's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("there is no component of this name")]
    Missing,
    #[error("it cannot be read: {0}")]
    Unreadable(String),
    #[error("it is larger than {} MiB", MAX_COMPONENT_BYTES >> 20)]
    TooLarge,
    #[error("it is not a whole WebAssembly component: {0}")]
    Invalid(String),
    #[error("it is not a plugin for this version of Mews, which speaks mews:plugin@0.1: {0}")]
    Incompatible(String),
    #[error("its manifest is not valid: {0}")]
    Manifest(String),
    #[error("it is a {found}, where a {expected} belongs")]
    WrongWorld { found: World, expected: World },
    #[error("it refused its settings: {}", .0.message)]
    Settings(Box<Reason>),
    #[error("its grants are not valid: {0}")]
    Grants(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl LoadError {
    pub(crate) fn incompatible(error: wasmtime::Error) -> Self {
        Self::Incompatible(format!("{error:#}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum World {
    Policy,
    Mask,
    Catalog,
    Server,
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

macro_rules! hooks {
    ($($hook:ident, $interface:ident, $name:literal, $world:ident;)*) => {
        /// An optional interface of the contract.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Hook {
            $(#[serde(rename = $name)] $hook,)*
        }

        impl Hook {
            fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$hook),)*
                    _ => None,
                }
            }

            pub fn world(self) -> World {
                match self {
                    $(Self::$hook => World::$world,)*
                }
            }
        }

        /// Where a component's hooks are.
        struct HookIndices {
            $($interface: Option<exports::$interface::GuestIndices>,)*
        }

        /// An instance's hooks.
        pub(crate) struct Hooks {
            $(pub $interface: Option<exports::$interface::Guest>,)*
        }

        impl HookIndices {
            fn find(linked: &InstancePre<State>, hooks: &[Hook]) -> wasmtime::Result<Self> {
                Ok(Self {$(
                    $interface: hooks.contains(&Hook::$hook).then(|| exports::$interface::GuestIndices::new(linked)).transpose()?,
                )*})
            }

            fn load(&self, store: &mut Store<State>, instance: &wasmtime::component::Instance) -> wasmtime::Result<Hooks> {
                Ok(Hooks {$(
                    $interface: self.$interface.as_ref().map(|indices| indices.load(&mut *store, instance)).transpose()?,
                )*})
            }
        }
    };
}

hooks! {
    CallPolicy, call_policy, "call-policy", Policy;
    CallFilter, call_filter, "call-filter", Policy;
    RequestPolicy, request_policy, "request-policy", Policy;
    ServerPolicy, server_policy, "server-policy", Policy;
    ToolPolicy, tool_policy, "tool-policy", Policy;
    Masking, masking, "masking", Mask;
    CatalogEntries, catalog_entries, "catalog-entries", Catalog;
    CatalogWording, catalog_wording, "catalog-wording", Catalog;
    CatalogDocuments, catalog_documents, "catalog-documents", Catalog;
    CatalogLaunch, catalog_launch, "catalog-launch", Catalog;
    LaunchRules, launch_rules, "launch-rules", Catalog;
    MediaMapping, media_mapping, "media-mapping", Catalog;
    Tools, tools, "tools", Server;
    Resources, resources, "resources", Server;
    Prompts, prompts, "prompts", Server;
}

/// What a component says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    pub world: World,
    pub settings_schema: serde_json::Value,
    pub hooks: Vec<Hook>,
    pub capabilities: Vec<Capability>,
}

impl TryFrom<exports::plugin::Manifest> for Manifest {
    type Error = LoadError;

    fn try_from(manifest: exports::plugin::Manifest) -> Result<Self, LoadError> {
        let exports::plugin::Manifest { name, version, description, settings_schema, hooks, capabilities } = manifest;
        let invalid = |cause: &str| LoadError::Manifest(cause.into());
        // Running it without a hook that it counts on could let through what it means to stop.
        let hook =
            |name: &String| Hook::named(name).ok_or_else(|| LoadError::Incompatible(format!("unknown hook {name:?}")));
        let hooks = hooks.iter().map(hook).collect::<Result<Vec<_>, _>>()?;
        let world = hooks.first().ok_or_else(|| invalid("it names no hook"))?.world();
        if hooks.iter().any(|hook| hook.world() != world) {
            return Err(invalid("its hooks belong to more than one world"));
        }
        if world != World::Server && !capabilities.is_empty() {
            return Err(invalid("only a server may ask for capabilities"));
        }
        let settings_schema = serde_json::from_str(&settings_schema)
            .map_err(|error| invalid(&format!("its settings schema is not JSON: {error}")))?;
        Ok(Self { name, version, description, world, settings_schema, hooks, capabilities })
    }
}

/// Compiled code with its manifest: all that inspecting a file needs.
pub struct Component {
    digest: Digest,
    manifest: Manifest,
    linked: InstancePre<State>,
    base: exports::plugin::GuestIndices,
    hooks: HookIndices,
    pub(crate) scheduler: Arc<Scheduler>,
}

impl Component {
    pub(crate) async fn describe(
        digest: Digest,
        linked: InstancePre<State>,
        scheduler: Arc<Scheduler>,
    ) -> Result<Self, LoadError> {
        let base = exports::plugin::GuestIndices::new(&linked).map_err(LoadError::incompatible)?;
        let mut store = State::store(linked.engine(), Shared::new(&digest.to_string(), Access::Nothing))?;
        let (code, indices) = (linked.clone(), base.clone());
        let describe = Box::pin(async move {
            let instance = code.instantiate_async(&mut store).await.map_err(Fault::from)?;
            let plugin = indices.load(&mut store, &instance).map_err(LoadError::incompatible)?;
            Manifest::try_from(plugin.call_describe(&mut store).await.map_err(Fault::from)?)
        });
        let manifest = scheduler.run(describe, Limits::SET_UP.patience()).await??;
        let hooks = HookIndices::find(&linked, &manifest.hooks).map_err(LoadError::incompatible)?;
        Ok(Self { digest, manifest, linked, base, hooks, scheduler })
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn world(&self) -> World {
        self.manifest.world
    }

    pub fn has(&self, hook: Hook) -> bool {
        self.manifest.hooks.contains(&hook)
    }

    /// A new instance that has accepted these settings.
    pub(crate) async fn instantiate(
        self: &Arc<Self>,
        shared: Arc<Shared>,
        settings: Arc<str>,
    ) -> Result<Box<Instance>, LoadError> {
        let component = self.clone();
        let set_up = Box::pin(async move {
            let mut store = State::store(component.linked.engine(), shared)?;
            let instance = component.linked.instantiate_async(&mut store).await.map_err(Fault::from)?;
            let plugin = component.base.load(&mut store, &instance).map_err(LoadError::incompatible)?;
            let hooks = component.hooks.load(&mut store, &instance).map_err(LoadError::incompatible)?;
            let accepted = plugin.call_configure(&mut store, &settings).await.map_err(Fault::from)?;
            accepted.map_err(|reason| LoadError::Settings(Box::new(reason.without_keys_of(&settings).bounded())))?;
            Ok(Box::new(Instance { store, hooks }))
        });
        self.scheduler.run(set_up, Limits::SET_UP.patience()).await?
    }
}
