//! The pages' words, in each language.

use std::sync::OnceLock;

use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource, FluentValue};
use mews_contract::LANGUAGES;
use minijinja::value::Kwargs;
use minijinja::{Error, Value};
use rust_embed::Embed;

use crate::filters::grouped;
use crate::invalid;

#[derive(Embed)]
#[folder = "locales"]
struct Locales;

type Bundle = FluentBundle<FluentResource>;

fn load(language: &str) -> Bundle {
    let mut bundle = Bundle::new_concurrent(vec![language.parse().expect("a language tag")]);
    bundle.set_use_isolating(false);
    bundle.set_formatter(Some(match language {
        "en" => |value, _| count(value, "en"),
        _ => |value, _| count(value, ""),
    }));
    for file in Locales::iter().filter(|name| name.starts_with(language)).filter_map(|name| Locales::get(&name)) {
        // A message that does not parse is missing, which the page that needs it reports.
        let parsed = FluentResource::try_new(String::from_utf8_lossy(&file.data).into_owned());
        bundle.add_resource_overriding(parsed.unwrap_or_else(|(rest, _)| rest));
    }
    bundle
}

fn count(value: &FluentValue<'_>, language: &str) -> Option<String> {
    match value {
        FluentValue::Number(number) => Some(grouped(number.value, usize::from(number.value.fract() != 0.0), language)),
        _ => None,
    }
}

/// The templates' `t`. No language stands in for another.
pub fn function(language: &'static str) -> Value {
    static BUNDLES: [OnceLock<Bundle>; LANGUAGES.len()] = [const { OnceLock::new() }; LANGUAGES.len()];
    let index = LANGUAGES.iter().position(|known| *known == language).unwrap_or(0);
    let bundle = BUNDLES[index].get_or_init(|| load(LANGUAGES[index]));
    Value::from_function(move |key: String, values: Kwargs| -> Result<String, Error> {
        let pattern = bundle.get_message(&key).and_then(|message| message.value());
        if let (None, true) = (pattern, values.has("default")) {
            return values.peek("default");
        }
        let pattern = pattern.ok_or_else(|| invalid(format_args!("no message `{key}` in {language}")))?;
        let mut arguments = FluentArgs::new();
        for name in values.args() {
            let value: Value = values.peek(name)?;
            match value.is_number() {
                true => arguments.set(name, f64::try_from(value)?),
                false => arguments.set(name, value.to_string()),
            }
        }
        let mut errors = Vec::new();
        let text = bundle.format_pattern(pattern, Some(&arguments), &mut errors).into_owned();
        errors.first().map_or(Ok(text), |error| Err(invalid(format_args!("`{key}`: {error}"))))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use regex::Regex;

    use super::*;

    fn found<'a>(pattern: &Regex, text: &'a str) -> BTreeSet<&'a str> {
        pattern.captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
    }

    /// Each key, with the message as it is written.
    fn messages(language: &str) -> BTreeMap<String, String> {
        let mut messages = BTreeMap::new();
        let message = Regex::new(r"(?m)^([\w-]+) =(.*(?:\n[ }].*)*)").unwrap();
        for name in Locales::iter().filter(|name| name.starts_with(language)) {
            let text = String::from_utf8(Locales::get(&name).unwrap().data.into_owned()).unwrap();
            FluentResource::try_new(text.clone()).unwrap_or_else(|(_, errors)| panic!("{name}: {errors:?}"));
            for found in message.captures_iter(&text) {
                assert!(
                    messages.insert(found[1].to_owned(), found[2].to_owned()).is_none(),
                    "{} is repeated",
                    &found[1]
                );
            }
        }
        messages
    }

    #[test]
    fn every_message_exists_in_every_language_with_the_same_values() {
        let (english, value) = (messages("en"), Regex::new(r"\$(\w+)").unwrap());
        for language in LANGUAGES {
            let translated = messages(language);
            let odd: Vec<_> = english.keys().chain(translated.keys()).collect();
            let odd: Vec<_> =
                odd.iter().filter(|key| english.contains_key(**key) != translated.contains_key(**key)).collect();
            assert!(odd.is_empty(), "in only one of en and {language}: {odd:?}");
            for (key, message) in &translated {
                assert_eq!(found(&value, message), found(&value, &english[key]), "{language} {key}");
            }
        }
    }

    #[test]
    fn every_key_that_a_template_names_exists() {
        let (english, call) = (messages("en"), Regex::new(r#"\bt\(["']([\w-]+)["'][,)]"#).unwrap());
        for name in crate::Templates::iter() {
            let text = String::from_utf8(crate::Templates::get(&name).unwrap().data.into_owned()).unwrap();
            for key in found(&call, &text) {
                assert!(english.contains_key(key), "{name} names {key}");
            }
        }
    }

    /// In Hungarian a noun after a number stays singular.
    #[test]
    fn a_count_before_a_word_has_its_plurals() {
        let counts_a_word = Regex::new(r"\{ \$count \} \p{L}").unwrap();
        for language in ["en", "fr"] {
            for (key, message) in messages(language).iter().filter(|(_, message)| counts_a_word.is_match(message)) {
                assert!(message.contains("[one]") && message.contains("*[other]"), "{language} {key}");
            }
        }
        for (language, expected) in [
            ("en", "0 tools, 1 tool, 2 tools, 5,000 tools, "),
            ("fr", "0 outil, 1 outil, 2 outils, 5\u{202f}000 outils, "),
            ("hu", "0 eszköz, 1 eszköz, 2 eszköz, 5\u{202f}000 eszköz, "),
        ] {
            let source = "{% for count in [0, 1, 2, 5000] %}{{ t('tool-count', count=count) }}, {% endfor %}";
            let said = crate::ENVIRONMENT.render_str(source, minijinja::context! { t => function(language) });
            assert_eq!(said.unwrap(), expected);
        }
    }
}
