//! The database of Mews: SQL, migrations and sealed secrets.
