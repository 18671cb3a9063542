//! A transfer whose other side the bus reaches by itself. It goes a part at a time, so that it can be stopped.

use super::bus::Bus;
use crate::driver::Address;
use crate::error::Result;
use smallvec::SmallVec;

/// One on the bus, and one behind it.
const PARTS_UNDER_WAY: usize = 2;

pub(super) struct Feed {
    pub bus: Bus,
    other: Address,
    total: u64,
    part_bytes: u64,
    /// Where each ends, and its sequence number.
    under_way: SmallVec<[(u64, u64); PARTS_UNDER_WAY]>,
    sent: u64,
    pub landed: u64,
}

impl Feed {
    pub fn new(bus: Bus, other: Address, total: u64, part_bytes: u64) -> Self {
        Self { bus, other, total, part_bytes, under_way: SmallVec::new(), sent: 0, landed: 0 }
    }

    /// Returns whether all has landed.
    ///
    /// # Safety
    /// This, and the other side's memory, must stay until the bus's fences have passed.
    pub unsafe fn pump(&mut self) -> Result<bool> {
        while self.under_way.len() < PARTS_UNDER_WAY && self.sent < self.total {
            let end = self.total.min(self.sent + self.part_bytes);
            // SAFETY: the caller's promise.
            let sequence =
                unsafe { self.bus.send(self.other.plus(self.sent), self.sent..end, end < self.total) }?;
            self.under_way.push((end, sequence));
            self.sent = end;
        }
        if let Some(&(end, sequence)) = self.under_way.first()
            && self.bus.has_landed(sequence)?
        {
            self.under_way.remove(0);
            self.landed = end;
        }
        Ok(self.landed == self.total)
    }
}
