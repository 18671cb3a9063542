//! The CPU's stage of a transfer: which worker has which piece.

use super::Regions;
use super::claims::Claims;
use super::cpu::{Store, copy_on_cpu};
use super::passage::{Misfit, Opened, Passage};
use crate::error::Result;
use std::ops::Range;
use std::sync::Weak;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub(super) struct Claim {
    pub opened: Opened,
    number: u64,
}

pub(super) struct Pieces {
    pub claims: Claims,
    pub passage: Passage,
    pub store: Store,
    /// The bytes that are left in the caches, whatever `store` says.
    pub cached: Range<u64>,
    /// The page-locked regions of the spans that have no address. The transfer keeps them.
    pub scattered: Weak<Regions>,
    /// The host side, if that is page-locked regions, so that workers have nothing to add.
    pub host: Weak<Regions>,
    /// The first that is known, or [`NO_MISFIT`].
    pub misfit: AtomicU64,
}

pub(super) const NO_MISFIT: Misfit = u64::MAX;

impl Pieces {
    pub fn claim(&self) -> Option<Claim> {
        let (span, number) = self.claims.claim()?;
        let store = if self.cached.contains(&span.at) { Store::Plain } else { self.store };
        // SAFETY: the claim keeps the span's memory.
        let opened = unsafe { self.passage.open(span, store, self.scattered.upgrade().as_deref()) };
        let opened = opened.inspect_err(|&misfit| self.refuse(number, misfit)).ok()?;
        if let Some(regions) = self.host.upgrade() {
            let piece = opened.piece;
            // SAFETY: the range is within the host side, and without `Reach::Native` the piece is as large.
            unsafe {
                copy_on_cpu(&regions, piece.at, piece.address, piece.bytes, self.passage.direction.reversed())
            };
        }
        Some(Claim { opened, number })
    }

    /// If the piece was not moved, the transfer gets no further.
    pub fn give_back(&self, claim: Option<Claim>, was_moved: bool) {
        let Some(Claim { opened, number }) = claim else { return };
        // SAFETY: the claim still stands, so the span's memory does.
        match was_moved.then(|| unsafe { self.passage.close(opened, self.scattered.upgrade().as_deref()) }) {
            Some(Err(misfit)) => self.refuse(number, misfit),
            _ => self.claims.give_back(number, was_moved),
        }
    }

    fn refuse(&self, number: u64, misfit: Misfit) {
        self.misfit.fetch_min(misfit, Relaxed);
        self.claims.give_back(number, false);
    }

    /// For the leader, when it has no claim. Pieces go out in order, so once all are back, the first
    /// misfit of the whole copy is known.
    pub fn check(&self) -> Result<()> {
        if self.misfit.load(Relaxed) != NO_MISFIT && self.claims.stop() {
            return Err(self.passage.error(self.misfit.load(Relaxed)));
        }
        Ok(())
    }
}
