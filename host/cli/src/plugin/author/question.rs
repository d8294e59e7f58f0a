//! A case made ready to be asked, once or many times, and the component's answer as JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use mews_plugins::media::{Mapping, Provider, Step, Task};
use mews_plugins::{
    CallFacts, CatalogEntry, Component, Entry, Fault, Findings, Hook, Launch, LoadError, Plugin, PluginOptions, Reason,
    Refusal, RequestError, RequestFacts, ServerFacts, Target, ToolFacts, Verdict, WasmServer, World,
};
use mews_wire::Json;
use serde_json::{Value, json};

use super::cases::{Case, Cases, json_text};
use super::media;

pub enum Question {
    /// The case ended before any hook: it only tries settings, or the plugin did not get as far.
    Settled(Value),
    Plugin(Arc<Plugin>, Ask),
    Server {
        server: Box<WasmServer>,
        method: String,
        params: String,
    },
}

pub enum Ask {
    /// The gateway remembers what the call filter says, so that is asked once.
    Call {
        facts: Arc<CallFacts>,
        is_judged: bool,
    },
    Request(Arc<RequestFacts>),
    Admit(Arc<ServerFacts>),
    Screen(Arc<ToolFacts>, Arc<ServerFacts>),
    Text(Arc<[String]>),
    Entries,
    Document(Arc<str>),
    CheckLaunch(Arc<ServerFacts>),
    Launch(Box<CatalogEntry>, BTreeMap<String, String>),
    Providers,
    Media(Box<(Mapping, Task, Vec<String>)>),
}

pub enum Answer {
    Settled(Value),
    Verdict(Verdict),
    Findings(Arc<[String]>, Findings),
    Entries(Vec<Entry>),
    Launch(Launch),
    Providers(Vec<Provider>),
    Step(Step),
    Refused(Box<Refusal>),
    Result(Result<String, RequestError>),
    Fault(Fault),
}

impl Question {
    /// Starts the component with the case's settings. An error is a mistake in the case, not in the component.
    pub async fn of(case: &Case, cases: &Cases, component: &Arc<Component>) -> Result<Self> {
        Self::start(case, cases, component).await.with_context(|| format!("in the case {:?}", case.name))
    }

