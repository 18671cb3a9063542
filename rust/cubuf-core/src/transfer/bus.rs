//! A device's stage of a transfer: chunks between their slots and the regions, on lanes of their own.

use super::scatter::Issuer;
use super::stages::{End, take_scratch};
use super::{Regions, plan};
use crate::driver::Address;
use crate::element::Conversion;
use crate::error::Result;
use crate::memory::{Direction, SLAB_CELLS};
use crate::order::{Fence, Fences, Lane, Stream, Weight, Work};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// From this size, a second lane moves one chunk across the bus while the device converts another.
const SLABS_FOR_TWO_LANES: u64 = 4;
const MOST_LANES: u64 = 2;

pub(super) struct Bus {
    regions: Arc<Regions>,
    direction: Direction,
    /// What the device does on the way.
    conversion: Option<Conversion>,
    /// They take the chunks in turn.
    lanes: SmallVec<[Lane; MOST_LANES as usize]>,
    sent: usize,
    has_watched_end: bool,
}

/// The work for a range of the bytes that cross the bus.
///
/// # Safety
/// The slot and the regions' memory must stay until the work is done.
#[inline]
pub(super) unsafe fn chunk_work(
    stream: &Arc<Stream>,
    regions: &Arc<Regions>,
    direction: Direction,
    conversion: Option<Conversion>,
    slot: Address,
    range: Range<u64>,
) -> Work {
    let is_upload = direction == Direction::Upload;
    if let Some(side) = regions.regular().filter(|_| conversion.is_none()).map(|region| region.side) {
        // SAFETY: the caller's promise.
        return Work::Device(Box::new(move |it| unsafe {
            plan::copy_range(it, slot, side, range, is_upload)
        }));
    }
    let (from, to) = conversion.map_or((1, 1), |it| (it.from().bytes(), it.to().bytes()));
    let bytes = range.end - range.start;
    let (start, source_bytes) = if is_upload {
        (range.start / from * to, bytes)
    } else {
        (range.start / to * from, bytes / to * from)
    };
    let (issuer, regions) = (Issuer::new(stream, regions), regions.clone());
    // SAFETY: the caller's promise.
    Work::Device(Box::new(move |_| unsafe {
        issuer.copy(End::of_chunk(slot, &regions, start, direction), source_bytes, conversion)
    }))
}

impl Bus {
    /// `bytes` are those that will cross.
    pub fn new(
        regions: &Arc<Regions>,
        direction: Direction,
        conversion: Option<Conversion>,
        bytes: u64,
    ) -> Result<Self> {
        let heap = regions.home().heap();
        let take_lane = || {
            let lane = heap.lanes().take()?;
            take_scratch(
                lane.timeline(),
                End::of_chunk(Address::Host(0), regions, 0, direction),
                conversion,
            )?;
            Ok(lane)
        };
        let mut lanes = SmallVec::from_iter([take_lane()?]);
        if conversion.is_some() && bytes >= SLABS_FOR_TWO_LANES * SLAB_CELLS * heap.cell_bytes() {
            // Without it the copy is only slower.
            lanes.extend(take_lane().ok());
        }
        Ok(Self { regions: regions.clone(), direction, conversion, lanes, sent: 0, has_watched_end: false })
    }

    /// Returns the chunk's number. Only a watched chunk can be seen to land before those after it have.
    /// Watching costs a call.
    ///
    /// # Safety
    /// The slot, and this, must stay until [`Self::fences`] have passed.
    pub unsafe fn send(&mut self, slot: Address, range: Range<u64>, is_watched: bool) -> Result<u64> {
        self.regions.home().heap().traffic.add(self.direction, range.end - range.start);
        let lane = self.sent % self.lanes.len();
        self.sent += 1;
        let stream = &self.lanes[lane];
        // SAFETY: the caller's promise.
        let work = unsafe { chunk_work(stream, &self.regions, self.direction, self.conversion, slot, range) };
        let weight = if is_watched { Weight::Watched } else { Weight::Short };
        Ok(stream.submit(&[], Fences::new(), weight, work)? * MOST_LANES + lane as u64)
    }

    pub fn has_landed(&self, number: u64) -> Result<bool> {
        has_landed(&self.lanes[(number % MOST_LANES) as usize], number / MOST_LANES, Duration::ZERO)
    }

    /// Whether all chunks have landed. It is quicker to see that if the last was only just sent.
    pub fn has_ended(&mut self) -> Result<bool> {
        let is_first_look = !std::mem::replace(&mut self.has_watched_end, true);
        for lane in &self.lanes {
            let sequence = lane.last_queued();
            if !((is_first_look && lane.finish_soon(sequence)?)
                || has_landed(lane, sequence, Duration::ZERO)?)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// They cover all that was sent, also a chunk that failed halfway.
    pub fn fences(&self) -> impl Iterator<Item = Fence> {
        self.lanes.iter().map(|lane| Fence { stream: Arc::clone(lane), sequence: lane.last_queued() })
    }
}

pub(super) fn has_landed(lane: &Lane, sequence: u64, spin: Duration) -> Result<bool> {
    Ok(lane.has_passed(sequence, spin)? && lane.take_failure().map(|()| true)?)
}
