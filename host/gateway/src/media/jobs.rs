//! Starting jobs within the daily cap, and following them to their end.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use mews_callers::Caller;
use mews_contract::{Error, ErrorKind, Result};
use mews_plugins::media::{Job, Request, Status, Step, Task};
use mews_runtime::millis;
use mews_store::{JobStatus, MediaJob, new_id};
use serde_json::json;
use tokio::time::{MissedTickBehavior, interval};

use crate::media::task::{CALL_TIMEOUT, Conversation, Failure};
use crate::media::{Media, MediaProvider, is_web_url};

/// A job is asked after at a tenth of its age, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 3600);
const CHECKS_AT_ONCE: usize = 32;
const MAX_JOBS_OF_A_REQUEST: usize = 64;
const MAX_URLS: usize = 64;
const KEPT_CHARS: usize = 2000;

/// Someone else's text, as the database takes it.
fn kept(text: &str) -> String {
    text.chars().filter(|&letter| letter != '\0').take(KEPT_CHARS).collect()
}

fn next_check(job: &MediaJob, now: i64) -> i64 {
    now + ((now - job.created_at) / 10).clamp(millis(SHORTEST_PAUSE), millis(LONGEST_PAUSE))
}

fn as_reported(job: MediaJob, mut report: Job, now: i64) -> MediaJob {
    let status = match report.status {
        Status::Queued => JobStatus::Queued,
        Status::Running => JobStatus::Running,
        Status::Completed => JobStatus::Completed,
        Status::Failed => JobStatus::Failed,
        Status::Cancelled => JobStatus::Cancelled,
    };
    // They become links on a page.
    report.urls.retain(|url| is_web_url(url));
    report.urls.truncate(MAX_URLS);
    MediaJob {
        check_at: matches!(status, JobStatus::Queued | JobStatus::Running).then(|| next_check(&job, now)),
        handle: Some(report.handle.replace('\0', "")),
        status,
        model: report.model.as_deref().map(kept).or(job.model),
        urls: json!(report.urls).to_string(),
        error: report.error.as_deref().map(kept),
        ..job
    }
}

fn failed(job: MediaJob, why: &str) -> MediaJob {
    MediaJob { status: JobStatus::Failed, error: Some(kept(why)), check_at: None, ..job }
}

impl Media {
    /// The job takes its share of the cap before the provider hears of it, so that no parallel call can.
    pub async fn generate_media(
        &self,
        provider: &MediaProvider,
        caller: &Caller,
        request: Request,
    ) -> Result<Vec<MediaJob>, Failure> {
        let snapshot = self.snapshot.load_full();
        let shown = |text: &Option<String>| text.as_ref().map(|text| kept(&snapshot.secrets.remove_from_text(text)));
        let (kind, model, prompt) = (request.kind.clone(), shown(&request.model), shown(&request.prompt));
        let mut conversation = Conversation::new(provider, caller.key(), Task::Generate(request));
        let Step::Call(paid) = conversation.advance().await? else {
            return Err(conversation.broken("it made no call that counts against the cap"));
        };
        let now = self.clock.now();
        let job = MediaJob {
            id: new_id("job"),
            agent: Some(caller.key().to_string()),
            project: caller.project.as_deref().map(String::from),
            provider: provider.id().to_owned(),
            kind,
            model,
            prompt,
            handle: None,
            status: JobStatus::Queued,
            urls: "[]".into(),
            error: None,
            counted: paid.outputs.into(),
            created_at: now,
            updated_at: now,
            // By then it has a handle, unless this process or this call has ended.
            check_at: Some(now + millis(CALL_TIMEOUT + LONGEST_PAUSE)),
        };
        let cap = self.daily_cap(provider.id()).await?;
        if let Err(used) = self.store.media.add_media_job(&job, cap).await? {
            let refusal = Error::new(ErrorKind::Conflict, "media_cap_reached").with("name", provider.id());
            return Err(refusal
                .with("cap", cap.unwrap_or_default())
                .with("used", used)
                .with("asked", paid.outputs)
                .into());
        }

        let ran = |error| Failure { error, may_have_run: true };
        let submitted = async {
            conversation.call(&paid).await?;
            conversation.jobs().await.map_err(|failure| ran(failure.error))
        };
        match submitted.await {
            Ok(reports) => self.keep_submitted(job, reports).await.map_err(ran),
            Err(failure) => {
                let counted = if failure.may_have_run { job.counted } else { 0 };
                // The provider's failure is what the caller needs to hear, and the database's is logged.
                let _ = self.save_job(MediaJob { counted, ..failed(job, &failure.error.to_string()) }).await;
                Err(failure)
            }
        }
    }

