//! `mews serve`.

mod log;
mod self_test;

use std::io::{ErrorKind, Write};
use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, anyhow};
use futures_util::FutureExt;
use mews_admin::{Admin, Options};
use mews_endpoints::Api;
use mews_replicas::Address;
use mews_runtime::Clock;
use mews_upstream::Reaper;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::{DEFAULT_LISTEN, Embedded, Place, address, variable};

pub fn run(place: &Place, embedded: &'static [Embedded]) -> Result<()> {
    let format = log::start()?;
    // Each client and each server takes a few, and the usual soft limit is low. The hard one may be no higher.
    let _ = rlimit::increase_nofile_limit(1 << 16);

    let runtime = match threads()? {
        1 => tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        threads => tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?,
    };
    // On a worker, so that accepting a connection wakes no other thread.
    let served = runtime.block_on(runtime.spawn(serve(place.clone(), embedded)));
    runtime.shutdown_background();
    match served? {
        Err(error) if format == log::Format::Json => {
            tracing::error!("{error:#}");
            std::process::exit(1)
        }
        served => served,
    }
}

/// One serves tens of thousands of calls a second. Several wake each other, which makes every call dearer.
fn threads() -> Result<usize> {
    match variable("MEWS_THREADS") {
        Some(threads) => threads.parse().map(NonZeroUsize::get).context("MEWS_THREADS is not a number above 0"),
        None => Ok(1),
    }
}

async fn serve(place: Place, embedded: &'static [Embedded]) -> Result<()> {
    let listen = place.given_listen().unwrap_or(DEFAULT_LISTEN);
    // First, so that a taken port leaves nothing behind.
    let listener = TcpListener::bind(listen).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => match place.data_folder().ok().and_then(|folder| address::recorded(&folder)) {
            Some(url) => anyhow!("Mews is already running, at {url}. `mews doctor` shows how it is doing."),
            None => {
                anyhow!("{listen} is already in use; stop what listens there, or choose another address with --listen")
            }
        },
        _ => anyhow!("cannot listen on {} ({error}); --listen takes an address such as 127.0.0.1:7411", listen),
    })?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let program = std::env::current_exe().context("cannot find the running program")?;
    let config_file = place.config_file().map(std::path::absolute).transpose()?;
    let admin = Admin::start(Options {
        config_file,
        config_is_optional: place.config.is_none(),
        data_folder: place.data_folder()?,
        cache_folder: variable("MEWS_CACHE").map(Into::into),
        database_url: variable("MEWS_DATABASE_URL"),
        secret_key: variable("MEWS_SECRET_KEY"),
        admin_token: variable("MEWS_ADMIN_TOKEN"),
        address: variable("MEWS_REPLICA_URL").map_or(Address::Listening(listener.local_addr()?), Address::Url),
        embedded,
        reaper: Reaper::new(&program, ["reaper"]),
        clock: Clock::default(),
    })
    .await?;
    let first_token = admin.agents.add_default_agent().await?;
    let serves_time = admin.servers.add_starter_server().await?;
    let link = admin.login.first_password_link().await?;
    let api = Api::new(admin, listener.local_addr()?, program).await;
    let _recorded =
        address::record(&api.gateway.data_folder, &api.local_url).context("cannot write to the data folder")?;
    let address = format!("http://{}", listener.local_addr()?);
    // Nobody may be reading.
    let _ = std::io::stdout()
        .write_all(greeting(&api, &address, first_token.as_deref(), link.as_deref(), serves_time).as_bytes());

    tokio::spawn(self_test::run(api.clone()));
    let mut restarts = false;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {},
            _ = interrupt.recv() => {},
            () = api.admin.maintenance.restart_asked() => restarts = true,
        }
        tracing::info!("stopping once the calls in flight have finished");
        tokio::spawn(async move {
            interrupt.recv().await;
            std::process::exit(130);
        });
    };
    let closed = mews_api::serve(api.clone(), listener, stop).await;
    if restarts && terminate.recv().now_or_never().is_none() {
        closed.unwrap_or_else(|lost| tracing::error!("{lost}"));
        // In this process, so that its supervisor notices nothing.
        let error = std::process::Command::new(&api.helper).args(std::env::args_os().skip(1)).exec();
        return Err(error).context("cannot start again; the backup takes its place when Mews is next started");
    }
    Ok(closed?)
}

fn greeting(api: &Api, address: &str, first_token: Option<&str>, link: Option<&str>, serves_time: bool) -> String {
    let mut text = format!("Mews is listening on {address}\n");
    if let Some(url) = link.map(|token| api.set_up_url(token)) {
        text += &format!("\nSet up the web UI with this link. It works once, within a day:\n\n  {url}\n");
    }
    if let Some(token) = first_token {
        text += &format!("\nThe agent `default` has this token. It is shown only now:\n\n  {token}\n");
    }
    let (program, url) = (api.helper.display(), api.url());
    text += &format!("\nMCP clients use {url}/mcp, with an agent's token as their bearer token.\n");
    if link.is_none() {
        return text + &format!("The web UI is at {url}. `mews password` gives a link to set its password.\n\n");
    }
    text += "\nNext: open the link, or go on in another terminal:\n\n";
    let first_call = serves_time.then_some(("call mcp_time_get_current_time", "makes a first call"));
    let moving_in = [("import", "takes over your clients' servers"), ("connect", "points those clients at Mews")];
    for (words, effect) in first_call.into_iter().chain(moving_in) {
        text += &format!("  {program} {words:30}  # {effect}\n");
    }
    text + "\n"
}
