//! The commands of Mews.
