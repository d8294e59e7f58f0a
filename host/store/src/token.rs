//! Tokens, ids and digests.

use sha2::{Digest as _, Sha256};

/// A SHA-256 hash.
pub type Digest = [u8; 32];

/// `<prefix>_` and 192 random bits in hex.
pub fn new_token(prefix: &str) -> String {
    format!("{prefix}_{}", hex::encode(rand::random::<[u8; 24]>()))
}

/// `<prefix>_` and 80 random bits in hex.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", hex::encode(rand::random::<[u8; 10]>()))
}

/// What is stored in place of a token. Generated tokens cannot be guessed, so the hash need not be slow.
pub fn hash_token(token: &str) -> Digest {
    digest(token.as_bytes())
}

pub fn digest(bytes: &[u8]) -> Digest {
    Sha256::digest(bytes).into()
}

/// Hashes a sequence, such as the parts of a call key, so that moving a boundary changes the result.
pub fn digest_parts(parts: &[&[u8]]) -> Digest {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}
