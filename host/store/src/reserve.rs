//! Disk space that is set aside, so that access can be taken away when the disk is full.
//!
//! It is lent a little at a time, and only while the borrower has SQLite's write lock. So neither the audit log nor
//! a program that goes on filling the disk gets what a transaction leaves unused.

use std::{fs::File, path::Path};

use rustix::fs::{FallocateFlags, fallocate, fstatvfs};

use crate::{Result, folder};

const FILE: &str = "reserve";
const SIZE: u64 = 4 << 20;
/// Room for some sixty pages in the write-ahead log.
const LOAN: u64 = 256 << 10;
const STEP: u64 = 16 << 10;

pub(crate) struct Reserve {
    file: File,
    held: u64,
    /// Its size before the loan that is out, if one is.
    owed: Option<u64>,
}

impl Reserve {
    /// Takes no space until [`Self::top_up`].
    pub fn open(folder: &Path) -> Result<Self> {
        let file = folder::touch_private(&folder.join(FILE))?;
        Ok(Self { held: file.metadata().map_or(0, |facts| facts.len()), file, owed: None })
    }

    /// Grows to its full size, unless that would itself fill the disk.
    pub fn top_up(&mut self) {
        if self.held < SIZE && free_bytes(&self.file) > SIZE - self.held + 4 * LOAN {
            self.grow_to(SIZE);
        }
    }

    pub fn lend(&mut self) {
        let rest = self.held.saturating_sub(LOAN);
        if self.file.set_len(rest).is_ok() {
            (self.owed, self.held) = (Some(self.held), rest);
        }
    }

    /// Takes back as much of a loan as was not used.
    pub fn take_back(&mut self) {
        let Some(owed) = self.owed.take() else { return };
        if !self.grow_to(owed) {
            while self.held + STEP < owed && self.grow_to(self.held + STEP) {}
        }
    }

    fn grow_to(&mut self, size: u64) -> bool {
        let has_grown =
            size <= self.held || fallocate(&self.file, FallocateFlags::empty(), self.held, size - self.held).is_ok();
        match has_grown {
            true => self.held = size,
            // A failed attempt may have got a part.
            false => _ = self.file.set_len(self.held),
        }
        has_grown
    }
}

/// Whether the disk under `folder` has no room for an ordinary write.
pub(crate) fn is_disk_full(folder: &Path) -> bool {
    File::open(folder).is_ok_and(|folder| free_bytes(&folder) < LOAN)
}

/// A file system that does not say has no limit.
fn free_bytes(file: &File) -> u64 {
    let known = fstatvfs(file).ok().filter(|disk| disk.f_blocks > 0);
    known.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}
