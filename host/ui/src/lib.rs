//! The web UI: templates that read the REST API, their translations and their assets. README.md is the guide.
//!
//! A page knows only what the API answers, so it cannot show a secret that the API keeps. Nothing here is loaded
//! before the first page is asked for.

mod filters;
mod json;
mod text;
mod translate;

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, context, escape_formatter};
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "templates"]
struct Templates;

#[derive(Embed)]
#[folder = "assets"]
struct Assets;

pub struct Asset {
    pub bytes: Cow<'static, [u8]>,
    pub content_type: String,
    pub digest: String,
}

/// A status and a body: the REST API's JSON, or a page's HTML.
pub struct Answer {
    pub status: u16,
    pub body: String,
}

/// Answers `GET` for an address under `/api/v1`.
pub type Api = Arc<dyn Fn(&str) -> Answer + Send + Sync>;

pub struct Visit {
    /// The path that Mews is served under, which every link begins with. It holds no markup.
    pub base: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub language: &'static str,
    /// `light` or `dark`; otherwise the browser's.
    pub theme: Option<&'static str>,
    /// JSON that the page is to show.
    pub posted: Option<String>,
    pub api: Api,
}

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    environment.set_syntax(syntax.expect("the default delimiters"));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // With it, an error would list the page's variables.
    environment.set_debug(false);
    environment
        .set_loader(|name| Ok(Templates::get(name).map(|file| String::from_utf8_lossy(&file.data).into_owned())));
    environment.set_formatter(|out, state, value| match value.kind() {
        minijinja::value::ValueKind::None => Ok(()),
        minijinja::value::ValueKind::Bool => escape_formatter(out, state, &Value::from(value.is_true().to_string())),
        _ => escape_formatter(out, state, value),
    });
    filters::add_to(&mut environment);
    environment
});

pub fn asset(name: &str) -> Option<Asset> {
    let file = Assets::get(name).filter(|_| !name.contains('/'))?;
    let digest = hex::encode(&file.metadata.sha256_hash()[..8]);
    Some(Asset { content_type: file.metadata.mimetype().to_owned(), bytes: file.data, digest })
}

fn template_of(path: &str) -> String {
    format!("pages{path}.html")
}

pub fn is_page(path: &str) -> bool {
    !path.contains('.') && Templates::get(&template_of(path)).is_some()
}

/// The API's refusal of what a page needs.
#[derive(Debug)]
struct Refusal {
    status: u16,
    answer: Value,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the API answered {}", self.status)
    }
}

impl std::error::Error for Refusal {}

/// Blocks while `visit.api` does.
pub fn render(visit: Visit) -> Answer {
    let (name, exists) = (template_of(&visit.path), is_page(&visit.path));
    let context = visit.into_context();
    if !exists {
        return error_page(404, Value::from(()), context);
    }
    let error = match ENVIRONMENT.get_template(&name).and_then(|template| template.render(context.clone())) {
        Ok(body) => return Answer { status: 200, body },
        Err(error) => error,
    };
    let causes = || std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    let (status, refusal) = match causes().find_map(|cause| cause.downcast_ref::<Refusal>()) {
        Some(refusal) => (refusal.status, refusal.answer.clone()),
        None => {
            let causes: Vec<_> = causes().map(ToString::to_string).collect();
            tracing::error!("cannot render {name}: {}", causes.join(": "));
            (500, Value::from(()))
        }
    };
    error_page(status, refusal, context)
}

fn error_page(status: u16, refusal: Value, context: Value) -> Answer {
    let context = context! { refusal, is_missing => status == 404, ..context };
    let page = ENVIRONMENT.get_template("error.html").and_then(|page| page.render(context));
    Answer { status, body: page.unwrap_or_default() }
}

