//! OpenTelemetry traces: a span for each audited request, and within it one for the wait on its server.
//!
//! A span holds names and outcomes. It never holds arguments, results, URIs or reasons, which may quote them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::HeaderMap;
use mews_contract::{Outcome, UNKNOWN_TOOL};
use mews_store::CallFacts;
use mews_wire::{Id, Json, Object, Reply, Revision, method};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter};

const FIELDS: [&str; 2] = ["traceparent", "tracestate"];
/// What the W3C asks every vendor to pass on.
const MAX_FIELD_BYTES: usize = 512;

pub struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

pub struct Trace {
    context: Context,
    tracer: SdkTracer,
}

/// The wait for a server. It has failed unless it is [`answered`](Self::answered) before it is dropped.
pub struct Hop {
    span: Context,
    /// What the server is to continue from.
    pub context: [(&'static str, String); 2],
}

/// Whether the standard variables ask for traces, or why what they ask for cannot be done.
fn is_asked_for(variable: impl Fn(&str) -> Option<String>) -> Result<bool, &'static str> {
    let value = |name: &str| variable(name).map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty());
    let otlp = |key: &str| {
        value(&format!("OTEL_EXPORTER_OTLP_TRACES_{key}")).or_else(|| value(&format!("OTEL_EXPORTER_OTLP_{key}")))
    };
    match value("OTEL_TRACES_EXPORTER").as_deref() {
        _ if value("OTEL_SDK_DISABLED").as_deref() == Some("true") => Ok(false),
        Some("none") => Ok(false),
        None if otlp("ENDPOINT").is_none() => Ok(false),
        Some(exporters) if exporters.split(',').all(|exporter| exporter.trim() != "otlp") => {
            Err("OTEL_TRACES_EXPORTER must be `otlp` or `none`")
        }
        _ if otlp("PROTOCOL").is_some_and(|protocol| protocol != "http/protobuf") => {
            Err("OTEL_EXPORTER_OTLP_PROTOCOL must be `http/protobuf`")
        }
        _ => Ok(true),
    }
}

impl Traces {
    /// Faulty settings are logged, and do not keep Mews from serving.
    pub fn from_env() -> Option<Self> {
        let started =
            is_asked_for(|name| std::env::var(name).ok()).and_then(|asked| asked.then(Self::start).transpose());
        started.inspect_err(|cause| tracing::error!("traces are off: {cause}")).ok().flatten()
    }

    fn start() -> Result<Self, &'static str> {
        // The library's errors quote the endpoint, which may hold a credential.
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
        let exporter = exporter.map_err(|_| "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, and no compression be set")?;
        let mut resource =
            Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let named = Resource::builder().build().get(&"service.name".into());
        if named.is_none_or(|name| name.as_str().starts_with("unknown_service")) {
            resource = resource.with_service_name("mews");
        }
        let exporter = Reporting { exporter, failing: AtomicBool::new(false) };
        let provider =
            SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build();
        Ok(Self { tracer: provider.tracer("mews"), provider })
    }

    /// Continues the trace in `_meta`, which is this request's own, or else the one in the headers.
    pub fn begin(&self, headers: &HeaderMap, revision: Revision, id: Option<&Id>, params: &Object) -> Trace {
        let in_meta = extracted(|field| params.meta(field).and_then(Json::as_str).map(String::from));
        let in_headers = || extracted(|field| Some(headers.get(field)?.to_str().ok()?.to_owned()));
        let parent = in_meta.or_else(in_headers).unwrap_or_default();
        let version = KeyValue::new("mcp.protocol.version", revision.as_str());
        let id = id.map(|id| {
            KeyValue::new("jsonrpc.request.id", format!("{:.128}", id.json().as_str().unwrap_or(id.as_str().into())))
        });
        let span = SpanBuilder::from_name("request")
            .with_kind(SpanKind::Server)
            .with_attributes(id.into_iter().chain([version]));
        Trace { context: parent.with_span(span.start_with_context(&self.tracer, &parent)), tracer: self.tracer.clone() }
    }

    /// Sends the spans that are still queued.
    pub async fn close(&self) {
        let provider = self.provider.clone();
        // A failure to send is logged where it happens.
        let _ = tokio::task::spawn_blocking(move || provider.shutdown()).await;
    }
}

fn extracted(read: impl Fn(&str) -> Option<String>) -> Option<Context> {
    let fields = FIELDS.into_iter().filter_map(|field| Some((field.to_owned(), read(field)?)));
    let fields: HashMap<_, _> = fields.filter(|(_, value)| value.len() <= MAX_FIELD_BYTES).collect();
    Some(TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)).filter(Context::has_active_span)
}

const ERROR_TYPE: &str = "error.type";

fn error_type(reply: &Reply) -> Option<KeyValue> {
    let kind = reply.error_code().map_or("tool_error".into(), |code| code.to_string());
    reply.is_failure().then(|| KeyValue::new(ERROR_TYPE, kind))
}

