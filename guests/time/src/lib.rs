//! The time in any zone. The zone database is built in, so the server needs no grant.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use mews_sdk::server::{Failure, McpServer, ToolDefinition, ToolResult, run_tool};
use mews_sdk::{Plugin, Reason, host};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const READ_ONLY: &str = r#"{"annotations":{"readOnlyHint":true,"openWorldHint":false}}"#;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The IANA zone for a call that names none. Default: UTC.
    zone: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Now {
    /// An IANA zone, such as Europe/Paris. Leave it out for the default zone.
    #[serde(default)]
    timezone: String,
}

#[derive(Deserialize, JsonSchema)]
struct Convert {
    /// The IANA zone that the time is given in, such as America/New_York.
    source_timezone: String,
    /// On the 24-hour clock: HH:MM or HH:MM:SS.
    time: String,
    /// The IANA zone to convert to.
    target_timezone: String,
    /// YYYY-MM-DD. Leave it out for today in the source zone.
    #[serde(default)]
    date: String,
}

#[derive(Serialize)]
struct Moment {
    timezone: String,
    datetime: String,
    day_of_week: String,
    is_dst: bool,
}

impl From<&ZonedDateTime> for Moment {
    fn from(at: &ZonedDateTime) -> Self {
        Self {
            timezone: at.time_zone().iana_name().unwrap_or("UTC").into(),
            datetime: at.timestamp().display_with_offset(at.offset()).to_string(),
            day_of_week: format!("{:?}", at.weekday()),
            is_dst: at.time_zone().to_offset_info(at.timestamp()).dst().is_dst(),
        }
    }
}

#[derive(Serialize)]
struct Conversion {
    source: Moment,
    target: Moment,
    time_difference: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

struct Clock {
    default_zone: TimeZone,
}

impl Plugin for Clock {
    type Settings = Settings;

    fn new(settings: Settings) -> Result<Self, Reason> {
        let zone = settings.zone.as_deref().map_or(Ok(TimeZone::UTC), named_zone);
        Ok(Self { default_zone: zone.map_err(|error| Reason::invalid_settings(&error))? })
    }
}

fn named_zone(name: &str) -> Result<TimeZone, String> {
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| format!("Unknown time zone {name:?}. Use an IANA name such as Europe/Paris."))
}

impl Clock {
    fn now_in(&self, zone: &str) -> Result<ZonedDateTime, String> {
        let zone = if zone.trim().is_empty() { self.default_zone.clone() } else { named_zone(zone.trim())? };
        Ok(Timestamp::from_second((host::now() / 1000) as i64)
            .map_err(|error| error.to_string())?
            .to_zoned_datetime(zone))
    }

    fn convert(&self, ask: Convert) -> Result<ToolResult, String> {
        let now = self.now_in(&ask.source_timezone)?;
        let time = ["%H:%M:%S", "%H:%M"].iter().find_map(|form| Time::strptime(form, ask.time.trim()).ok());
        let time = time.ok_or_else(|| format!("{:?} is not a time on the 24-hour clock, such as 16:30.", ask.time))?;
        let date = match ask.date.trim() {
            "" => now.date(),
            date => Date::strptime("%F", date).map_err(|_| format!("{date:?} is not a date such as 2030-01-31."))?,
        };
        let local = now.time_zone().to_ambiguous_zoned_datetime(date.to_datetime(time));
        let ambiguous = local.is_ambiguous();
        let source = local.compatible().map_err(|error| error.to_string())?;
        let target = source.with_time_zone(self.now_in(&ask.target_timezone)?.time_zone().clone());
        let minutes = (target.offset().seconds() - source.offset().seconds()) / 60;
        Ok(ToolResult::json(&Conversion {
            source: (&source).into(),
            target: (&target).into(),
            time_difference: format!(
                "{}{}:{:02}",
                if minutes < 0 { '-' } else { '+' },
                minutes.abs() / 60,
                minutes.abs() % 60
            ),
            note: ambiguous.then_some(if source.time() == time {
                "The clocks go back, so this time occurs twice. This is the first."
            } else {
                "The clocks go forward and skip this time, so it was moved forward with them."
            }),
        }))
    }
}

impl McpServer for Clock {
    fn tools(&self) -> Vec<ToolDefinition> {
        vec![
            ToolDefinition::new::<Now>("get_current_time", "The current date and time in a time zone.")
                .with_extra(READ_ONLY),
            ToolDefinition::new::<Convert>("convert_time", "Converts a time from one zone to another.")
                .with_extra(READ_ONLY),
        ]
    }

    fn call_tool(&self, name: &str, arguments: &str) -> Result<ToolResult, Failure> {
        let now = |ask: Now| Ok(ToolResult::json(&Moment::from(&self.now_in(&ask.timezone)?)));
        match name {
            "get_current_time" => Ok(run_tool(arguments, now)),
            "convert_time" => Ok(run_tool(arguments, |ask| self.convert(ask))),
            _ => Err(Failure::NotFound),
        }
    }
}

mews_sdk::export_server!(Clock);

#[cfg(test)]
mod tests;
