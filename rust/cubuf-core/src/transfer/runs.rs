//! Walks regions as runs of contiguous bytes. It takes a few nanoseconds a run, where nested iterators took ten.

use super::Region;
use crate::driver::Address;

/// Contiguous bytes, and never none.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub address: Address,
    /// Where kernels see it, if they do.
    pub device: u64,
    pub bytes: u64,
    /// Tells allocations apart.
    pub owner: usize,
}

impl Run {
    #[inline(always)]
    pub fn after(self, bytes: u64) -> Self {
        Self {
            address: self.address.plus(bytes),
            device: self.device + bytes,
            bytes: self.bytes - bytes,
            ..self
        }
    }

    /// Neighbours of two allocations stay apart: one driver's copy cannot span two of its blocks.
    #[inline(always)]
    pub fn leads_to(self, next: Self) -> bool {
        self.owner == next.owner && self.address.plus(self.bytes) == next.address
    }
}

/// The regions must not be transposed.
pub(super) struct Runs<'a> {
    /// From the one that it is in.
    regions: &'a [(u64, Region)],
    /// That region's first row, or all of it if it is contiguous.
    first: Run,
    /// Its chosen rows, or none, and their pitch.
    picks: &'a [u32],
    pitch: u64,
    rows: u64,
    row: u64,
    /// The bytes of that row that are not wanted.
    skipped: u64,
    left: u64,
}

impl<'a> Runs<'a> {
    /// Starts `skipped` bytes into the first region. The regions must hold `bytes` from there on.
    pub fn new(regions: &'a [(u64, Region)], skipped: u64, bytes: u64) -> Self {
        let first = Run { address: Address::Host(0), device: 0, bytes: 0, owner: 0 };
        let mut runs =
            Self { regions, first, picks: &[], pitch: 0, rows: 0, row: 0, skipped: 0, left: bytes };
        if bytes > 0 {
            runs.enter();
            (runs.row, runs.skipped) = (skipped / runs.first.bytes, skipped % runs.first.bytes);
        }
        runs
    }

    /// Moves to the start of the first region that is not empty.
    #[inline(never)]
    fn enter(&mut self) {
        while self.regions[0].1.bytes() == 0 {
            self.regions = &self.regions[1..];
        }
        let region = &self.regions[0].1;
        (self.rows, self.row) = (region.run_count(), 0);
        self.picks = region.picks.as_ref().map_or(&[], |picks| &picks.rows);
        self.pitch = region.side.place.pitch;
        self.first = Run {
            address: region.side.place.address,
            device: region.allocation().block().device + region.offset(),
            bytes: region.bytes() / self.rows,
            owner: std::sync::Arc::as_ptr(region.allocation()) as usize,
        };
    }
}

impl Iterator for Runs<'_> {
    type Item = Run;

    #[inline(always)]
    fn next(&mut self) -> Option<Run> {
        if self.left == 0 {
            return None;
        }
        if self.row == self.rows {
            self.regions = &self.regions[1..];
            self.enter();
        }
        let skipped = std::mem::take(&mut self.skipped);
        let offset = skipped
            + match self.picks.get(self.row as usize) {
                Some(&pick) => u64::from(pick) * self.pitch,
                None => {
                    let side = &self.regions[0].1.side;
                    side.place.offset_of(0, self.row % side.extent.rows, self.row / side.extent.rows)
                }
            };
        let bytes = self.left.min(self.first.bytes - skipped);
        (self.row, self.left) = (self.row + 1, self.left - bytes);
        Some(Run {
            address: self.first.address.plus(offset),
            device: self.first.device + offset,
            bytes,
            ..self.first
        })
    }
}
