//! The configuration of Mews: its file, variables and schema.
