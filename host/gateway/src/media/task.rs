//! Carries out one task of a mapping: the plugin says which of the provider's tools to call, and reads the results.

use std::time::Duration;

use http::HeaderMap;
use mews_callers::unanswerable;
use mews_contract::{Error, ErrorKind};
use mews_plugins::media::{Job, Model, Step, Task, ToolCall};
use mews_upstream::{Event, Outgoing, Requester};
use mews_wire::{Json, Object, Reply, Rules, method, quote};
use tokio::time::timeout;

use crate::media::MediaProvider;

const MAX_CALLS: usize = 8;
/// For one call, with the time that connecting takes.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Failure {
    pub error: Error,
    /// The provider may have acted on the call.
    pub may_have_run: bool,
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { error: error.into(), may_have_run: false }
    }
}

/// A task under way, on behalf of an agent.
pub struct Conversation<'a> {
    provider: &'a MediaProvider,
    agent: &'a str,
    task: Task,
    results: Vec<String>,
}

impl<'a> Conversation<'a> {
    pub fn new(provider: &'a MediaProvider, agent: &'a str, task: Task) -> Self {
        Self { provider, agent, task, results: Vec::new() }
    }

    /// Makes the calls that cost nothing, up to the task's end or a call that does.
    pub async fn advance(&mut self) -> Result<Step, Failure> {
        loop {
            match self.provider.mapping.next_step(&self.task, &self.results).await.map_err(|refusal| *refusal)? {
                Step::Call(_) if self.results.len() >= MAX_CALLS => return Err(self.broken("it made too many calls")),
                Step::Call(call) if call.outputs == 0 => self.call(&call).await.map_err(|failure| failure.error)?,
                step => return Ok(step),
            }
        }
    }

    pub async fn jobs(&mut self) -> Result<Vec<Job>, Failure> {
        match self.advance().await? {
            Step::Jobs(jobs) if !jobs.is_empty() => Ok(jobs),
            _ => Err(self.broken("it named no job")),
        }
    }

    pub fn broken(&self, how: &str) -> Failure {
        (*self.provider.mapping.broken(how)).into()
    }

    pub async fn call(&mut self, call: &ToolCall) -> Result<(), Failure> {
        let unanswered = |_| Failure {
            error: Error::new(ErrorKind::Unavailable, "connection_unanswered").with("seconds", CALL_TIMEOUT.as_secs()),
            may_have_run: true,
        };
        let result = match timeout(CALL_TIMEOUT, self.send(call)).await.map_err(unanswered)?? {
            Reply::Result(result)
                if call.outputs == 0 || result.get("isError").and_then(Json::as_bool) != Some(true) =>
            {
                result
            }
            refusal => {
                let payload = refusal.payload();
                let text = payload.objects("content").find_map(|block| Some(block.string("text")?.into_owned()));
                let why = text.or_else(|| payload.string("message").map(String::from)).unwrap_or_default();
                return Err(Error::from_server("refused", &format!("`{}` was refused: {why:.500}", call.name)).into());
            }
        };
        self.results.push(result.as_str().to_owned());
        Ok(())
    }

    /// The reply, with no secret in it.
    async fn send(&self, call: &ToolCall) -> Result<Reply, Failure> {
        let server = self.provider.entry.running()?;
        let arguments = Object::parse(call.arguments.clone(), Rules::ANY);
        let arguments = arguments.map_err(|_| self.broken("the arguments of its call are not a JSON object"))?;
        let failed =
            |error: mews_upstream::Error| Failure { error: server.error(&error), may_have_run: error.may_have_run };
        let headers = HeaderMap::new();
        let caller = Requester {
            agent: self.agent,
            session: None,
            project: None,
            headers: &headers,
            capabilities: Json::EMPTY_OBJECT,
            log_level: None,
        };
        let listing = server.upstream.listing_for(&caller).await;
        let is_it = |tool: &&Object| tool.string("name").as_deref() == Some(&*call.name);
        let tool = listing.as_ref().map(|listing| listing.tools.iter().find(is_it));
        let tool = tool.map(|tool| tool.ok_or_else(|| self.provider.lacks(&call.name))).transpose()?;

        let params = Object::of(&[("name", Some(&quote(&call.name))), ("arguments", Some(arguments.as_str()))]);
        let outgoing = Outgoing { method: method::CALL_TOOL, params: &params, patch: &[], tool, trace: &[] };
        let mut exchange = server.upstream.send(&caller, outgoing).await.map_err(failed)?;
        loop {
            match exchange.next().await.map_err(failed)? {
                Event::Reply(reply) => return Ok(reply.map(|payload| server.secrets.remove_from(payload))),
                Event::Questions(questions) => exchange.answer(
                    questions.into_iter().map(|question| (question.key, unanswerable(&question.method))).collect(),
                ),
                Event::Progress(_) | Event::Notification(_) | Event::Withdrawn(_) => {}
            }
        }
    }
}

impl MediaProvider {
    pub async fn models(&self, agent: &str, kind: &str) -> Result<Vec<Model>, Failure> {
        let mut conversation = Conversation::new(self, agent, Task::Models(kind.to_owned()));
        match conversation.advance().await? {
            Step::Models(models) => Ok(models),
            _ => Err(conversation.broken("it named no models")),
        }
    }

    pub async fn credits(&self, agent: &str) -> Result<Option<serde_json::Number>, Failure> {
        let mut conversation = Conversation::new(self, agent, Task::Balance);
        match conversation.advance().await? {
            Step::Balance(credits) => credits
                .map(|credits| credits.parse())
                .transpose()
                .map_err(|_| conversation.broken("its balance is no number")),
            _ => Err(conversation.broken("it named no balance")),
        }
    }
}
