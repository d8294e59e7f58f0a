//! The `policy` world.

use crate::bindings::base::mews::plugin::facts as wit;
pub use crate::bindings::policy::exports::mews::plugin::call_policy::Verdict;
use crate::bindings::policy::exports::mews::plugin::{
    call_filter, call_policy, request_policy, server_policy, tool_policy,
};
use crate::plugin::{Exported, configured};
use crate::{Call, Plugin, Reason, Request, Server, Tool};

/// One of a policy's methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    JudgeCall,
    JudgesCalls,
    JudgeRequest,
    AdmitServer,
    ScreenTool,
}

impl Hook {
    #[doc(hidden)]
    pub fn interface(&self) -> &'static str {
        match self {
            Self::JudgeCall => "call-policy",
            Self::JudgesCalls => "call-filter",
            Self::JudgeRequest => "request-policy",
            Self::AdmitServer => "server-policy",
            Self::ScreenTool => "tool-policy",
        }
    }
}

/// Decides which servers may start, which tools are shown and which calls run. A panic refuses.
pub trait Policy: Plugin {
    /// The methods that the host calls. Leave out those that the policy does not implement, to save their calls.
    const HOOKS: &[Hook] = &[Hook::JudgeCall, Hook::AdmitServer, Hook::ScreenTool];

    /// May this call run? The strictest verdict of all policies wins.
    fn judge_call(&self, _call: &Call) -> Verdict {
        Verdict::Allow
    }

    /// Should [`judge_call`](Self::judge_call) see this tool's calls at all? The host remembers the answer, and
    /// allows the other calls without asking. Add [`Hook::JudgesCalls`] to `HOOKS` to use it.
    fn judges_calls(&self, _tool: &Tool, _server: &Server, _attended: bool) -> bool {
        true
    }

    /// May this request for a resource, a prompt or a task be sent? Add [`Hook::JudgeRequest`] to `HOOKS` to use it.
    /// Without that, [`judge_call`](Self::judge_call) sees the reading of a `file:` URI, and no other request.
    fn judge_request(&self, _request: &Request) -> Verdict {
        Verdict::Allow
    }

    /// May this server be saved and started?
    fn admit_server(&self, _server: &Server) -> Result<(), Reason> {
        Ok(())
    }

    /// May this tool be shown? A refused one is hidden until the operator accepts it.
    fn screen_tool(&self, _tool: &Tool, _server: &Server) -> Result<(), Reason> {
        Ok(())
    }
}

impl<P: Policy> call_policy::Guest for Exported<P> {
    fn judge_call(call: &wit::Call) -> Verdict {
        configured::<P>().judge_call(&Call::from_host(call))
    }
}

impl<P: Policy> call_filter::Guest for Exported<P> {
    fn judges_calls(tool: &wit::Tool, server: &wit::Server, attended: bool) -> bool {
        configured::<P>().judges_calls(&Tool::from_host(tool), &Server::from_host(server), attended)
    }
}

impl<P: Policy> request_policy::Guest for Exported<P> {
    fn judge_request(request: &wit::Request) -> Verdict {
        configured::<P>().judge_request(&Request::from_host(request))
    }
}

impl<P: Policy> server_policy::Guest for Exported<P> {
    fn admit_server(server: &wit::Server) -> Result<(), Reason> {
        configured::<P>().admit_server(&Server::from_host(server))
    }
}

impl<P: Policy> tool_policy::Guest for Exported<P> {
    fn screen_tool(tool: &wit::Tool, server: &wit::Server) -> Result<(), Reason> {
        configured::<P>().screen_tool(&Tool::from_host(tool), &Server::from_host(server))
    }
}

/// Makes a [`Policy`] the component that this crate builds.
#[macro_export]
macro_rules! export_policy {
    ($plugin:ty) => {
        $crate::export_world!($plugin, policy, export_policy_hooks, {
            (<$plugin as $crate::Policy>::HOOKS.iter().map($crate::Hook::interface).collect(), Vec::new())
        });
    };
}
