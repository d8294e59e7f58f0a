//! Reading calls back.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::{Stream, stream};

use super::{CallFacts, StoredCall};
use crate::db::{Sql, sql};
use crate::record::{Record, record};
use crate::tables::AuditStore;
use crate::{Error, Result};

const SCAN_PAGE: u32 = 2000;
/// The most ids that one statement lists.
const LISTED_IDS: usize = 64;

/// Every field that is set must match.
#[derive(Clone, Debug, Default)]
pub struct CallFilter {
    pub agent: Option<String>,
    pub conversation: Option<String>,
    pub project: Option<String>,
    pub turn: Option<String>,
    pub run: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub method: Option<String>,
    pub outcome: Option<String>,
    pub policy: Option<String>,
    /// At or after this time.
    pub since: Option<i64>,
    /// Before this time.
    pub until: Option<i64>,
    /// Ids below this one: the cursor of [`AuditStore::calls`].
    pub before: Option<i64>,
    /// Ids above this one.
    pub after: Option<i64>,
}

impl CallFilter {
    fn fact_tests(&self) -> [(&'static str, &Option<String>); 10] {
        [
            ("AND agent =", &self.agent),
            ("AND conversation =", &self.conversation),
            ("AND project =", &self.project),
            ("AND turn =", &self.turn),
            ("AND run =", &self.run),
            ("AND server =", &self.server),
            ("AND tool =", &self.tool),
            ("AND method =", &self.method),
            ("AND outcome =", &self.outcome),
            ("AND policy =", &self.policy),
        ]
    }

    /// Appends the conditions on `call_facts`.
    pub(super) fn test_facts<'a>(&'a self, query: Sql<'a>) -> Sql<'a> {
        self.fact_tests().into_iter().fold(query, |query, (test, value)| query.with(test, value))
    }

    /// Appends a query for the ids of the matching facts, or gives `None` if all match.
    fn select_facts<'a>(&'a self, query: Sql<'a>) -> Option<Sql<'a>> {
        let narrows = self.fact_tests().iter().any(|(_, value)| value.is_some());
        narrows.then(|| self.test_facts(query.then("SELECT id FROM call_facts WHERE TRUE")))
    }

    /// The calls up to the id `newest`, whatever their facts. The limit is `$1`.
    pub(super) fn select_calls<'a>(&'a self, limit: &'a u32, newest: &'a i64) -> Sql<'a> {
        sql!(RawCall::select("WHERE id <= $2"), *limit, *newest)
            .with("AND id <", &self.before)
            .with("AND id >", &self.after)
            .with("AND at >=", &self.since)
            .with("AND at <", &self.until)
    }
}

record! {
    pub struct RawCall in "calls" {
        pub id: i64,
        pub at: i64,
        pub duration_us: i64,
        pub arguments: Vec<u8>,
        pub facts: i64,
    }
}

impl AuditStore {
    /// Newest first.
    pub async fn calls(&self, filter: &CallFilter, limit: u32) -> Result<Vec<StoredCall>> {
        self.calls_page(filter, "ORDER BY id DESC LIMIT $1", limit).await
    }

    /// Every matching call that is stored by the first poll, oldest first, a page at a time.
    /// No connection is held between pages, so a slow reader holds up nothing.
    pub fn scan_calls(&self, filter: CallFilter) -> impl Stream<Item = Result<Vec<StoredCall>>> + Send + use<> {
        stream::try_unfold((self.clone(), filter), |(store, mut filter)| async move {
            if filter.before.is_none() {
                filter.before = Some(store.last_call_id().await? + 1);
            }
            let page = store.calls_page(&filter, "ORDER BY id LIMIT $1", SCAN_PAGE).await?;
            filter.after = page.last().map(|call| call.id);
            Ok(filter.after.is_some().then_some((page, (store, filter))))
        })
    }

    /// 0 if there is none.
    pub async fn last_call_id(&self) -> Result<i64> {
        Ok(self.db.first(sql!("SELECT id FROM calls ORDER BY id DESC LIMIT 1")).await?.unwrap_or(0))
    }

    async fn calls_page(&self, filter: &CallFilter, order: &str, limit: u32) -> Result<Vec<StoredCall>> {
        // Read before the facts, so that no call is passed over whose facts arrive in between.
        let newest = self.last_call_id().await?;
        let mut select = filter.select_calls(&limit, &newest);
        // A narrow filter may have to pass every call, which is far quicker against a list than against a table.
        let ids: Vec<Option<i64>>;
        if let Some(matching) = filter.select_facts(sql!("")) {
            ids = self.db.all(matching.then(&format!("LIMIT {}", LISTED_IDS + 1))).await?;
            select = match ids.len() {
                0 => return Ok(Vec::new()),
                1..=LISTED_IDS => select.then("AND facts IN").list(&ids),
                _ => filter.select_facts(select.then("AND facts IN (")).expect("it has just narrowed").then(")"),
            };
        }
        self.read_calls(select.then(order)).await
    }

    pub(super) async fn read_calls(&self, select: Sql<'_>) -> Result<Vec<StoredCall>> {
        let calls: Vec<RawCall> = self.db.all(select).await?;
        let facts = self.facts_of(&calls).await?;
        // Facts are missing only if retention removed the call between the two statements.
        let stored = calls.into_iter().filter_map(|RawCall { id, at, duration_us, arguments, facts: key }| {
            Some(StoredCall { id, at, duration_us, arguments: arguments.into(), facts: facts.get(&key)?.clone() })
        });
        Ok(stored.collect())
    }

    async fn facts_of(&self, calls: &[RawCall]) -> Result<HashMap<i64, Arc<CallFacts>>> {
        let mut ids: Vec<i64> = calls.iter().map(|call| call.facts).collect();
        ids.sort_unstable();
        ids.dedup();
        let mut facts = HashMap::default();
        for chunk in ids.chunks(LISTED_IDS) {
            let select = sql!("SELECT id, facts FROM call_facts WHERE id IN").list(chunk);
            for (id, json) in self.db.all::<(i64, String)>(select).await? {
                facts.insert(id, serde_json::from_str(&json).map_err(|_| Error::Damaged("audit row"))?);
            }
        }
        Ok(facts)
    }
}
