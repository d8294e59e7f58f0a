//! Removes the secrets that Mews holds from text that leaves it.

mod hint;
mod removal;
mod tokens;

pub use hint::Hint;
pub use removal::{Changing, MARKER, Secrets, holds_marker};
pub use tokens::Tokens;
