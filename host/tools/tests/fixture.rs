//! With no argument, the reaper. With a folder and the arguments of `run_command`, a host that makes that call.

use std::sync::Arc;

use mews_tools::files::{self, Workspace};
use mews_upstream::{Reaper, reaper};
use mews_wire::Json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, folder, arguments] = &std::env::args().collect::<Vec<_>>()[..] else {
        reaper::main();
        return Ok(());
    };
    let workspace = Workspace {
        folders: vec![folder.into()],
        refuses: Arc::new(|_| Box::pin(async { false })),
        reaper: Some(Arc::new(Reaper::new(std::env::current_exe()?, [""; 0]))),
    };
    let call = files::call(&workspace, "run_command", Json::parse(arguments)?);
    println!("{}", tokio::runtime::Runtime::new()?.block_on(call).as_str());
    Ok(())
}