    /// The first job keeps the count of them all.
    async fn keep_submitted(&self, first: MediaJob, reports: Vec<Job>) -> Result<Vec<MediaJob>> {
        let (now, mut jobs) = (self.clock.now(), Vec::new());
        for report in reports.into_iter().take(MAX_JOBS_OF_A_REQUEST) {
            let mut job = as_reported(first.clone(), report, now);
            if jobs.is_empty() {
                job = self.save_job(job).await?;
            } else {
                (job.id, job.counted) = (new_id("job"), 0);
                let _uncapped = self.store.media.add_media_job(&job, None).await?;
            }
            jobs.push(job);
        }
        Ok(jobs)
    }

    async fn save_job(&self, job: MediaJob) -> Result<MediaJob> {
        let job = MediaJob { updated_at: self.clock.now(), ..job };
        if self.store.media.update_media_job(&job).await? {
            self.events.send("media", json!({"id": job.id, "provider": job.provider, "status": job.status}));
        }
        Ok(job)
    }

    /// Asks the providers after the jobs that are due. With no provider set up, it only waits for one.
    pub async fn follow_media_jobs(self: Arc<Self>) {
        let (mut snapshots, mut mismatches) = (self.snapshot.changes(), Vec::new());
        snapshots.mark_changed();
        let (mut checks, mut under_way) = (FuturesUnordered::new(), HashSet::new());
        let mut ticks = interval(SHORTEST_PAUSE / 2);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let has_media = self.snapshot.load().has_media();
            tokio::select! {
                _ = snapshots.changed() => self.report_mismatches(&mut mismatches).await,
                Some(Ok(id)) = checks.next() => {
                    under_way.remove::<String>(&id);
                }
                _ = ticks.tick(), if has_media && under_way.len() < CHECKS_AT_ONCE => {
                    let (now, room) = (self.clock.now(), (CHECKS_AT_ONCE - under_way.len()) as u32);
                    // A database that is away is reported by the calls that need it.
                    let due = self.store.media.claim_media_jobs(now, room, |job| next_check(job, now)).await;
                    for job in due.unwrap_or_default().into_iter().filter(|job| under_way.insert(job.id.clone())) {
                        let (media, id) = (self.clone(), job.id.clone());
                        // A task of its own: while this loop waits for the database, a check may be what holds it.
                        checks.push(self.tasks.tracker.spawn(async move {
                            media.tasks.closing.run_until_cancelled(media.check_job(job)).await;
                            id
                        }));
                    }
                }
            }
        }
    }

    /// A check that fails leaves the job open, with the cause: the provider may be back soon.
    async fn check_job(&self, job: MediaJob) -> Result<()> {
        let Some(handle) = job.handle.clone() else {
            let why = "The call ended before the provider had answered. The provider may have started the job.";
            return self.save_job(failed(job, why)).await.map(drop);
        };
        let asked = async {
            let provider = self.media_provider(&job.provider).await?;
            Conversation::new(&provider, job.agent.as_deref().unwrap_or_default(), Task::Check(handle)).jobs().await
        };
        let (reports, now) = (asked.await, self.clock.now());
        let mut checked = match reports {
            Ok(mut reports) => as_reported(job.clone(), reports.swap_remove(0), now),
            Err(failure) => MediaJob { error: Some(kept(&failure.error.to_string())), ..job.clone() },
        };
        if checked.check_at.is_some() && now - job.created_at > millis(GIVE_UP_AFTER) {
            let why = format!("The job had not ended after a day. {}", checked.error.as_deref().unwrap_or_default());
            checked = failed(checked, why.trim_end());
        }
        if (MediaJob { check_at: job.check_at, ..checked.clone() }) != job {
            self.save_job(checked).await?;
        }
        Ok(())
    }
}
