//! What a hook is asked about. Each fact is fetched from the host on first use; tests set it with its `with_` method.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::bindings::base::mews::plugin::facts as wit;

/// How a kind of fact is lent out, and how a test writes one.
trait Fact<'a, Lent, Given> {
    fn lend(&'a self) -> Lent;
    fn given(value: Given) -> Self;
}

macro_rules! kinds {
    ($($kind:ty: $lent:ty = $lend:expr, $given:ty = $take:expr;)*) => {$(
        impl<'a> Fact<'a, $lent, $given> for $kind {
            fn lend(&'a self) -> $lent {
                $lend(self)
            }
            fn given(value: $given) -> Self {
                $take(value)
            }
        }
    )*};
}

kinds! {
    bool: bool = bool::clone, bool = bool::from;
    u64: u64 = u64::clone, u64 = u64::from;
    String: &'a str = String::as_str, &str = String::from;
    Option<String>: Option<&'a str> = Option::as_deref, &str = |text: &str| Some(text.into());
    Vec<String>: &'a [String] = Vec::as_slice, &[&str] = |texts: &[&str]| texts.iter().map(|&text| text.into()).collect();
    Vec<(String, String)>: &'a [(String, String)] = Vec::as_slice,
        &[(&str, &str)] = |pairs: &[(&str, &str)]| pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect();
}

/// Where facts come from. In a test there is nowhere, and they have their defaults.
enum Source<'a, Handle> {
    Lent(&'a Handle),
    /// A part of a call, whose handle is fetched only if one of its facts is.
    PartOf(&'a dyn Has<Handle>, OnceCell<Rc<Handle>>),
}

trait Has<Part> {
    fn part(&self) -> Part;
}

impl<Handle> Source<'_, Handle> {
    fn handle(&self) -> &Handle {
        match self {
            Self::Lent(handle) => handle,
            Self::PartOf(whole, handle) => handle.get_or_init(|| Rc::new(whole.part())),
        }
    }
}

impl<Handle> Clone for Source<'_, Handle> {
    fn clone(&self) -> Self {
        match self {
            Self::Lent(handle) => Self::Lent(handle),
            Self::PartOf(whole, handle) => Self::PartOf(*whole, handle.clone()),
        }
    }
}

