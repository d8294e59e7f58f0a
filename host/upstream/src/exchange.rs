//! One request as the gateway sees it: the same events, whichever era the server speaks.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use mews_wire::{Era, Id, Message, Notification, Object, Patch, Reply, Revision, Rules, code, encode_request, meta};
use tokio::time::{Instant, timeout_at};

use crate::calls::{Asker, Incoming};
use crate::error::reason;
use crate::instance::Lease;
use crate::link::Link;
use crate::link::call::Call;
use crate::outgoing::Encoded;
use crate::{Error, ErrorCode, Outgoing, Requester};

const MAX_ROUNDS: u32 = 32;
const MAX_QUESTIONS_IN_ROUND: usize = 256;
/// Times the number of rounds so far, before repeating a request that was answered with state alone.
const ROUND_PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub enum Event {
    /// The params of a progress notification. The token in them is Mews's, not the client's.
    Progress(Object),
    Notification(Notification),
    /// To be answered with [`Exchange::answer`].
    Questions(Vec<Question>),
    /// The server no longer wants an answer to the question with this key.
    Withdrawn(String),
    /// The last event. Never `input_required`.
    Reply(Reply),
}

#[derive(Clone, Debug)]
pub struct Question {
    pub key: String,
    pub method: String,
    pub params: Object,
}

/// Dropping it before the reply cancels the request.
pub struct Exchange {
    step: Step,
    request: Encoded,
    asker: Asker,
    revision: Revision,
    /// The keys of open questions, with the id of a legacy server's request.
    open: Vec<(String, Option<Id>)>,
    rounds: u32,
    relinked: bool,
    last_progress: Instant,
    deadline: Instant,
    lease: Lease,
}

enum Step {
    Calling(Call),
    /// The request goes out once there is a link for it.
    Linking(BoxFuture<'static, Result<Arc<Link>, Error>>),
    /// A modern server has asked, and waits for the request to be repeated.
    Asking {
        state: Option<String>,
        answers: Vec<(String, Object)>,
    },
    Over(Option<Error>),
}

impl Exchange {
    pub(crate) fn begin(lease: Lease, link: Arc<Link>, caller: &Requester<'_>, outgoing: Outgoing<'_>) -> Self {
        let revision = link.revision();
        let with_progress = !link.server.refuses_progress.load(Ordering::Relaxed);
        let request =
            outgoing.encode(link.server.next_id(), revision.era(), link.is_http(), Some(caller), with_progress);
        let asker = Asker::of(caller, request.id);
        let now = Instant::now();
        Self {
            deadline: now + link.server.config.max_timeout,
            step: Step::Calling(Call::new(link, request.clone(), Some(asker))),
            request,
            asker,
            revision,
            open: Vec::new(),
            rounds: 0,
            relinked: false,
            last_progress: now,
            lease,
        }
    }

    pub fn era(&self) -> Era {
        self.revision.era()
    }

    /// Drives the request, which over HTTP leaves at the first poll. Cancel-safe.
    /// After a reply or an error there is nothing more.
    pub async fn next(&mut self) -> Result<Event, Error> {
        let idle = self.last_progress + self.lease.server.config.idle_timeout;
        let deadline = if self.open.is_empty() { idle.min(self.deadline) } else { self.deadline };
        let outcome = match timeout_at(deadline, poll_fn(|cx| self.poll_event(cx))).await {
            Ok(last @ (Ok(Event::Reply(_)) | Err(_))) => last,
            Ok(Ok(event)) if Instant::now() < self.deadline => return Ok(event),
            _ => Err(self.timed_out()),
        };
        self.step = Step::Over(None);
        outcome
    }

    /// Answers open questions, all at once or a few at a time. Unknown keys are ignored.
    pub fn answer(&mut self, answers: Vec<(String, Reply)>) {
        for (key, reply) in answers {
            let Some(index) = self.open.iter().position(|(open, _)| *open == key) else { continue };
            self.last_progress = Instant::now();
            match (&mut self.step, self.open.swap_remove(index).1, reply) {
                (Step::Calling(call), Some(id), reply) => call.answer(&id, &reply),
                (Step::Asking { answers, .. }, _, Reply::Result(result)) => answers.push((key, result)),
                (Step::Asking { .. }, _, refusal) => {
                    let message = format!("the client could not answer the server's question: {}", reason(&refusal));
                    self.step = Step::Over(Some(Error::new(ErrorCode::QuestionUnanswered, message).after_sending()));
                }
                _ => {}
            }
        }
    }

