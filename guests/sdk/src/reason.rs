//! Refusals and their translations.

pub use crate::bindings::base::mews::plugin::types::Reason;

/// The wording of a refusal, in which `{name}` stands for a parameter. Several messages may share a code.
#[derive(Clone, Copy, Debug)]
pub struct Message {
    code: &'static str,
    english: &'static str,
    translations: &'static [(&'static str, &'static str)],
}

impl Message {
    pub const fn new(code: &'static str, english: &'static str) -> Self {
        Self { code, english, translations: &[] }
    }

    /// Adds the wording in other languages, by tag: `&[("fr", "…"), ("hu", "…")]`.
    pub const fn translated(self, translations: &'static [(&'static str, &'static str)]) -> Self {
        Self { translations, ..self }
    }

    /// The refusal with these parameters.
    pub fn with(&self, params: &[(&str, &str)]) -> Reason {
        Reason {
            code: self.code.into(),
            params: params.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            message: fill(self.english, params),
            translations: self.translations.iter().map(|&(tag, text)| (tag.into(), fill(text, params))).collect(),
        }
    }
}

impl Reason {
    /// A refusal in one language, such as an operator's own words.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), params: Vec::new(), message: message.into(), translations: Vec::new() }
    }
}

/// Fills in one pass, so that braces in a value stay text.
fn fill(template: &str, params: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut text = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let param = |(name, rest)| params.iter().find(|param| param.0 == name).map(|param| [param.1, rest]);
        text.extend(piece.split_once('}').and_then(param).unwrap_or(["{", piece]));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_fill_every_language_and_stay_text() {
        let message = Message::new("code", "{a} and {b}, {not one}").translated(&[("fr", "{b} et {a}")]);
        let reason = message.with(&[("a", "{b}"), ("b", "2")]);
        assert_eq!(reason.message, "{b} and 2, {not one}");
        assert_eq!(reason.translations, [("fr".into(), "2 et {b}".into())]);
    }
}
