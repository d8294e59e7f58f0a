//! A client's window, which has processes of its own with `isolation: session` for as long as it is open.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mews_callers::Client;
use mews_wire::Reply;

use crate::mcp::Mcp;
use crate::mcp::answering::{Answering, Work};

/// `mews stdio` opens a broken stream again after a second.
const RECONNECT_GRACE: Duration = Duration::from_secs(5);

/// Lives as long as a stream of `mews stdio`, which holds one until it exits or is killed.
pub struct ProxyStream {
    mcp: Arc<Mcp>,
    agent: Arc<str>,
    window: String,
}

impl ProxyStream {
    /// `None` for another client, which may do without its stream, and for a turn, which outlives any one proxy.
    pub fn of(mcp: &Arc<Mcp>, client: &Client) -> Option<Self> {
        let window = client.window().filter(|_| client.proxy_id().is_some() && !client.identity.is_turn())?;
        Some(Self { mcp: mcp.clone(), agent: client.identity.caller.key().clone(), window: window.into() })
    }
}

impl Drop for ProxyStream {
    fn drop(&mut self) {
        let (mcp, agent, window) = (self.mcp.clone(), self.agent.clone(), std::mem::take(&mut self.window));
        self.mcp.tasks.until_closing(async move {
            tokio::time::sleep(RECONNECT_GRACE).await;
            if !mcp.listeners.has_window(&agent, &window) {
                mcp.snapshot.load().upstreams().for_each(|upstream| upstream.end_session_of(&agent, &window));
            }
        });
    }
}

impl Mcp {
    /// A stream that says nothing, by which `mews stdio` shows that a client with no session is still there.
    pub fn hold_window(self: &Arc<Self>, client: Client) -> Answering {
        let (mcp, client) = (self.clone(), Arc::new(client));
        let (proxy, listener) = (ProxyStream::of(self, &client), client.clone());
        let future = async move {
            let (_proxy, _listening) = (proxy, mcp.listeners.add(&listener, Arc::default()));
            mcp.tasks.closing.run_until_cancelled(mcp.snapshot.until_lapsed(&listener.identity)).await;
            Reply::EMPTY
        };
        Answering::new(self.clone(), client, Work { link: Arc::default(), future: future.boxed() }, None)
    }
}