macro_rules! facts {
    ($(#[$doc:meta])* $name:ident { $($part:ident: $part_type:ident),* }
     $($(#[$fact_doc:meta])* $fact:ident -> $lent:ty, $setter:ident($given:ty): $kind:ty = $default:expr;)*) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub struct $name<'a> {
            source: Option<Source<'a, wit::$name>>,
            $($part: $part_type<'a>,)*
            $($fact: OnceCell<$kind>,)*
        }

        $(impl Has<wit::$part_type> for wit::$name {
            fn part(&self) -> wit::$part_type {
                self.$part()
            }
        })*

        impl<'a> $name<'a> {
            pub(crate) fn from_host(source: &'a wit::$name) -> Self {
                Self {
                    source: Some(Source::Lent(source)),
                    $($part: $part_type {
                        source: Some(Source::PartOf(source, OnceCell::new())),
                        ..Default::default()
                    },)*
                    $($fact: OnceCell::new(),)*
                }
            }

            $(
                $(#[$fact_doc])*
                pub fn $fact(&self) -> $lent {
                    let fetch = || self.source.as_ref().map_or_else(|| $default, |source| source.handle().$fact());
                    let fact = self.$fact.get_or_init(fetch);
                    Fact::<$lent, $given>::lend(fact)
                }

                pub fn $setter(mut self, value: $given) -> Self {
                    self.$fact = OnceCell::from(<$kind as Fact<$lent, $given>>::given(value));
                    self
                }
            )*
        }
    };
}

facts! {
    /// One call of a tool.
    Call { tool: Tool, server: Server }
    /// The calling agent's name.
    agent -> &str, with_agent(&str): String = String::new();
    /// A JSON object with no repeated key, exactly as the server will receive it.
    arguments -> &str, with_arguments(&str): String = "{}".into();
    /// Whether a person is watching.
    attended -> bool, with_attended(bool): bool = false;
    conversation -> Option<&str>, with_conversation(&str): Option<String> = None;
    project -> Option<&str>, with_project(&str): Option<String> = None;
    /// The caller's working folders.
    folders -> &[String], with_folders(&[&str]): Vec<String> = Vec::new();
    /// When the call arrived, in milliseconds since 1970.
    time -> u64, with_time(u64): u64 = 0;
}

impl<'a> Call<'a> {
    pub fn tool(&self) -> &Tool<'a> {
        &self.tool
    }

    pub fn server(&self) -> &Server<'a> {
        &self.server
    }

    pub fn with_tool(self, tool: Tool<'a>) -> Self {
        Self { tool, ..self }
    }

    pub fn with_server(self, server: Server<'a>) -> Self {
        Self { server, ..self }
    }
}

facts! {
    /// A client's request to a server, other than a call of a tool.
    Request { server: Server }
    /// Such as `resources/read`, `resources/subscribe`, `prompts/get`, `completion/complete` or `tasks/get`.
    method -> &str, with_method(&str): String = String::new();
    /// What it is about: a `resource`, a `prompt` or a `task`. More may come.
    kind -> &str, with_kind(&str): String = String::new();
    /// The server's own name for that: a URI or URI template, a prompt's name, or a task's id.
    name -> &str, with_name(&str): String = String::new();
    /// The calling agent's name.
    agent -> &str, with_agent(&str): String = String::new();
    /// A JSON object with no repeated key: a prompt's arguments, or a completion's `argument`.
    arguments -> &str, with_arguments(&str): String = "{}".into();
    /// Whether a person is watching.
    attended -> bool, with_attended(bool): bool = false;
    conversation -> Option<&str>, with_conversation(&str): Option<String> = None;
    project -> Option<&str>, with_project(&str): Option<String> = None;
    /// The caller's working folders.
    folders -> &[String], with_folders(&[&str]): Vec<String> = Vec::new();
    /// When the request arrived, in milliseconds since 1970.
    time -> u64, with_time(u64): u64 = 0;
}

impl<'a> Request<'a> {
    pub fn server(&self) -> &Server<'a> {
        &self.server
    }

    pub fn with_server(self, server: Server<'a>) -> Self {
        Self { server, ..self }
    }
}

facts! {
    /// A tool as its server defines it.
    Tool {}
    /// The name that agents call, such as `mcp_files_read_file`.
    id -> &str, with_id(&str): String = String::new();
    /// The server's own name for it, such as `read_file`.
    name -> &str, with_name(&str): String = String::new();
    /// The whole definition, as JSON.
    definition -> &str, with_definition(&str): String = "{}".into();
    /// The definition's `annotations`, as a JSON object.
    annotations -> &str, with_annotations(&str): String = "{}".into();
}

facts! {
    /// A server and how it is launched, with variables expanded.
    Server {}
    name -> &str, with_name(&str): String = String::new();
    /// `stdio`, `http`, `wasm` or `builtin`. More may come.
    transport -> &str, with_transport(&str): String = "stdio".into();
    /// The program of a `stdio` server, or the component of a `wasm` one.
    command -> Option<&str>, with_command(&str): Option<String> = None;
    args -> &[String], with_args(&[&str]): Vec<String> = Vec::new();
    /// Its own variables. Values may be secrets: keep them out of reasons and logs.
    env -> &[(String, String)], with_env(&[(&str, &str)]): Vec<(String, String)> = Vec::new();
    /// The folder that it runs in, where its relative paths start.
    cwd -> Option<&str>, with_cwd(&str): Option<String> = None;
    url -> Option<&str>, with_url(&str): Option<String> = None;
    /// The folders granted to it, for reading or writing.
    granted_folders -> &[String], with_granted_folders(&[&str]): Vec<String> = Vec::new();
    /// Whether it comes from a catalog entry that is flagged as a memory store.
    catalog_memory_store -> bool, with_catalog_memory_store(bool): bool = false;
}