fn operation(method: &str) -> Option<KeyValue> {
    (method == method::CALL_TOOL).then(|| KeyValue::new("gen_ai.operation.name", "execute_tool"))
}

impl Trace {
    pub fn hop(&self, method: &str, server: &str) -> Box<Hop> {
        let attributes =
            [KeyValue::new("mcp.method.name", method.to_owned()), KeyValue::new("mews.server", server.to_owned())];
        let span = SpanBuilder::from_name(format!("{method} {server}")).with_kind(SpanKind::Client);
        let span = self.context.with_span(
            span.with_attributes(attributes.into_iter().chain(operation(method)))
                .start_with_context(&self.tracer, &self.context),
        );
        let mut fields = HashMap::<String, String>::new();
        TraceContextPropagator::new().inject_context(&span, &mut fields);
        Box::new(Hop { span, context: FIELDS.map(|field| (field, fields.remove(field).unwrap_or_default())) })
    }

    pub fn replied(&self, reply: &Reply) {
        self.context.span().set_attributes(error_type(reply));
    }

    pub fn end(&self, facts: &CallFacts) {
        let span = self.context.span();
        // A name that led nowhere is whatever the caller sent.
        let is_known = facts.code.as_deref() != Some(UNKNOWN_TOOL);
        let tool = Some(&facts.tool).filter(|_| &*facts.method == method::CALL_TOOL && is_known);
        let prompt = Some(&facts.tool).filter(|_| &*facts.method == method::GET_PROMPT && facts.server.is_some());
        span.update_name(tool.or(prompt).map_or(facts.method.to_string(), |name| format!("{} {name}", facts.method)));
        let attributes = [
            ("mcp.method.name", Some(&facts.method)),
            ("gen_ai.tool.name", tool),
            ("gen_ai.prompt.name", prompt),
            ("mews.agent", Some(&facts.agent)),
            ("mews.server", facts.server.as_ref()),
            ("mews.turn", facts.turn.as_ref()),
            ("mews.outcome", Some(&facts.outcome)),
            ("mews.policy", facts.policy.as_ref()),
            ("mews.code", facts.code.as_ref()),
            ("mews.approval", facts.approval.as_ref()),
        ];
        span.set_attributes(attributes.into_iter().filter_map(|(key, value)| Some(KeyValue::new(key, value?.clone()))));
        span.set_attributes(operation(&facts.method));
        if &*facts.outcome == Outcome::Failed.as_str() {
            span.set_attributes(facts.code.clone().map(|code| KeyValue::new(ERROR_TYPE, code)));
            span.set_status(Status::error(""));
        }
        span.end();
    }
}

impl Hop {
    pub fn answered(&self, reply: &Reply) {
        self.span.span().set_attributes(error_type(reply));
        self.span.span().end();
    }
}

impl Drop for Hop {
    fn drop(&mut self) {
        // It has no effect on a span that has ended.
        self.span.span().set_attribute(KeyValue::new(ERROR_TYPE, "no_reply"));
        self.span.span().set_status(Status::error("no reply"));
    }
}

/// Logs when spans stop arriving, and when they arrive again.
#[derive(Debug)]
struct Reporting {
    exporter: opentelemetry_otlp::SpanExporter,
    failing: AtomicBool,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let exported = self.exporter.export(batch).await;
        match (self.failing.swap(exported.is_err(), Ordering::Relaxed), &exported) {
            (false, Err(_)) => tracing::warn!("the trace collector is unreachable or refuses spans, which are dropped"),
            (true, Ok(())) => tracing::info!("the trace collector takes spans again"),
            _ => {}
        }
        exported
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_standard_variables_turn_traces_on() {
        for (variables, expected) in [
            ("SERVICE_NAME=x", Some(false)),
            ("EXPORTER_OTLP_ENDPOINT=", Some(false)),
            ("EXPORTER_OTLP_ENDPOINT=x", Some(true)),
            ("EXPORTER_OTLP_TRACES_ENDPOINT=x", Some(true)),
            ("TRACES_EXPORTER=console,OTLP", Some(true)),
            ("EXPORTER_OTLP_ENDPOINT=x SDK_DISABLED=TRUE", Some(false)),
            ("EXPORTER_OTLP_ENDPOINT=x TRACES_EXPORTER=none", Some(false)),
            ("TRACES_EXPORTER=zipkin", None),
            ("TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc", None),
            (
                "TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
                Some(true),
            ),
        ] {
            let variable = |name: &str| {
                let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
                pairs.find(|(key, _)| name.strip_prefix("OTEL_") == Some(key)).map(|(_, value)| value.to_owned())
            };
            assert_eq!(super::is_asked_for(variable).ok(), expected, "{variables}");
        }
    }
}
