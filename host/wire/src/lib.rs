//! JSON-RPC envelopes, protocol revisions and framing for Mews.