impl Visit {
    fn into_context(self) -> Value {
        let Self { base, path, query, language, theme, posted, api } = self;
        let reader = |keeps_refusal: bool| {
            let api = api.clone();
            Value::from_function(move |pattern: String, parts: Rest<ValueOrKwargs>| -> Result<Value, Error> {
                let Answer { status, body } = api(&filters::url(pattern, parts)?);
                let answer = json::parse(&body)?;
                match status < 400 || keeps_refusal {
                    true => Ok(answer),
                    false => Err(Error::from(ErrorKind::InvalidOperation).with_source(Refusal { status, answer })),
                }
            })
        };
        context! {
            path, language, theme,
            base => Value::from_safe_string(base),
            query => Value::from_pairs(query),
            posted => posted.and_then(|posted| json::parse(&posted).ok()),
            api => reader(false),
            try_api => reader(true),
            t => translate::function(language),
        }
    }
}

fn invalid(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_template_compiles() {
        assert!(is_page("/login") && !is_page("/../layout") && !is_page("/nothing"));
        for name in Templates::iter() {
            ENVIRONMENT.get_template(&name).unwrap();
        }
    }

    #[test]
    fn expressions_give_what_pages_rely_on() {
        for (language, source, expected) in [
            ("en", "{{ none }}{{ true }} {{ '<b>' }}", "true &lt;b&gt;"),
            ("en", "{{ url('/a/{}/b', 'x/y?', q='é &', no=none, empty='')|safe }}", "/a/x%2Fy%3F/b?q=%C3%A9%20%26"),
            ("en", "{{ 1234567|number }} {{ (-1234.56)|number(1) }} {{ 12|number }}", "1,234,567 -1,234.6 12"),
            ("fr", "{{ 1234.5|number(2) }}", "1\u{202f}234,50"),
            ("en", "{{ 'abcdef'|clip(3) }} {{ 'é'|clip(1) }}", "abc… é"),
            ("en", "{{ [{'a': 'Git Hub'}, {'a': 'hub'}, {'a': none}]|search('hub GIT', 'a')|length }}", "1"),
            ("en", "{{ 2000|time }}", "1970-01-01T00:00:02Z"),
            ("en", "{{ 'a.b%2E[]'|field_key }}", "a%2Eb%252E%5B]"),
            ("en", "{{ ['a b', 'c']|shell_words|safe }}", "'a b' c"),
            ("en", "{% for l in 'a\nb'|diff('a\nc') %}{{ l.sign }}{{ l.text }}{% endfor %}", " a-b+c"),
            (
                "en",
                "{% for r in 'a\u{202e}\tb'|runs %}{{ r.unseen }}:{{ r.text }};{% endfor %}",
                "false:a;true:\\u{202e};false:\tb;",
            ),
            (
                "en",
                "{% for p in 'Run `x`, see <http://c.example> https://a.example/b.'|pieces %}{{ p.code }},{{ p.link }}:{{ p.text|safe }};{% endfor %}",
                "false,false:Run ;true,false:x;false,false:, see ;false,true:http://c.example;false,false: ;false,true:https://a.example/b;false,false:.;",
            ),
            (
                "en",
                r#"{{ posted|pretty|safe }}"#,
                "{\n  \"n\": [\n    12345678901234567890123,\n    1.10,\n    0.5\n  ],\n  \"\\\\ud83d\": {},\n  \"\\\\ud83e\": \"\u{fffd}\"\n}",
            ),
        ] {
            let posted = r#"{"n": [12345678901234567890123, 1.10, 0.5], "\ud83d": {}, "\ud83e": "\ud83d"}"#;
            let api: Api = Arc::new(|_| unreachable!());
            let visit = Visit {
                base: String::new(),
                path: "/".into(),
                query: Vec::new(),
                language,
                theme: None,
                posted: Some(posted.into()),
                api,
            };
            assert_eq!(ENVIRONMENT.render_named_str("case.html", source, visit.into_context()).unwrap(), expected);
        }
    }

    #[test]
    fn json_of_any_depth_is_read() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert_eq!(json::pretty(&json::parse(&deep).unwrap()).replace([' ', '\n'], ""), deep);
    }
}
