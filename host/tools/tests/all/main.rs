#[cfg(target_os = "linux")]
mod commands;
mod files;
mod git;
mod search;
mod walks;
mod world;
