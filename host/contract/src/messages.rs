//! Messages in each language, from Fluent files.

use std::marker::PhantomData;
use std::sync::OnceLock;

use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource, FluentValue};
use rust_embed::Embed;

pub const LANGUAGES: [&str; 3] = ["en", "fr", "hu"];

/// `Files` has a folder for each language, which is read when it is first needed.
pub struct Messages<Files>([OnceLock<FluentBundle<FluentResource>>; LANGUAGES.len()], PhantomData<Files>);

impl<Files: Embed> Messages<Files> {
    pub const fn unread() -> Self {
        Self([const { OnceLock::new() }; LANGUAGES.len()], PhantomData)
    }

    /// `None` if the language lacks the key. An error says what is wrong with the message or its arguments.
    pub fn format(&self, language: &str, key: &str, arguments: &FluentArgs<'_>) -> Option<Result<String, String>> {
        let index = LANGUAGES.iter().position(|known| *known == language).unwrap_or(0);
        let (bundle, mut errors) = (self.0[index].get_or_init(|| Self::read(LANGUAGES[index])), Vec::new());
        let text = bundle.format_pattern(bundle.get_message(key)?.value()?, Some(arguments), &mut errors).into_owned();
        Some(errors.first().map_or(Ok(text), |error| Err(format!("`{key}`: {error}"))))
    }

    fn read(language: &str) -> FluentBundle<FluentResource> {
        let mut bundle = FluentBundle::new_concurrent(vec![language.parse().expect("a language tag")]);
        bundle.set_use_isolating(false);
        bundle.set_formatter(Some(match language {
            "en" => |value, _| count(value, "en"),
            _ => |value, _| count(value, ""),
        }));
        for file in Files::iter().filter(|name| name.starts_with(language)).filter_map(|name| Files::get(&name)) {
            // A message that does not parse is missing, which whoever needs it reports.
            let parsed = FluentResource::try_new(String::from_utf8_lossy(&file.data).into_owned());
            bundle.add_resource_overriding(parsed.unwrap_or_else(|(rest, _)| rest));
        }
        bundle
    }
}

fn count(value: &FluentValue<'_>, language: &str) -> Option<String> {
    let FluentValue::Number(number) = value else { return None };
    Some(grouped(number.value, usize::from(number.value.fract() != 0.0), language))
}

/// A number with its thousands set apart, and `digits` decimals.
pub fn grouped(number: f64, digits: usize, language: &str) -> String {
    let (group, point) = if language == "en" { (",", ".") } else { ("\u{202f}", ",") };
    let plain = format!("{:.digits$}", number.abs());
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let (sign, point) = (if number < 0.0 { "-" } else { "" }, if digits == 0 { "" } else { point });
    format!("{sign}{}{point}{fraction}", groups.join(group))
}
