//! The HTTP headers of MCP, and the parts of a modern request that they mirror.

use std::borrow::Cow;
use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::json::{Json, Kind, Token};
use crate::{Object, method};

pub const SESSION_ID: &str = "mcp-session-id";
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
pub const METHOD: &str = "mcp-method";
pub const NAME: &str = "mcp-name";
pub const PARAM_PREFIX: &str = "mcp-param-";

/// A turn's secret.
pub const BRIDGE_SECRET: &str = "x-mews-bridge-secret";
/// The bridge's two routes lie under this path.
pub const BRIDGE_PATH: &str = "/api/v1/internal/cli-mcp";
/// The caller's folder, percent-encoded.
pub const PROJECT: &str = "x-mews-project";
/// Set by `mews stdio`, which knows no schemas and so mirrors no arguments.
pub const HELPER: &str = "x-mews-helper";

const ANNOTATION: &str = "x-mcp-header";

fn wrapped(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}

/// `value` in a form that is safe in a header.
pub fn encode(value: &str) -> Cow<'_, str> {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && value.trim_ascii() == value;
    if is_plain && wrapped(value).is_none() {
        return Cow::Borrowed(value);
    }
    Cow::Owned(format!("=?base64?{}?=", BASE64_STANDARD.encode(value)))
}

/// `None` if the value is wrapped, but not as Base64 of UTF-8.
pub fn decode(value: &str) -> Option<Cow<'_, str>> {
    match wrapped(value) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(value)),
    }
}

/// The member of `params` that `Mcp-Name` mirrors.
pub fn name_key(method: &str) -> Option<&'static str> {
    match method {
        method::CALL_TOOL | method::GET_PROMPT => Some("name"),
        method::READ_RESOURCE => Some("uri"),
        method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK => Some("taskId"),
        _ => None,
    }
}

/// An argument that its schema marks with `x-mcp-header`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    /// The whole header name, in lower case.
    pub header: String,
    path: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`x-mcp-header` {0}")]
pub struct InvalidParam(&'static str);

impl Param {
    const MAX_DEPTH: usize = 32;

    /// The marked arguments of a tool definition.
    pub fn of_tool(tool: &Object) -> Result<Vec<Self>, InvalidParam> {
        let Some(schema) = tool.get("inputSchema").filter(|schema| schema.text().contains(ANNOTATION)) else {
            return Ok(Vec::new());
        };
        let mut params = Vec::new();
        Self::collect(schema, &mut Vec::new(), &mut params)?;
        let mut names = HashSet::new();
        if !params.iter().all(|param| names.insert(&param.header)) {
            return Err(InvalidParam("names one header twice"));
        }
        Ok(params)
    }

    fn collect(schema: Json<'_>, path: &mut Vec<String>, found: &mut Vec<Self>) -> Result<(), InvalidParam> {
        for (keyword, value) in schema.members() {
            match &*keyword {
                ANNOTATION => found.push(Self::new(value, schema, path)?),
                "properties" if path.len() < Self::MAX_DEPTH => {
                    for (name, property) in value.members() {
                        path.push(name.into_owned());
                        Self::collect(property, path, found)?;
                        path.pop();
                    }
                }
                // These hold data, where the word means nothing.
                "const" | "default" | "enum" | "examples" => {}
                _ if is_annotated(value) => return Err(InvalidParam("is not reached through `properties` alone")),
                _ => {}
            }
        }
        Ok(())
    }

    fn new(name: Json<'_>, schema: Json<'_>, path: &[String]) -> Result<Self, InvalidParam> {
        let is_token_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
        let name = name.as_str().filter(|name| !name.is_empty() && name.bytes().all(is_token_byte));
        let name = name.ok_or(InvalidParam("is not a valid header name"))?;
        let declared = schema.get("type").into_iter().flat_map(|one| std::iter::once(one).chain(one.elements()));
        let types: Vec<_> = declared.filter_map(Json::as_str).filter(|name| name != "null").collect();
        let is_primitive = |name: &Cow<'_, str>| matches!(&**name, "string" | "integer" | "boolean");
        if path.is_empty() || types.is_empty() || !types.iter().all(is_primitive) {
            return Err(InvalidParam("is not on a string, integer or boolean"));
        }
        Ok(Self { header: format!("{PARAM_PREFIX}{}", name.to_ascii_lowercase()), path: path.to_vec() })
    }

    /// The header's value before [`encode`]; `None` when it is left out.
    pub fn value<'a>(&self, arguments: Json<'a>) -> Option<Cow<'a, str>> {
        let value = arguments.at(&self.path)?;
        match value.kind() {
            Kind::String => value.as_str(),
            Kind::Bool | Kind::Number => Some(Cow::Borrowed(value.text())),
            Kind::Null | Kind::Array | Kind::Object => None,
        }
    }

    /// Whether `header`, as received, says what the arguments say.
    pub fn agrees(&self, arguments: Json<'_>, header: Option<&str>) -> bool {
        match (self.value(arguments), header.map(decode)) {
            (None, None) => true,
            (Some(value), Some(Some(header))) => {
                let is_number = || arguments.at(&self.path).is_some_and(|value| value.kind() == Kind::Number);
                value == header || is_number() && value.parse::<f64>() == header.parse::<f64>()
            }
            _ => false,
        }
    }
}

fn is_annotated(value: Json<'_>) -> bool {
    let mut pairs = value.tokens().zip(value.tokens().skip(1));
    // A property of that name has a schema for its value, not a string.
    pairs.any(|pair| matches!(pair, (Token::Key(key), Token::Scalar(_)) if key.as_str().as_deref() == Some(ANNOTATION)))
}
