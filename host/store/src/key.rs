//! Where the sealing key is kept.

use std::path::{Path, PathBuf};

use crate::{Error, Result, Sealer, Secret, folder};

pub(crate) const KEY_FILE: &str = "secret.key";
const KEYRING_SERVICE: &str = "mews-sealing-key";

#[derive(Clone, Debug)]
pub enum KeySource {
    /// The value of `MEWS_SECRET_KEY`: 64 hex digits.
    Value(Secret),
    /// The system's keyring, under the data folder's path.
    Keyring,
    /// `secret.key` in the data folder.
    File,
}

enum Place {
    Keyring(PathBuf),
    File(PathBuf),
}

pub(crate) struct Key {
    pub sealer: Sealer,
    origin: String,
    /// Set for a key that was just generated. It is saved only once the database proves to be new.
    unsaved: Option<Place>,
}

impl Key {
    pub async fn load(source: KeySource, folder: &Path) -> Result<Self> {
        let (origin, text, place) = match source {
            KeySource::Value(text) => ("MEWS_SECRET_KEY".to_owned(), Some(text.0), None),
            KeySource::Keyring => {
                let account = folder.display().to_string();
                let text = with_keyring(account, |entry| match entry.get_password() {
                    Err(keyring::Error::NoEntry) => Ok(None),
                    found => found.map(Some),
                });
                ("the keyring".to_owned(), text.await?, Some(Place::Keyring(folder.into())))
            }
            KeySource::File => {
                let path = folder.join(KEY_FILE);
                (path.display().to_string(), folder::read_line(&path)?, Some(Place::File(path)))
            }
        };
        let Some(text) = text else {
            return Ok(Self { sealer: Sealer::new(rand::random()), origin, unsaved: place });
        };
        let mut key = [0; 32];
        hex::decode_to_slice(text.trim(), &mut key).map_err(|_| Error::MalformedKey(origin.clone()))?;
        Ok(Self { sealer: Sealer::new(key), origin, unsaved: None })
    }

    /// What a database keeps to recognise its key.
    pub fn fingerprint_of(sealer: &Sealer) -> [u8; 32] {
        sealer.tag("key fingerprint", b"")
    }

    pub fn verified(self, fingerprint: [u8; 32]) -> Result<Sealer> {
        match self.unsaved {
            Some(_) => Err(Error::MissingKey(self.origin)),
            None if Self::fingerprint_of(&self.sealer) != fingerprint => Err(Error::WrongKey(self.origin)),
            None => Ok(self.sealer),
        }
    }

    /// `None` where there was no key to load.
    pub fn saved(self) -> Option<Sealer> {
        self.unsaved.is_none().then_some(self.sealer)
    }

    pub async fn put_in_keyring(folder: &Path, text: String) -> Result<()> {
        with_keyring(folder.display().to_string(), move |entry| entry.set_password(&text)).await
    }

    pub async fn save(self) -> Result<()> {
        let text = self.sealer.key_hex();
        match self.unsaved {
            Some(Place::Keyring(folder)) => Self::put_in_keyring(&folder, text).await,
            Some(Place::File(path)) => folder::create_private(&path, &text),
            None => Ok(()),
        }
    }
}

/// The keyring blocks, perhaps on a dialog.
async fn with_keyring<T: Send + 'static>(
    account: String,
    action: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
) -> Result<T> {
    let run = move || {
        // Without this, an absent keyring is reported with no cause.
        keyring::Entry::store_status().as_ref().map_err(ToString::to_string)?;
        keyring::Entry::new(KEYRING_SERVICE, &account).and_then(action).map_err(|error| error.to_string())
    };
    tokio::task::spawn_blocking(run).await.unwrap_or_else(|panic| Err(panic.to_string())).map_err(Error::Keyring)
}