    async fn start(case: &Case, cases: &Cases, component: &Arc<Component>) -> Result<Self> {
        let asks = check_hook(case, component)?;
        let settings = json!(case.settings.as_ref().unwrap_or(&cases.settings)).to_string();
        let (name, options) = (&component.manifest().name, PluginOptions { settings, ..PluginOptions::default() });
        let refused = |error| match error {
            LoadError::Settings(reason) => Ok(Self::Settled(with_reason(json!({"settings": "refused"}), &reason))),
            LoadError::Fault(fault) => Ok(Self::Settled(Answer::Fault(fault).into_json())),
            other => Err(other.into()),
        };
        let accepted = Self::Settled(json!({"settings": "accepted"}));

        if component.world() == World::Server {
            let server = match WasmServer::start(name, component.clone(), &options, cases.grants()).await {
                Ok(server) => Box::new(server),
                Err(error) => return refused(error),
            };
            let (method, params) = match (&case.call, &case.request) {
                (Some(call), _) => {
                    let CallFacts { tool, arguments, .. } = call.facts()?;
                    let (name, arguments) = (json!(tool.name), str::from_utf8(&arguments)?);
                    ("tools/call".into(), format!(r#"{{"name":{name},"arguments":{arguments}}}"#))
                }
                (_, Some(request)) => (request.method.clone(), request.params()?),
                _ => return Ok(accepted),
            };
            return Ok(Self::Server { server, method, params });
        }
        match Plugin::new(name, component.clone(), &options, cases.places()).await {
            Ok(plugin) if asks => Self::for_plugin(case, Arc::new(plugin)).await,
            Ok(_) => Ok(accepted),
            Err(error) => refused(error),
        }
    }

    async fn for_plugin(case: &Case, plugin: Arc<Plugin>) -> Result<Self> {
        let ask = match case {
            Case { call: Some(call), .. } => {
                let facts = Arc::new(call.facts()?);
                Ask::Call { is_judged: plugin.judges_calls_like(&facts).await, facts }
            }
            Case { request: Some(request), .. } => Ask::Request(request.facts()?.into()),
            Case { admit: Some(server), .. } if plugin.component().world() == World::Catalog => {
                Ask::CheckLaunch(server.facts())
            }
            Case { admit: Some(server), .. } => Ask::Admit(server.facts()),
            Case { screen: Some(screen), .. } => screen.facts().map(|(tool, server)| Ask::Screen(tool, server))?,
            Case { text: Some(text), .. } => Ask::Text([text.clone()].into()),
            Case { document: Some(document), .. } => Ask::Document(json_text(document).into()),
            Case { launch: Some(launch), .. } => {
                let entries = match plugin.list_entries().await {
                    Ok(entries) => entries,
                    Err(fault) => return Ok(Self::Settled(Answer::Fault(fault).into_json())),
                };
                let entry = entries.into_iter().find(|entry| entry.id == launch.entry);
                let entry = entry.with_context(|| format!("the catalog has no entry {:?}.", launch.entry))?;
                Ask::Launch(Box::new(CatalogEntry { entry, catalog: plugin.clone() }), launch.inputs.clone())
            }
            Case { providers: Some(_), .. } => Ask::Providers,
            Case { media: Some(case), .. } => {
                let Ok(providers) = plugin.media_providers().await else {
                    return Ok(Self::Plugin(plugin, Ask::Providers));
                };
                let provider = providers.into_iter().find(|provider| provider.id == case.provider);
                let provider = provider.with_context(|| format!("the catalog has no provider {:?}.", case.provider))?;
                Ask::Media(Box::new((Mapping::new(provider, plugin.clone()), case.task()?, case.results())))
            }
            _ => Ask::Entries,
        };
        Ok(Self::Plugin(plugin, ask))
    }

    pub async fn ask(&self) -> Answer {
        let (plugin, ask) = match self {
            Self::Settled(answer) => return Answer::Settled(answer.clone()),
            Self::Server { server, method, params } => {
                return Answer::Result(server.request(method, Json::assume_valid(params)).await);
            }
            Self::Plugin(plugin, ask) => (plugin, ask),
        };
        match ask {
            Ask::Call { is_judged: false, .. } => Answer::Verdict(Verdict::Allow),
            Ask::Call { facts, .. } => Answer::Verdict(plugin.judge_unfiltered(facts).await),
            Ask::Request(request) => Answer::Verdict(plugin.judge_request(request, None).await),
            Ask::Admit(server) => Answer::Verdict(plugin.admit_server(server).await),
            Ask::Screen(tool, server) => Answer::Verdict(plugin.screen_tool(tool, server).await),
            Ask::CheckLaunch(server) => Answer::Verdict(plugin.check_launch(server).await),
            Ask::Text(texts) => {
                plugin.find_spans(texts).await.map_or_else(Answer::Fault, |it| Answer::Findings(texts.clone(), it))
            }
            Ask::Entries => plugin.list_entries().await.map_or_else(Answer::Fault, Answer::Entries),
            Ask::Document(text) => {
                plugin.read_document(text.clone()).await.map_or_else(Answer::Refused, Answer::Entries)
            }
            Ask::Launch(entry, inputs) => entry.plan_launch(inputs).await.map_or_else(Answer::Refused, Answer::Launch),
            Ask::Providers => plugin.media_providers().await.map_or_else(Answer::Refused, Answer::Providers),
            Ask::Media(asked) => {
                let (mapping, task, results) = &**asked;
                mapping.next_step(task, results).await.map_or_else(Answer::Refused, Answer::Step)
            }
        }
    }

    /// Whether any call into the component has given no answer.
    pub fn has_faulted(&self) -> bool {
        match self {
            Self::Settled(_) => false,
            Self::Plugin(plugin, _) => plugin.stats().faults > 0,
            Self::Server { server, .. } => server.stats().faults > 0,
        }
    }

    /// The gateway denies where a policy fails. Here that is a `fault`, so that a crash passes for no refusal.
    pub async fn answer(&self) -> Value {
        let answer = self.ask().await.into_json();
        if !self.has_faulted() || answer.get("fault").is_some() {
            return answer;
        }
        let is_host_refusal = answer["code"] == "plugin_failed";
        json!({"fault": if is_host_refusal { answer["params"]["cause"].clone() } else { "its call filter failed".into() }})
    }
}

/// Whether the case asks a question. A hook that the component lacks would allow anything, so that is an error.
fn check_hook(case: &Case, component: &Component) -> Result<bool> {
    use Hook::*;
    let questions: [(&str, bool, &[Hook]); 10] = [
        ("call", case.call.is_some(), &[CallPolicy, Tools]),
        ("admit", case.admit.is_some(), &[ServerPolicy, LaunchRules]),
        ("screen", case.screen.is_some(), &[ToolPolicy]),
        ("text", case.text.is_some(), &[Masking]),
        ("entries", case.entries.is_some(), &[CatalogEntries]),
        ("document", case.document.is_some(), &[CatalogDocuments]),
        ("launch", case.launch.is_some(), &[CatalogLaunch]),
        ("providers", case.providers.is_some(), &[MediaMapping]),
        ("media", case.media.is_some(), &[MediaMapping]),
        ("request", case.request.is_some(), &[RequestPolicy, Tools, Resources, Prompts]),
    ];
    let mut asked = questions.into_iter().filter(|(_, is_asked, _)| *is_asked);
    let Some((key, _, hooks)) = asked.next() else { return Ok(false) };
    if let Some((other, ..)) = asked.next() {
        bail!("it has both `{key}` and `{other}`, and a case asks one question.");
    }
    let has = json!(component.manifest().hooks);
    ensure!(hooks.iter().any(|hook| component.has(*hook)), "no hook answers `{key}`: the component has {has}.");
    Ok(true)
}

impl Answer {
    fn into_json(self) -> Value {
        match self {
            Self::Settled(answer) => answer,
            Self::Verdict(Verdict::Allow) => json!({"verdict": "allow"}),
            Self::Verdict(Verdict::Ask(refusal)) => with_reason(json!({"verdict": "ask"}), &refusal.reason),
            Self::Verdict(Verdict::Deny(refusal)) => with_reason(json!({"verdict": "deny"}), &refusal.reason),
            Self::Findings(texts, findings) => masked(&texts[0], &findings),
            Self::Entries(entries) => json!({"entries": entries.iter().map(entry).collect::<Vec<_>>()}),
            Self::Launch(Launch { target, options }) => {
                let mut launch = match target {
                    Target::Stdio(it) => json!({"command": it.command, "args": it.args, "env": object(&it.env)}),
                    Target::Http(it) => json!({"url": it.url, "headers": object(&it.headers)}),
                    Target::Wasm(component) => json!({"component": component}),
                };
                launch["options"] = json!(options.map(parsed));
                launch
            }
            Self::Providers(providers) => json!({"providers": providers}),
            Self::Step(step) => media::step(step),
            Self::Refused(refusal) => with_reason(json!({}), &refusal.reason),
            Self::Result(Ok(result)) => parsed(result),
            Self::Fault(fault) | Self::Result(Err(RequestError::Fault(fault))) => json!({"fault": fault.to_string()}),
            Self::Result(Err(error)) => json!({"error": {"code": error.code(), "message": error.to_string()}}),
        }
    }
}

pub fn parsed(text: String) -> Value {
    text.parse().unwrap_or(Value::String(text))
}

fn object(pairs: &[(String, String)]) -> Value {
    pairs.iter().cloned().collect()
}

fn with_reason(mut answer: Value, reason: &Reason) -> Value {
    answer["code"] = json!(reason.code);
    answer["message"] = json!(reason.message);
    answer["params"] = object(&reason.params);
    answer["translations"] = object(&reason.translations);
    answer
}

fn masked(text: &str, findings: &Findings) -> Value {
    let warned = findings.warned.iter().map(|span| json!({"kind": span.kind, "text": &text[span.range.clone()]}));
    json!({"masked": findings.applied_to(text), "warned": warned.collect::<Vec<_>>()})
}

fn entry(entry: &Entry) -> Value {
    let mut entry = json!(entry);
    // `WithKey` is `with_key` in the REST API.
    for key in ["section", "licence_class"] {
        let snake = mews_config::snake_case(entry[key].as_str().unwrap_or_default());
        entry[key] = snake.trim_start_matches('_').into();
    }
    entry
}
