//! The media tools. A caller's jobs are those of its agent, in its turn's project.

use std::time::Duration;

use futures_util::future::join_all;
use mews_callers::Caller;
use mews_contract::{Error, ErrorKind, JobInfo};
use mews_decision::{Attempt, Stop, StopReason};
use mews_plugins::media::Request as Generation;
use mews_store::JobFilter;
use mews_tools::media::{Catalog, Generate, Request, Wait, result};
use mews_wire::Object;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::built_in::BuiltIns;
use crate::media::task::Failure;
use crate::media::{MediaProvider, check_kind, is_web_url};

/// Another replica may be the one that learns of a job's end.
const WAIT_POLL: Duration = Duration::from_millis(250);
const MAX_MODELS: usize = 100;

fn own_jobs(caller: &Caller) -> JobFilter {
    let project = caller.project.as_deref().unwrap_or_default();
    JobFilter { agent: Some(caller.key().to_string()), project: Some(project.into()), ..JobFilter::default() }
}

fn listed(jobs: Vec<mews_store::MediaJob>) -> Value {
    json!({"jobs": Vec::from_iter(jobs.into_iter().map(JobInfo::from))})
}

impl BuiltIns {
    pub async fn run_media_tool(&self, tool: &str, call: &Attempt<'_, '_>) -> Result<Object, Stop> {
        let caller = &call.client.identity.caller;
        let answer = match Request::parse(tool, call.arguments.json()) {
            Err(why) => return Ok(result(Err(why))),
            Ok(Request::Generate(generate)) => self.start_jobs(caller, generate).await,
            Ok(Request::Wait(wait)) => self.wait_for_job(caller, &wait).await,
            Ok(Request::Catalog(filter)) => self.list_models(caller, filter).await,
            Ok(Request::Balance) => match self.media.balances_for(caller.key(), "en").await {
                Ok(balances) => Ok(json!({"providers": balances})),
                Err(error) => Err(error.into()),
            },
            Ok(Request::History(history)) => {
                Ok(listed(self.store.media.media_jobs(&own_jobs(caller), history.limit()).await?))
            }
        };
        match answer {
            Err(Failure { error, .. }) if error.code() == "media_cap_reached" => {
                Err(Stop::Denied(StopReason::own(error.code(), error.to_string())))
            }
            // This keeps a resumed run from paying twice without asking.
            Err(Failure { error, may_have_run: true }) => {
                let message = format!("The media provider failed: {}", error.to_string().trim_end_matches('.'));
                Err(Stop::ServerFailed { message, may_have_run: true })
            }
            answer => Ok(result(answer.map_err(|failure| failure.error.to_string()))),
        }
    }

    async fn start_jobs(&self, caller: &Caller, generate: Generate) -> Result<Value, Failure> {
        let Generate { kind, prompt, provider, model, image_url, options } = generate;
        check_kind(&kind)?;
        if image_url.as_deref().is_some_and(|url| !is_web_url(url)) {
            return Err(Error::invalid("`imageUrl` must be an http or https URL that the provider can fetch").into());
        }
        let (named, all);
        let provider = match provider {
            Some(id) => {
                named = self.media.media_provider(&id).await?;
                &named
            }
            None => {
                all = self.media.media_providers().await?;
                let unserved = || Error::new(ErrorKind::Invalid, "media_kind_unserved").with("kind", &kind);
                self.media.default_provider(&all, &kind).await?.ok_or_else(unserved)?
            }
        };
        provider.check_offers(&kind)?;
        let request =
            Generation { kind, prompt, model, image_url, options: json!(options.unwrap_or_default()).to_string() };
        Ok(listed(self.media.generate_media(provider, caller, request).await?))
    }

    async fn wait_for_job(&self, caller: &Caller, wait: &Wait) -> Result<Value, Failure> {
        let filter = JobFilter { id: Some(wait.job_id.trim().to_owned()), ..own_jobs(caller) };
        let deadline = Instant::now() + wait.timeout();
        loop {
            // Someone else's job and a missing one look the same.
            let job = self.store.media.media_jobs(&filter, 1).await?.pop();
            let job = job.ok_or_else(|| Error::invalid("you have no job with this id; media_history lists yours"))?;
            if job.check_at.is_none() || Instant::now() >= deadline || self.tasks.closing.is_cancelled() {
                return Ok(json!({"job": JobInfo::from(job)}));
            }
            sleep_until(deadline.min(Instant::now() + WAIT_POLL)).await;
        }
    }

    async fn list_models(&self, caller: &Caller, Catalog { kind, provider }: Catalog) -> Result<Value, Failure> {
        kind.as_deref().map(check_kind).transpose()?;
        if let Some(id) = &provider {
            self.media.media_provider(id).await?;
        }
        let all = self.media.media_providers().await?;
        let is_wanted = |one: &&MediaProvider| {
            one.is_enabled()
                && provider.as_ref().is_none_or(|id| id == one.id())
                && kind.as_ref().is_none_or(|kind| one.offers(kind))
        };
        let mut described = Vec::new();
        for one in all.iter().filter(is_wanted) {
            described.push(self.describe_provider(caller.key(), one, &all, kind.as_deref()));
        }
        Ok(json!({"providers": join_all(described).await.into_iter().collect::<Result<Vec<_>, _>>()?}))
    }

    /// A provider that fails is still listed, with the cause.
    async fn describe_provider(
        &self,
        agent: &str,
        provider: &MediaProvider,
        all: &[MediaProvider],
        only: Option<&str>,
    ) -> Result<Value, Error> {
        let (kinds, mut default_for, mut asked) = (&provider.mapping.provider.kinds, Vec::new(), Vec::new());
        for kind in kinds {
            let default = self.media.default_provider(all, kind).await?;
            default_for.extend(default.is_some_and(|default| default.id() == provider.id()).then_some(kind));
            if only.is_none_or(|only| only == kind) {
                asked.push(async move { (kind, provider.models(agent, kind).await) });
            }
        }
        let (mut models, mut error) = (Vec::new(), provider.mismatch());
        for (kind, found) in join_all(asked).await {
            match found {
                Ok(found) => models.extend(
                    found
                        .into_iter()
                        .take(MAX_MODELS)
                        .map(|model| json!({"id": model.id, "name": model.name, "kind": kind})),
                ),
                Err(failure) => error = error.or(Some(failure.error)),
            }
        }
        let error = error.map(|error| error.to_string());
        Ok(json!({"id": provider.id(), "kinds": kinds, "defaultFor": default_for, "models": models, "error": error}))
    }
}
