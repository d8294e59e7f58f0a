use std::{io, path::PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is complete by itself and holds no secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("another Mews is using the data folder {}; stop it, or choose another folder with --data", .0.display())]
    FolderInUse(PathBuf),
    #[error("{} is shared between users; give --data a folder of its own", .0.display())]
    SharedFolder(PathBuf),
    #[error("{} is empty or damaged; delete it to have a new admin token generated", .0.display())]
    DamagedAdminToken(PathBuf),
    #[error(
        "{} is missing or empty, although Mews has used this folder; bring it back with `mews restore`, or set \
         MEWS_DATABASE_URL if the data is in PostgreSQL. To start afresh, move everything out of the folder",
        .0.display()
    )]
    LostDatabase(PathBuf),
    #[error("the sealing key in {0} must be 64 hex digits")]
    MalformedKey(String),
    #[error(
        "this database's secrets are sealed, and there is no sealing key in {0}; restore it, or set MEWS_SECRET_KEY"
    )]
    MissingKey(String),
    #[error("the sealing key in {0} is not the one that sealed this database; supply the original key")]
    WrongKey(String),
    #[error("cannot use the keyring ({0}); set MEWS_SECRET_KEY, or `secrets.key: file` in the config file")]
    Keyring(String),
    #[error("MEWS_DATABASE_URL must be a PostgreSQL URL, such as postgres://mews@localhost/mews")]
    DatabaseUrl,
    #[error("the database is from a newer Mews (schema {found}, and this one knows {known}); upgrade Mews")]
    NewerDatabase { found: i64, known: i64 },
    #[error(
        "the replica at {0} has another admin token; give every replica the same MEWS_ADMIN_TOKEN. To change the \
         token, stop them all first (one that was killed counts for 15 s more)"
    )]
    OtherAdminToken(String),
    #[error("the PostgreSQL database is not empty (it has the table `{0}`); create a new one to migrate into")]
    TargetNotEmpty(String),
    #[error("there is no SQLite database in {}; name the data folder with --data, or on PostgreSQL use pg_dump", .0.display())]
    NoDatabase(PathBuf),
    #[error(
        "this Mews keeps its data in PostgreSQL; use pg_dump and pg_restore, and keep the sealing key with the dump"
    )]
    BackupOfPostgres,
    #[error("{} is not a whole backup from `mews backup`; nothing was changed", .0.display())]
    NotABackup(PathBuf),
    #[error("MEWS_SECRET_KEY is not the key of the backup; stop Mews and unset it, or set it to the backup's key")]
    BackupKey,
    #[error("the database cannot be written, because its disk is full")]
    DiskFull,
    #[error("the {kind} `{name}` already exists")]
    Exists { kind: &'static str, name: String },
    #[error("the run `{0}` does not exist, or belongs to another agent")]
    UnknownRun(String),
    #[error("the run `{0}` already exists with another agent or parent")]
    RunConflict(String),
    #[error("a name or id holds a NUL character")]
    NulInText,
    #[error("the database holds a damaged {0}")]
    Damaged(&'static str),
    #[error("the audit log cannot be written at present")]
    AuditUnavailable,
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        // SQLITE_FULL, SQLITE_IOERR_SHMSIZE, and PostgreSQL's disk_full.
        match error.as_database_error().and_then(|error| error.code()).as_deref() {
            Some("13" | "4874" | "53100") => Self::DiskFull,
            _ => Self::Database(error),
        }
    }
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }

    /// Says which name was taken, if a unique index refused the statement.
    pub(crate) fn or_exists(self, kind: &'static str, name: &str) -> Self {
        match &self {
            Self::Database(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                Self::Exists { kind, name: name.into() }
            }
            _ => self,
        }
    }
}
