//! The pages' words, in each language.

use fluent_bundle::FluentArgs;
use mews_contract::Messages;
use minijinja::value::Kwargs;
use minijinja::{Error, Value};
use rust_embed::Embed;

use crate::invalid;

#[derive(Embed)]
#[folder = "locales"]
struct Locales;

static MESSAGES: Messages<Locales> = Messages::unread();

/// The templates' `t`. No language stands in for another.
pub fn function(language: &'static str) -> Value {
    Value::from_function(move |key: String, values: Kwargs| -> Result<String, Error> {
        let mut arguments = FluentArgs::new();
        for name in values.args() {
            let value: Value = values.peek(name)?;
            match value.is_number() {
                true => arguments.set(name, f64::try_from(value)?),
                false => arguments.set(name, value.to_string()),
            }
        }
        match MESSAGES.format(language, &key, &arguments) {
            Some(text) => text.map_err(invalid),
            None if values.has("default") => values.peek("default"),
            None => Err(invalid(format_args!("no message `{key}` in {language}"))),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use fluent_bundle::FluentResource;
    use mews_contract::LANGUAGES;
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
