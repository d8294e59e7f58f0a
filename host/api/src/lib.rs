//! The HTTP side of Mews: MCP endpoints and the REST API.
