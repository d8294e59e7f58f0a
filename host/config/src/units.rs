//! Values that are written as text: durations, sizes, networks and addresses.

use std::{borrow::Cow, net::IpAddr, str::FromStr, time::Duration};

use ipnet::IpNet;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use url::Url;
use utoipa::ToSchema;

const MAX_INTERVAL: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// A length of time with its unit, such as `500ms`, `45s`, `1h30m` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ToSchema)]
#[schema(value_type = String)]
pub struct Interval(pub Duration);

impl FromStr for Interval {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |text: &str| {
            let span: Span = text.parse().ok()?;
            Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
        };
        let duration = if text == "0" { Some(Duration::ZERO) } else { parse(&text.trim().to_lowercase()) };
        let duration = duration.filter(|duration| *duration <= MAX_INTERVAL);
        duration.map(Self).ok_or("expected a length of time with its unit, such as 500ms, 45s, 1h30m or 30d")
    }
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let duration = SignedDuration::try_from(self.0).map_err(serde::ser::Error::custom)?;
        serializer.collect_str(&format_args!("{duration:#}"))
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for Interval {
    fn schema_name() -> Cow<'static, str> {
        "Interval".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, { "const": 0 }], "examples": ["45s", "1h30m", "30d"] })
    }
}

/// The schema of what [`size`] reads.
pub(crate) struct Size;

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer"], "examples": ["512KiB", "32MiB", "1GB"] })
    }
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(Interval::deserialize(deserializer)?.0)
}

pub(crate) fn positive_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    above_zero(duration(deserializer)?)
}

pub(crate) fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    above_zero(usize::deserialize(deserializer)?)
}

/// Zero means "unlimited" to some and "nothing" to others, so it is refused.
fn above_zero<T: Default + PartialEq, E: Error>(value: T) -> Result<T, E> {
    if value == T::default() { Err(E::custom("must be more than zero")) } else { Ok(value) }
}

pub(crate) fn size<'de, D: Deserializer<'de>, T: TryFrom<u64>>(deserializer: D) -> Result<T, D::Error> {
    let unreadable = || D::Error::custom("expected a size, such as 4096, 512KiB, 32MiB or 1.5GB");
    let bytes = parse_size(&String::deserialize(deserializer)?).ok_or_else(unreadable)?;
    T::try_from(above_zero::<_, D::Error>(bytes)?).map_err(|_| unreadable())
}

fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit: u64 = match unit.trim().to_lowercase().as_str() {
        "" | "b" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "tb" => 1_000_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        "tib" => 1 << 40,
        _ => return None,
    };
    let bytes = number.trim().replace('_', "").parse::<f64>().ok()? * unit as f64;
    (0.0..i64::MAX as f64).contains(&bytes).then_some(bytes.round() as u64)
}

pub(crate) fn parse_web_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => Err("must start with http:// or https://".into()),
        Err(cause) => Err(format!("is not a URL ({cause})")),
    }
}

pub(crate) fn web_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let text = String::deserialize(deserializer)?;
    (!text.is_empty()).then(|| parse_web_url(&text)).transpose().map_err(D::Error::custom)
}

/// An origin as a browser writes it, and perhaps a path. It ends in no slash.
pub(crate) fn web_base<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let Some(url) = web_url(deserializer)? else { return Ok(None) };
    let origin = url.origin().ascii_serialization();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-._~".contains(c);
    match url.as_str().strip_prefix(&origin).filter(|path| path.chars().all(is_plain) && !path.contains("//")) {
        Some(path) => Ok(Some(format!("{origin}{}", path.trim_end_matches('/')))),
        None => Err(D::Error::custom("must be an address with at most a plain path, such as https://example.com/mews")),
    }
}

pub(crate) fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    each(deserializer, "an address or a network, such as 10.0.0.0/8", |text| {
        text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
    })
}

/// In lower case, as a `Host` header would hold them.
pub(crate) fn hosts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    each(deserializer, "a host name without scheme or path, such as mews.example.com", |text| {
        let is_host = !text.contains(['@', '*']) && text.parse::<http::uri::Authority>().is_ok();
        is_host.then(|| text.to_lowercase())
    })
}

/// As a browser writes them in `Origin`: lower case, no default port, no slash.
pub(crate) fn origins<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    each(deserializer, "an origin without a path, such as https://app.example.com", |text| {
        let url = Url::parse(text).ok().filter(|url| matches!(url.path(), "" | "/") && !text.contains('*'))?;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Some(format!("{}://{}{port}", url.scheme(), url.host_str()?))
    })
}

fn each<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, D::Error> {
    let items = Vec::<String>::deserialize(deserializer)?;
    let unreadable = |index: usize| D::Error::custom(format!("item {} is not {expected}", index + 1));
    items.iter().enumerate().map(|(index, text)| parse(text).ok_or_else(|| unreadable(index))).collect()
}
