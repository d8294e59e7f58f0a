//! The crate against `mock.py`, as a child process and on loopback.

mod calls;
mod detection;
mod isolation;
mod lifecycle;
mod questions;
mod remote;
mod rig;
