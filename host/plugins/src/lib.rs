//! Loads, limits and runs the WebAssembly components of Mews.
