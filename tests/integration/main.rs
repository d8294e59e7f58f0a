//! End-to-end tests of the `mews` binary. Run them with `make test`, which installs the peers that they start.

pub mod harness;

mod agents;
mod approvals;
mod audit;
mod built_in;
mod catalog;
mod cli;
mod cloned;
mod config_file;
mod connections;
mod credentials;
mod decision;
mod docs;
mod edits;
mod expiry;
mod fixture;
mod frozen;
mod held_secrets;
mod hosts;
mod masking;
mod media;
mod memory;
mod official_clients;
mod operating;
mod plugins;
mod protocol;
mod replicas;
mod run;
mod runs;
mod scenarios;
mod secrets_in_calls;
mod server_routes;
mod sign_in;
mod starting;
mod turns;
mod unruly_clients;
