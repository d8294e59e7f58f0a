//! The commands of Mews.

pub mod stdio;
