//! Authenticated encryption and keyed hashes under the sealing key.

use std::{fmt, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use hmac::{Hmac, Mac};
use sha2::Sha256;

/// Long enough to be drawn at random for any number of messages.
const NONCE_BYTES: usize = 24;

/// Text that is sealed in the database and never printed.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub String);

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

/// What is sealed or tagged for one `purpose` is worthless for any other.
#[derive(Clone)]
pub struct Sealer(Arc<Keys>);

struct Keys {
    root: [u8; 32],
    cipher: XChaCha20Poly1305,
    tagger: Hmac<Sha256>,
}

impl Sealer {
    pub fn new(key: [u8; 32]) -> Self {
        let derive = |label: &str| -> [u8; 32] { keyed(&key).chain_update(label).finalize().into_bytes().into() };
        let cipher = XChaCha20Poly1305::new(&derive("mews seal").into());
        Self(Arc::new(Keys { root: key, cipher, tagger: keyed(&derive("mews tag")) }))
    }

    /// The result is 40 bytes longer than `plain`, and different each time.
    pub fn seal(&self, purpose: &str, plain: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: plain, aad: purpose.as_bytes() };
        let sealed = self.0.cipher.encrypt(&nonce.into(), payload).expect("the message is under 256 GiB");
        [&nonce[..], &sealed].concat()
    }

    /// `None` unless this key sealed exactly these bytes for this purpose.
    pub fn open(&self, purpose: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.0.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: purpose.as_bytes() }).ok()
    }

    /// [`Self::seal`] as base64url, fit for a header or a URL.
    pub fn seal_text(&self, purpose: &str, plain: &[u8]) -> String {
        URL_SAFE_NO_PAD.encode(self.seal(purpose, plain))
    }

    pub fn open_text(&self, purpose: &str, sealed: &str) -> Option<Vec<u8>> {
        self.open(purpose, &URL_SAFE_NO_PAD.decode(sealed).ok()?)
    }

    /// A deterministic keyed hash. Any prefix of it is a shorter tag.
    pub fn tag(&self, purpose: &str, data: &[u8]) -> [u8; 32] {
        let tagger = self.0.tagger.clone().chain_update((purpose.len() as u64).to_le_bytes());
        tagger.chain_update(purpose).chain_update(data).finalize().into_bytes().into()
    }

    /// The key in lower-case hex, so that it can be removed from results.
    pub fn key_hex(&self) -> String {
        hex::encode(self.0.root)
    }
}

fn keyed(key: &[u8; 32]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}