    fn timed_out(&self) -> Error {
        let server = &self.lease.server;
        let message = if Instant::now() >= self.deadline {
            format!("the call reached its maximum time of {:?}", server.config.max_timeout)
        } else {
            format!("the server sent neither a reply nor progress for {:?}", server.config.idle_timeout)
        };
        Error::new(ErrorCode::Timeout, message).after_sending()
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event, Error>> {
        loop {
            match &mut self.step {
                Step::Calling(call) => {
                    let incoming = ready!(call.poll_next(cx));
                    if let Some(event) = self.interpret(incoming).map_err(|error| self.counting_rounds(error))? {
                        return Poll::Ready(Ok(event));
                    }
                }
                Step::Linking(linking) => {
                    let link = ready!(linking.as_mut().poll(cx)).map_err(|error| self.counting_rounds(error))?;
                    if link.revision().era() != self.era() {
                        let error = Error::new(ErrorCode::Disconnected, "the server came back with another protocol");
                        return Poll::Ready(Err(self.counting_rounds(error)));
                    }
                    self.step = Step::Calling(Call::new(link, self.request.clone(), Some(self.asker)));
                }
                Step::Asking { .. } if !self.open.is_empty() => return Poll::Pending,
                Step::Asking { state, answers } => {
                    let pause = if answers.is_empty() { ROUND_PAUSE * self.rounds } else { Duration::ZERO };
                    self.request = repeated(&self.request, self.lease.server.next_id(), state.as_deref(), answers);
                    self.relink(pause);
                }
                Step::Over(error) => {
                    let over = || Error::new(ErrorCode::Stopped, "the call is over").after_sending();
                    return Poll::Ready(Err(error.take().unwrap_or_else(over)));
                }
            }
        }
    }

    /// An earlier round may have had effects, even if this one never left.
    fn counting_rounds(&self, error: Error) -> Error {
        if self.rounds > 0 { error.after_sending() } else { error }
    }

    fn interpret(&mut self, incoming: Incoming) -> Result<Option<Event>, Error> {
        Ok(match incoming {
            Incoming::Reply(Reply::Result(result)) if self.era() == Era::Modern && needs_input(&result) => {
                self.begin_round(&result)?
            }
            Incoming::Reply(reply) => Some(self.conclude(reply)),
            Incoming::Progress(progress) => {
                self.last_progress = Instant::now();
                Some(Event::Progress(progress))
            }
            Incoming::Notification(notification) => Some(Event::Notification(notification)),
            Incoming::Question(request) => {
                self.rounds += 1;
                let key = format!("q{}", self.rounds);
                self.open.push((key.clone(), Some(request.id)));
                Some(Event::Questions(vec![Question { key, method: request.method, params: request.params }]))
            }
            Incoming::Withdrawn(id) => {
                self.last_progress = Instant::now();
                let index = self.open.iter().position(|(_, open)| open.as_ref() == Some(&id));
                index.map(|index| Event::Withdrawn(self.open.swap_remove(index).0))
            }
            Incoming::Failed(error) if !self.relinked && deserves_another_link(&error) => {
                self.relinked = true;
                self.relink(Duration::ZERO);
                None
            }
            Incoming::Failed(Error { code: ErrorCode::Http, reply: Some(reply), .. }) => Some(self.conclude(*reply)),
            Incoming::Failed(error) => return Err(error),
        })
    }

    fn conclude(&self, reply: Reply) -> Event {
        if let (Some(code::HEADER_MISMATCH), Step::Calling(call)) = (reply.error_code(), &self.step) {
            // The tool's schema has probably changed.
            call.link.stale.notify_one();
        }
        Event::Reply(reply)
    }

    fn begin_round(&mut self, result: &Object) -> Result<Option<Event>, Error> {
        self.rounds += 1;
        if self.rounds > MAX_ROUNDS {
            let message = format!("the server still asked for input after {MAX_ROUNDS} rounds");
            return Err(Error::new(ErrorCode::TooManyRounds, message));
        }
        let invalid = || Error::new(ErrorCode::Protocol, "the server sent a malformed `input_required` result");
        let requests = result.object("inputRequests").unwrap_or_default();
        if requests.members().nth(MAX_QUESTIONS_IN_ROUND).is_some() {
            let message = format!("the server asked more than {MAX_QUESTIONS_IN_ROUND} questions at once");
            return Err(Error::new(ErrorCode::Protocol, message));
        }
        let questions = requests.members().map(|(key, request)| {
            let request = Object::from_raw(requests.raw().share(request))?;
            let params = request.object("params").unwrap_or_default();
            Some(Question { key: key.into_owned(), method: request.string("method")?.into_owned(), params })
        });
        let questions: Vec<_> = questions.collect::<Option<_>>().ok_or_else(invalid)?;
        let state = result.get("requestState").filter(|state| !state.is_null()).map(|state| state.text().to_owned());
        if questions.is_empty() && state.is_none() {
            return Err(invalid());
        }
        self.open = questions.iter().map(|question| (question.key.clone(), None)).collect();
        self.open.sort_by(|a, b| a.0.cmp(&b.0));
        self.open.dedup();
        self.step = Step::Asking { state, answers: Vec::new() };
        Ok((!questions.is_empty()).then_some(Event::Questions(questions)))
    }

    fn relink(&mut self, pause: Duration) {
        let lease = self.lease.clone();
        self.step = Step::Linking(Box::pin(async move {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            lease.link().await
        }));
    }
}

fn needs_input(result: &Object) -> bool {
    result.string("resultType").is_some_and(|kind| kind == "input_required")
}

/// The link was gone before the server saw the request.
fn deserves_another_link(error: &Error) -> bool {
    !error.may_have_run && matches!(error.code, ErrorCode::SessionExpired | ErrorCode::Disconnected)
}

/// The same request under a new id, with this round's answers and state in place of the last one's.
fn repeated(request: &Encoded, id: u64, state: Option<&str>, answers: &[(String, Object)]) -> Encoded {
    let Ok(Message::Request(sent)) = Message::parse(request.body.clone(), Rules::ANY) else {
        unreachable!("Mews encoded this request itself")
    };
    let answers: Vec<Patch<'_>> = answers.iter().map(|(key, result)| (key.as_str(), Some(result.as_str()))).collect();
    let answers = (!answers.is_empty()).then(|| Object::of(&answers));
    let params = sent.params.with_meta(&[(meta::PROGRESS_TOKEN, Some(&id.to_string()))]);
    let patch = [("inputResponses", answers.as_ref().map(Object::as_str)), ("requestState", state)];
    Encoded { id, body: encode_request(id, &sent.method, &params, &patch).into(), headers: request.headers.clone() }
}
