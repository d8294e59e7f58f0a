//! `mews grants`.

use anyhow::Result;
use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde::Deserialize;

use crate::client::{Client, segment};
use crate::output::{Output, local_time, one_line, table};

#[derive(Args)]
pub struct Grants {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this agent's
    #[arg(long, global = true, value_name = "NAME")]
    agent: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// List the grants, as with no subcommand
    List,
    /// Take a grant back, so that the agent's configuration decides again
    Withdraw { id: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grant {
    id: String,
    kind: String,
    permission: String,
    agent: String,
    tool: String,
    within: Option<String>,
    expires_at: Option<Timestamp>,
}

impl Grant {
    fn extent(&self) -> String {
        match &self.within {
            Some(within) if within == "no session" => "calls with no session".into(),
            Some(within) => one_line(within),
            None if self.kind == "once" => "one call".into(),
            None => self.permission.clone(),
        }
    }
}

impl Grants {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        if let Some(Action::Withdraw { id }) = &self.action {
            let answer = client.delete(&format!("grants/{}", segment(id))).await?;
            return out.show(&answer, || {
                let grant: Grant = answer.part("grant")?;
                Ok(format!("Withdrew the grant of {} to {} ({}).", one_line(&grant.tool), grant.agent, grant.extent()))
            });
        }
        let answer = client.query("grants", &[("agent", self.agent)]).await?;
        out.show(&answer, || {
            let grants: Vec<Grant> = answer.part("grants")?;
            if grants.is_empty() {
                return Ok("There are no grants.".into());
            }
            let rows = grants.into_iter().rev().map(|grant| {
                let (extent, until) =
                    (grant.extent(), grant.expires_at.map_or_else(|| "you withdraw it".into(), local_time));
                [grant.id, grant.agent, grant.tool, extent, until]
            });
            Ok(table(["ID", "AGENT", "TOOL", "GRANT", "UNTIL"], rows) + "\n\n`mews grants withdraw ID` takes one back.")
        })
    }
}
