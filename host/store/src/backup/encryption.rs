//! A backup under a passphrase: Argon2id gives the key, and ChaCha20-Poly1305 encrypts in the STREAM construction.
//!
//! After the header and a salt come segments, each behind its length: the secret files, the SQLite file in pieces,
//! and an empty one that marks the end.

use std::io::{self, ErrorKind, Read, Write};

use aead_stream::{DecryptorBE32, EncryptorBE32};
use argon2::{Algorithm, Argon2, Params, Version};
use chacha20poly1305::{ChaCha20Poly1305, KeyInit};
use unicode_normalization::UnicodeNormalization;

use super::BackupFile;
use crate::Secret;

pub(crate) const HEADER: &[u8; 16] = b"mews backup v1\n\0";
const PIECE_BYTES: u64 = 1 << 20;
const MAX_SEGMENT_BYTES: usize = 256 << 20;
const TAG_BYTES: usize = 16;
/// The salt gives each backup a key of its own.
const NONCE: [u8; 7] = [0; 7];

/// With the second of the settings that RFC 9106 recommends. Keyboards differ in how they spell an accent.
fn cipher(passphrase: &Secret, salt: &[u8; 16]) -> ChaCha20Poly1305 {
    let params = Params::new(64 << 10, 3, 4, None).expect("the parameters are within Argon2's bounds");
    let (mut key, passphrase) = ([0; 32], passphrase.0.nfkc().collect::<String>());
    let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
    argon2.hash_password_into(passphrase.as_bytes(), salt, &mut key).expect("the lengths are within Argon2's bounds");
    ChaCha20Poly1305::new(&key.into())
}

pub(crate) fn encrypt(
    passphrase: &Secret,
    secrets: &[BackupFile],
    mut database: impl Read,
    mut out: impl Write,
) -> io::Result<()> {
    let salt: [u8; 16] = rand::random();
    out.write_all(&[&HEADER[..], &salt].concat())?;
    let mut stream = EncryptorBE32::from_aead(cipher(passphrase, &salt), &NONCE.into());
    let mut segment = serde_json::to_vec(secrets)?;
    while !segment.is_empty() {
        stream.encrypt_next_in_place(HEADER, &mut segment).map_err(|_| ErrorKind::FileTooLarge)?;
        write_segment(&mut out, &segment)?;
        segment.clear();
        database.by_ref().take(PIECE_BYTES).read_to_end(&mut segment)?;
    }
    stream.encrypt_last_in_place(HEADER, &mut segment).map_err(|_| ErrorKind::FileTooLarge)?;
    write_segment(&mut out, &segment)
}

/// Reads what follows the header, and gives the secret files. Damage is `InvalidData` or `UnexpectedEof`.
pub(crate) fn decrypt(
    passphrase: &Secret,
    mut source: impl Read,
    mut database: impl Write,
) -> io::Result<Vec<BackupFile>> {
    let mut salt = [0; 16];
    source.read_exact(&mut salt)?;
    let mut stream = DecryptorBE32::from_aead(cipher(passphrase, &salt), &NONCE.into());
    let mut secrets = read_segment(&mut source)?;
    let wrong = |_| io::Error::other("the passphrase is wrong, or the backup is damaged; nothing was changed");
    stream.decrypt_next_in_place(HEADER, &mut secrets).map_err(wrong)?;
    loop {
        let mut segment = read_segment(&mut source)?;
        if segment.len() == TAG_BYTES {
            stream.decrypt_last_in_place(HEADER, &mut segment).map_err(|_| ErrorKind::InvalidData)?;
            return Ok(serde_json::from_slice(&secrets)?);
        }
        stream.decrypt_next_in_place(HEADER, &mut segment).map_err(|_| ErrorKind::InvalidData)?;
        database.write_all(&segment)?;
    }
}

fn write_segment(out: &mut impl Write, segment: &[u8]) -> io::Result<()> {
    if segment.len() > MAX_SEGMENT_BYTES {
        return Err(ErrorKind::FileTooLarge.into());
    }
    out.write_all(&(segment.len() as u32).to_be_bytes())?;
    out.write_all(segment)
}

fn read_segment(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    source.read_exact(&mut length)?;
    let length = Some(u32::from_be_bytes(length) as usize).filter(|length| *length <= MAX_SEGMENT_BYTES);
    let mut segment = vec![0; length.ok_or(ErrorKind::InvalidData)?];
    source.read_exact(&mut segment).map(|()| segment)
}
