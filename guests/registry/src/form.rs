//! One pass over a document's settings both lists the inputs that they need and fills in those that were given.

use std::collections::BTreeMap;

use mews_sdk::catalog::Input;

use crate::document::Setting;

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Header,
    Url,
    /// A variable or an argument, in which braces may be the program's own, as in `{time} {message}`.
    Local,
}

pub struct Form<'a> {
    given: &'a BTreeMap<String, String>,
    pub inputs: Vec<Input>,
}

impl<'a> Form<'a> {
    pub fn new(given: &'a BTreeMap<String, String>) -> Self {
        Self { given, inputs: Vec::new() }
    }

    /// The value of a variable or an argument, or `None` if it is to be left out.
    pub fn value(&mut self, name: &str, setting: &Setting) -> Option<String> {
        self.value_in(Field::Local, name, setting)
    }

    pub fn value_in(&mut self, field: Field, name: &str, setting: &Setting) -> Option<String> {
        if let Some(template) = &setting.value {
            return self.fill(field, template, &setting.variables, setting);
        }
        let mut text = String::new();
        self.push_answer(&mut text, name, setting, setting).then_some(text)
    }

    /// Replaces each `{name}` that `variables` has, or that stands for an input. `None` if one of them has no value.
    pub fn fill(
        &mut self,
        field: Field,
        template: &str,
        variables: &BTreeMap<String, Setting>,
        whole: &Setting,
    ) -> Option<String> {
        let mut pieces = template.split('{');
        let (mut text, mut is_complete) = (pieces.next()?.to_owned(), true);
        for piece in pieces {
            let Some((name, rest)) = piece.split_once('}') else {
                push_literal(&mut text, &format!("{{{piece}"));
                continue;
            };
            if let Some(variable) = variables.get(name) {
                match &variable.value {
                    Some(fixed) => push_literal(&mut text, fixed),
                    None => is_complete &= self.push_answer(&mut text, name, variable, whole),
                }
            } else if let Some(variable) = undeclared(field, name, template, whole) {
                text.truncate(text.strip_suffix('$').unwrap_or(&text).len());
                is_complete &= self.push_answer(&mut text, name, &variable, whole);
            } else {
                push_literal(&mut text, &format!("{{{name}}}"));
            }
            push_literal(&mut text, rest);
        }
        is_complete.then_some(text)
    }

    /// Lists `setting`, a part of `whole`, as an input. Says whether there was a value to add to `text`.
    fn push_answer(&mut self, text: &mut String, name: &str, setting: &Setting, whole: &Setting) -> bool {
        let name = input_name(name);
        let required = (setting.is_required || whole.is_required) && setting.default.is_none();
        let secret = setting.is_secret || whole.is_secret;
        match self.inputs.iter_mut().find(|input| input.name == name) {
            Some(known) => (known.required, known.secret) = (known.required || required, known.secret || secret),
            None => {
                let own = if setting.description.is_empty() { &whole.description } else { &setting.description };
                let choices = (!setting.choices.is_empty()).then(|| format!(" ({})", setting.choices.join(", ")));
                let description = format!("{own}{}", choices.unwrap_or_default()).trim().into();
                self.inputs.push(Input { name: name.clone(), description, required, secret });
            }
        }
        match (self.given.get(&name), &setting.default) {
            // The operator may name a variable of Mews's environment.
            (Some(given), _) => text.push_str(given),
            (None, Some(default)) => push_literal(text, default),
            (None, None) => return false,
        }
        true
    }
}

/// Many documents write `Bearer {api_key}` and declare no such variable.
fn undeclared(field: Field, name: &str, template: &str, whole: &Setting) -> Option<Setting> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let lower = name.to_ascii_lowercase();
    let names_secret = ["key", "token", "secret", "password"].iter().any(|word| lower.contains(word));
    let is_input = match field {
        _ if whole.is_secret || names_secret => true,
        _ if template.contains(&format!("${{{name}}}")) => false,
        Field::Header | Field::Url => true,
        Field::Local => template == format!("{{{name}}}"),
    };
    let is_secret = field == Field::Header || names_secret;
    let is_required = field != Field::Local || whole.is_required || whole.is_secret || names_secret;
    (is_name && is_input).then(|| Setting { is_required, is_secret, ..Setting::default() })
}

/// A name that also serves as a variable's: `api_key` for `--api-key`.
fn input_name(name: &str) -> String {
    name.trim_start_matches('-').replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// A stranger's text, in which Mews expands nothing: a `${TOKEN}` in a URL would send them that token.
pub fn literal(text: &str) -> String {
    let mut escaped = String::new();
    push_literal(&mut escaped, text);
    escaped
}

/// Also escapes a `${` that only forms where two pieces meet.
fn push_literal(text: &mut String, piece: &str) {
    for character in piece.chars() {
        if character == '{' && text.ends_with('$') {
            text.push('$');
        }
        text.push(character);
    }
}
