//! How Rust values map to columns, which are only ever integers, text or blobs.

use std::sync::Arc;

use sqlx::{Decode, Postgres, Row as _, Sqlite, Type, postgres::PgRow, sqlite::SqliteRow};

use crate::{
    Digest, Error, Result, Sealer, Secret,
    db::{Sql, sql},
};

const SEALED_COLUMN: &str = "database column";

/// A null has a type too, because PostgreSQL asks for it.
pub(crate) enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Blob(Option<&'a [u8]>),
    Secret(Option<&'a Secret>),
}

impl Secret {
    pub(crate) fn seal(&self, sealer: &Sealer) -> Vec<u8> {
        sealer.seal(SEALED_COLUMN, self.0.as_bytes())
    }
}

pub(crate) trait Bind {
    fn nullable(value: Option<&Self>) -> Value<'_>;

    fn value(&self) -> Value<'_> {
        Self::nullable(Some(self))
    }
}

macro_rules! bind {
    ($($type:ty => $variant:ident($convert:expr),)*) => {$(
        impl Bind for $type {
            fn nullable(value: Option<&Self>) -> Value<'_> {
                Value::$variant(value.map($convert))
            }
        }
    )*};
}

bind! {
    i64 => Integer(|integer| *integer),
    u32 => Integer(|integer| i64::from(*integer)),
    bool => Integer(|flag| i64::from(*flag)),
    str => Text(|text| text),
    String => Text(String::as_str),
    Arc<str> => Text(|text| &**text),
    [u8] => Blob(|blob| blob),
    Vec<u8> => Blob(Vec::as_slice),
    Digest => Blob(|digest| &digest[..]),
    Secret => Secret(|secret| secret),
}

impl<T: Bind + ?Sized> Bind for &T {
    fn nullable(value: Option<&Self>) -> Value<'_> {
        T::nullable(value.copied())
    }
}

impl<T: Bind> Bind for Option<T> {
    fn nullable(value: Option<&Self>) -> Value<'_> {
        T::nullable(value.and_then(Option::as_ref))
    }
}

pub(crate) enum RawRow {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// A row that is read from left to right.
pub(crate) struct Row<'a> {
    raw: RawRow,
    next: usize,
    sealer: &'a Sealer,
}

impl<'a> Row<'a> {
    pub fn new(raw: RawRow, sealer: &'a Sealer) -> Self {
        Self { raw, next: 0, sealer }
    }

    pub fn take<T>(&mut self) -> Result<Option<T>>
    where
        T: for<'r> Decode<'r, Sqlite> + Type<Sqlite> + for<'r> Decode<'r, Postgres> + Type<Postgres>,
    {
        self.next += 1;
        Ok(match &self.raw {
            RawRow::Sqlite(row) => row.try_get(self.next - 1)?,
            RawRow::Postgres(row) => row.try_get(self.next - 1)?,
        })
    }
}

/// A value that fills one column.
pub(crate) trait Column: Sized + Send {
    fn read(row: &mut Row<'_>) -> Result<Option<Self>>;
}

macro_rules! column {
    ($($type:ty),*) => {$(
        impl Column for $type {
            fn read(row: &mut Row<'_>) -> Result<Option<Self>> {
                row.take()
            }
        }
    )*};
}
column!(i64, String, Vec<u8>, Digest);

impl Column for bool {
    fn read(row: &mut Row<'_>) -> Result<Option<Self>> {
        Ok(row.take::<i64>()?.map(|flag| flag != 0))
    }
}

impl Column for Secret {
    fn read(row: &mut Row<'_>) -> Result<Option<Self>> {
        let Some(sealed) = row.take::<Vec<u8>>()? else { return Ok(None) };
        let text = row.sealer.open(SEALED_COLUMN, &sealed).and_then(|plain| String::from_utf8(plain).ok());
        Ok(Some(Self(text.ok_or(Error::Damaged("sealed value"))?)))
    }
}

pub(crate) trait FromRow: Sized + Send {
    fn from_row(row: &mut Row<'_>) -> Result<Self>;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &mut Row<'_>) -> Result<Self> {
        T::read(row)?.ok_or(Error::Damaged("row"))
    }
}

impl<T: Column> FromRow for Option<T> {
    fn from_row(row: &mut Row<'_>) -> Result<Self> {
        T::read(row)
    }
}

impl<A: FromRow, B: FromRow> FromRow for (A, B) {
    fn from_row(row: &mut Row<'_>) -> Result<Self> {
        Ok((A::from_row(row)?, B::from_row(row)?))
    }
}

/// A struct whose fields are the columns of a table.
pub(crate) trait Record: FromRow {
    const TABLE: &'static str;
    const COLUMNS: &'static [&'static str];

    fn values(&self) -> Vec<Value<'_>>;

    fn select(clauses: &str) -> String {
        format!("SELECT {} FROM {} {clauses}", Self::COLUMNS.join(", "), Self::TABLE)
    }

    fn update(clauses: &str) -> String {
        format!("UPDATE {} {clauses} RETURNING {}", Self::TABLE, Self::COLUMNS.join(", "))
    }

    fn insert(&self) -> Sql<'_> {
        let places: Vec<_> = (1..=Self::COLUMNS.len()).map(|number| format!("${number}")).collect();
        let text = format!("INSERT INTO {} ({}) VALUES ({})", Self::TABLE, Self::COLUMNS.join(", "), places.join(", "));
        Sql { values: self.values(), ..sql!(text) }
    }

    /// Inserts the row, or replaces the one that has the same `key` columns.
    fn upsert(&self, key: &str) -> Sql<'_> {
        let others = Self::COLUMNS.iter().filter(|column| !key.split(", ").any(|part| part == **column));
        let updates: Vec<_> = others.map(|column| format!("{column} = excluded.{column}")).collect();
        self.insert().then(&format!("ON CONFLICT ({key}) DO UPDATE SET {}", updates.join(", ")))
    }
}

/// Declares a struct and its [`Record`].
macro_rules! record {
    ($(#[$meta:meta])* pub struct $name:ident in $table:literal {
        $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $crate::record::FromRow for $name {
            fn from_row(row: &mut $crate::record::Row<'_>) -> $crate::Result<Self> {
                Ok(Self { $($field: $crate::record::FromRow::from_row(row)?,)* })
            }
        }

        impl $crate::record::Record for $name {
            const TABLE: &'static str = $table;
            const COLUMNS: &'static [&'static str] = &[$(stringify!($field)),*];

            fn values(&self) -> Vec<$crate::record::Value<'_>> {
                vec![$($crate::record::Bind::value(&self.$field)),*]
            }
        }
    };
}
pub(crate) use record;

/// Declares an enum that is the same word in a column and in JSON.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl $crate::record::Bind for $name {
            fn nullable(value: Option<&Self>) -> $crate::record::Value<'_> {
                $crate::record::Value::Text(value.map(|word| word.as_str()))
            }
        }

        impl $crate::record::Column for $name {
            fn read(row: &mut $crate::record::Row<'_>) -> $crate::Result<Option<Self>> {
                match row.take::<String>()?.as_deref() {
                    $(Some($word) => Ok(Some(Self::$variant)),)*
                    Some(_) => Err($crate::Error::Damaged(stringify!($name))),
                    None => Ok(None),
                }
            }
        }
    };
}
pub(crate) use words;
