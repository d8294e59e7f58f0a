//! Reaches and supervises the MCP servers behind Mews.
