//! What the four worlds share: the manifest, the settings and the one configured value of an instance.

use std::any::Any;
use std::cell::OnceCell;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use crate::bindings::base::exports::mews::plugin::plugin::{Capability, Guest, Manifest};
use crate::host::{self, Level};
use crate::{Message, Reason};

const INVALID_SETTINGS: Message =
    Message::new("invalid_settings", "The settings are not valid: {error}").translated(&[
        ("fr", "Les réglages ne sont pas valides : {error}"),
        ("hu", "A beállítások érvénytelenek: {error}"),
    ]);

/// A plugin of any world. Its name, version and description come from its `Cargo.toml`.
///
/// One value serves many callers: keep settings in it, and nothing of a call.
pub trait Plugin: Sized + 'static {
    /// What the operator writes under `settings`. Its doc comments become the help in the schema.
    type Settings: DeserializeOwned + JsonSchema;

    /// Accepts or refuses the settings.
    fn new(settings: Self::Settings) -> Result<Self, Reason>;

    /// Builds the plugin from JSON, as the host does.
    fn from_settings(json: &str) -> Result<Self, Reason> {
        Self::new(serde_json::from_str(json).map_err(|error| Reason::invalid_settings(&error.to_string()))?)
    }
}

impl Reason {
    /// Refuses settings for a cause that their type cannot express.
    pub fn invalid_settings(error: &str) -> Self {
        INVALID_SETTINGS.with(&[("error", error)])
    }
}

/// This plugin takes no settings.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// Carries the generated traits for a plugin type.
pub struct Exported<P>(PhantomData<P>);

thread_local! {
    static CONFIGURED: OnceCell<&'static dyn Any> = const { OnceCell::new() };
}

pub(crate) fn configured<P: Plugin>() -> &'static P {
    let plugin = CONFIGURED.with(|plugin| plugin.get().copied());
    plugin.and_then(<dyn Any>::downcast_ref).expect("the host configures an instance before it calls a hook")
}

pub fn configure<P: Plugin>(settings: &str) -> Result<(), Reason> {
    // This target has no stderr, so a panic's message would be lost.
    std::panic::set_hook(Box::new(|panic| host::log(Level::Error, &panic.to_string())));
    let plugin = P::from_settings(settings)?;
    CONFIGURED.with(|slot| _ = slot.set(Box::leak(Box::new(plugin))));
    Ok(())
}

pub fn manifest<P: Plugin>(package: [&str; 3], (hooks, capabilities): (Vec<&str>, Vec<Capability>)) -> Manifest {
    let [name, version, description] = package.map(String::from);
    let settings_schema = schemars::schema_for!(P::Settings).as_value().to_string();
    let hooks = hooks.into_iter().map(String::from).collect();
    Manifest { name, version, description, settings_schema, hooks, capabilities }
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_world {
    ($plugin:ty, $world:ident, $export_hooks:ident, $needs:expr) => {
        const _: () = {
            struct MewsBase;

            impl $crate::plugin::Guest for MewsBase {
                fn describe() -> $crate::plugin::Manifest {
                    let package = [env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION")];
                    $crate::plugin::manifest::<$plugin>(package, $needs)
                }

                fn configure(settings: String) -> Result<(), $crate::Reason> {
                    $crate::plugin::configure::<$plugin>(&settings)
                }
            }

            // Native linkers refuse the exports' names.
            #[cfg(target_arch = "wasm32")]
            const _: () = {
                type MewsHooks = $crate::plugin::Exported<$plugin>;
        $crate::bindings::base::export_base!(MewsBase with_types_in $crate::bindings::base);
        $crate::bindings::$world::$export_hooks!(MewsHooks with_types_in $crate::bindings::$world);
            };
            let _ = MewsBase;
        };
    };
}
