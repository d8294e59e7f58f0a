//! Patterns over JSON, as `mews plugin test` reads them in `expect`.

pub use mews_cli::mismatch;
use serde_json::Value;

#[track_caller]
pub fn assert_like(actual: &Value, pattern: Value) {
    if let Some(how) = mismatch(actual, &pattern) {
        panic!("expected (-) and found (+):\n{how}\nin {actual:#}");
    }
}
