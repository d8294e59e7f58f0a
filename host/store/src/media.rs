//! Media jobs, and the daily caps that count them.

use crate::Result;
use crate::db::sql;
use crate::record::{Record, record, words};
use crate::retention::DAY_MS;
use crate::tables::MediaStore;

const USED: &str =
    "SELECT CAST(COALESCE(SUM(counted), 0) AS BIGINT) FROM media_jobs WHERE provider = $1 AND created_at >= $2";

words! {
    pub enum JobStatus {
        Queued = "queued",
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

record! {
    pub struct MediaJob in "media_jobs" {
        pub id: String,
        /// `None` once the agent is deleted, so that a later one of its name inherits nothing.
        pub agent: Option<String>,
        pub project: Option<String>,
        pub provider: String,
        pub kind: String,
        pub model: Option<String>,
        pub prompt: Option<String>,
        /// What finds the job at its provider. `None` until the provider has accepted it.
        pub handle: Option<String>,
        pub status: JobStatus,
        /// A JSON array.
        pub urls: String,
        pub error: Option<String>,
        /// What it takes of the daily cap.
        pub counted: i64,
        pub created_at: i64,
        pub updated_at: i64,
        /// When to ask after it next. `None` once it has ended.
        pub check_at: Option<i64>,
    }
}

#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    pub id: Option<String>,
    pub agent: Option<String>,
    /// The empty text selects the jobs of no project.
    pub project: Option<String>,
    pub provider: Option<String>,
    pub status: Option<JobStatus>,
    /// Continues after the job with this id.
    pub before: Option<String>,
}

fn midnight(now: i64) -> i64 {
    now - now.rem_euclid(DAY_MS)
}

impl MediaStore {
    /// How much of its cap a provider has used on this day, in UTC.
    pub async fn media_used(&self, provider: &str, now: i64) -> Result<i64> {
        Ok(self.db.first(sql!(USED, provider, midnight(now))).await?.unwrap_or_default())
    }

    /// Adds the job, unless that would take its provider past `cap`. Then it says how much is used.
    pub async fn add_media_job(&self, job: &MediaJob, cap: Option<i64>) -> Result<Result<(), i64>> {
        let mut tx = self.db.begin().await?;
        if let Some(cap) = cap {
            tx.lock(&format!("media cap of {}", job.provider)).await?;
            let since = midnight(job.created_at);
            let used = tx.first::<i64>(sql!(USED, job.provider, since)).await?.unwrap_or_default();
            if used + job.counted > cap {
                return Ok(Err(used));
            }
        }
        tx.run(job.insert()).await?;
        tx.commit().await.map(Ok)
    }

    /// Saves what has been learned of a job, unless it has ended meanwhile.
    pub async fn update_media_job(&self, job: &MediaJob) -> Result<bool> {
        let MediaJob { id, model, handle, status, urls, error, counted, updated_at, check_at, .. } = job;
        let update = "UPDATE media_jobs SET model = $2, handle = $3, status = $4, urls = $5, error = $6, counted = $7,
            updated_at = $8, check_at = $9 WHERE id = $1 AND check_at IS NOT NULL";
        self.db
            .write(sql!(update, *id, *model, *handle, *status, *urls, *error, *counted, *updated_at, *check_at))
            .await
    }

    /// Takes the jobs that are due, longest overdue first, and puts each off until `next` says. Of racing replicas,
    /// one gets each job.
    pub async fn claim_media_jobs(
        &self,
        now: i64,
        limit: u32,
        next: impl Fn(&MediaJob) -> i64,
    ) -> Result<Vec<MediaJob>> {
        let due = MediaJob::select("WHERE check_at <= $1 ORDER BY check_at LIMIT $2");
        let due: Vec<MediaJob> = self.db.all(sql!(due, now, limit)).await?;
        if due.is_empty() {
            return Ok(due);
        }
        let (mut tx, mut claimed) = (self.db.begin_behind().await?, Vec::new());
        tx.lock("media checks").await?;
        for job in due {
            let put_off = MediaJob::update("SET check_at = $3 WHERE id = $1 AND check_at = $2");
            let until = next(&job);
            claimed.extend(tx.first::<MediaJob>(sql!(put_off, job.id, job.check_at, until)).await?);
        }
        tx.commit().await?;
        Ok(claimed)
    }

    /// Newest first.
    pub async fn media_jobs(&self, filter: &JobFilter, limit: u32) -> Result<Vec<MediaJob>> {
        let query = sql!(MediaJob::select("WHERE TRUE"), limit)
            .with("AND id =", &filter.id)
            .with("AND agent =", &filter.agent)
            .with("AND COALESCE(project, '') =", &filter.project)
            .with("AND provider =", &filter.provider)
            .with("AND status =", &filter.status)
            .with_subquery("AND (created_at, id) < (SELECT created_at, id FROM media_jobs WHERE id =", &filter.before);
        self.db.all(query.then("ORDER BY created_at DESC, id DESC LIMIT $1")).await
    }
}
