//! `mews grants`.

use anyhow::Result;
use clap::{Args, Subcommand};
use mews_contract::GrantInfo;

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

fn extent(grant: &GrantInfo) -> String {
    match &grant.within {
        Some(within) if within == "no session" => "calls with no session".into(),
        Some(within) => one_line(within),
        None if grant.kind == "once" => "one call".into(),
        None => grant.permission.clone(),
    }
}

impl Grants {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        if let Some(Action::Withdraw { id }) = &self.action {
            let answer = client.delete(&format!("grants/{}", segment(id))).await?;
            return out.show(&answer, || {
                let grant: GrantInfo = answer.part("grant")?;
                Ok(format!("Withdrew the grant of {} to {} ({}).", one_line(&grant.tool), grant.agent, extent(&grant)))
            });
        }
        let answer = client.query("grants", &[("agent", self.agent)]).await?;
        out.show(&answer, || {
            let grants: Vec<GrantInfo> = answer.part("grants")?;
            if grants.is_empty() {
                return Ok("There are no grants.".into());
            }
            let rows = grants.into_iter().rev().map(|grant| {
                let (extent, until) =
                    (extent(&grant), grant.expires_at.map_or_else(|| "you withdraw it".into(), local_time));
                [grant.id, grant.agent, grant.tool, extent, until]
            });
            Ok(table(["ID", "AGENT", "TOOL", "GRANT", "UNTIL"], rows) + "\n\n`mews grants withdraw ID` takes one back.")
        })
    }
}
