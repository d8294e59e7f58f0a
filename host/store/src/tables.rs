//! A handle for each group of tables, so that a part can be given only those that it works with.

use std::sync::Arc;

use crate::db::Db;

macro_rules! tables {
    ($($name:ident),*) => {$(
        #[derive(Clone)]
        pub struct $name {
            pub(crate) db: Arc<Db>,
        }
    )*};
}

tables!(ApprovalStore, AuditStore, MediaStore, NoteStore, PluginStore, ReplicaStore, SignInStore, TurnStore);
