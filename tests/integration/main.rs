//! End-to-end tests of the `mews` binary. Run them with `make test`, which installs the peers that they start.

pub mod harness;

mod cli;
mod fixture;
mod official_clients;
mod scenarios;
