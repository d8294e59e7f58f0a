//! The tool definitions that an operator has accepted.

use crate::{
    Digest, Result, Store,
    db::sql,
    record::{Record, record},
};

record! {
    /// A tool's definition as it was when it was allowed.
    pub struct Pin in "pins" {
        pub server: String,
        pub tool: String,
        pub digest: Digest,
        pub definition: Vec<u8>,
        pub accepted_at: i64,
    }
}

record! {
    /// A definition that a policy would hide, and that an operator chose to show.
    pub struct AcceptedScreening in "accepted_screenings" {
        pub server: String,
        pub tool: String,
        pub digest: Digest,
        pub accepted_at: i64,
    }
}

impl Store {
    pub async fn pins(&self) -> Result<Vec<Pin>> {
        self.db.all(sql!(Pin::select(""))).await
    }

    /// Pins the tools that have no pin yet, and says whether there were any.
    pub async fn pin_new(&self, pins: &[Pin]) -> Result<bool> {
        self.db.change(pins.iter().map(|pin| pin.insert().then("ON CONFLICT DO NOTHING")).collect()).await
    }

    /// Accepts these definitions in place of the pinned ones.
    pub async fn put_pins(&self, pins: &[Pin]) -> Result<()> {
        self.db.change(pins.iter().map(|pin| pin.upsert("server, tool")).collect()).await.map(drop)
    }

    pub async fn accepted_screenings(&self) -> Result<Vec<AcceptedScreening>> {
        self.db.all(sql!(AcceptedScreening::select(""))).await
    }

    pub async fn accept_screenings(&self, screenings: &[AcceptedScreening]) -> Result<()> {
        self.db.change(screenings.iter().map(|screening| screening.upsert("server, tool")).collect()).await.map(drop)
    }
}
