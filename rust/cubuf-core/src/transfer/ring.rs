//! The chunks of a transfer that are under way. Each has a slot, which one stage fills and the other drains.

use super::bus::Bus;
use super::claims::{Claims, MOST_SPANS, Span};
use super::pace::Pace;
use crate::driver::{Address, Context};
use crate::error::Result;
use crate::memory::{Place, Share, Slot};
use crate::order::Fences;
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::Instant;

/// An upload in a line takes slots only as its threads need them, so it gets those that the one before it frees.
const MOST_OPEN_IN_LINE: u64 = 2;

pub(super) enum Stage {
    Cpu,
    Bus(Bus),
}

struct Chunk {
    at: u64,
    end: u64,
    slot: Slot,
    /// What the stage that has it calls it.
    sequence: u64,
    is_watched: bool,
}

pub(super) struct Ring {
    fill: Stage,
    drain: Stage,
    share: Share,
    /// In its GPU's line, if it is a long upload.
    place: Option<Place>,
    /// It begins no chunk while uploads are before it there.
    ahead: usize,
    pace: Pace,
    total: u64,
    /// In order. The first `draining` have been filled.
    chunks: SmallVec<[Chunk; 1]>,
    draining: usize,
    opened_to: u64,
}

impl Ring {
    pub fn new(
        fill: Stage,
        drain: Stage,
        share: Share,
        place: Option<Place>,
        pace: Pace,
        total: u64,
    ) -> Self {
        Self {
            fill,
            drain,
            share,
            place,
            ahead: 0,
            pace,
            total,
            chunks: SmallVec::new(),
            draining: 0,
            opened_to: 0,
        }
    }

    fn start_of(&self, index: usize) -> u64 {
        self.chunks.get(index).map_or(self.opened_to, |chunk| chunk.at)
    }

    /// The bytes that the CPU is done with, or in a relay, that have arrived.
    pub fn progress(&self) -> u64 {
        self.start_of(if matches!(self.fill, Stage::Cpu) { self.draining } else { 0 })
    }

    /// How many should work on it now. None, if they can go on to the upload whose turn it is.
    pub fn threads(&self, pieces: &Claims) -> u32 {
        if self.ahead > 0 && !pieces.has_open() { 0 } else { self.pace.threads }
    }

    /// The uploads before it in line, if it has nothing to do but wait for them.
    pub fn waits_for(&self) -> usize {
        if self.chunks.is_empty() { self.ahead } else { 0 }
    }

    fn look_at_line(&mut self) {
        let Some(place) = &mut self.place else { return };
        let ahead = place.ahead(Instant::now());
        self.place.take_if(|_| ahead.is_none());
        self.ahead = ahead.unwrap_or(0);
        self.share.set_active(self.ahead == 0);
    }

    /// Moves every chunk on that can be, and returns whether all have gone all the way.
    ///
    /// # Safety
    /// This must stay until the pieces have stopped and [`Self::fences`] have passed.
    pub unsafe fn pump(&mut self, context: &Arc<Context>, pieces: &Claims) -> Result<bool> {
        self.look_at_line();
        let window = self.share.window_bytes().min(self.pace.most_under_way);
        // SAFETY: the caller's promise.
        unsafe {
            self.hand_over(pieces, window)?;
            self.retire(pieces, window)?;
            self.open(context, pieces, window)?;
        }
        Ok(self.start_of(0) == self.total)
    }

    /// A bus does all that one stream has queued before it turns to another, down to the chunk that is
    /// still in its core's own cache. So uploads side by side send one chunk at a time, while it is watched.
    fn must_hold_back(&self) -> bool {
        self.share.is_contested() && self.draining > 0 && self.chunks[0].is_watched
    }

    unsafe fn hand_over(&mut self, pieces: &Claims, window: u64) -> Result<()> {
        while let Some(chunk) = self.chunks.get(self.draining) {
            if self.must_hold_back() {
                break;
            }
            let is_filled = match &mut self.fill {
                Stage::Cpu => pieces.moved_bytes(chunk.sequence) == chunk.end - chunk.at,
                Stage::Bus(bus) if chunk.end - chunk.at == self.total => bus.has_ended()?,
                Stage::Bus(bus) => bus.has_landed(chunk.sequence)?,
            };
            if !is_filled {
                break;
            }
            if matches!(self.drain, Stage::Cpu) && self.opened_to == self.total {
                self.pace.hurry();
            } else if matches!(self.drain, Stage::Cpu) {
                self.pace.adjust(pieces.has_open(), self.opened_to - chunk.end, window);
            }
            // Its landing matters only if its slot will be needed again, as by the next in a line.
            let is_watched = chunk.at + window < self.total
                || self.chunks.len() == MOST_SPANS
                || (self.place.is_some() && chunk.end < self.total);
            // SAFETY: the caller's promise.
            unsafe {
                begin(&mut self.drain, &mut self.chunks[self.draining], is_watched, pieces, &self.pace)
            }?;
            self.draining += 1;
            if matches!(self.fill, Stage::Cpu) {
                self.share.note_sent(self.place.is_some());
            }
        }
        Ok(())
    }

    fn retire(&mut self, pieces: &Claims, window: u64) -> Result<()> {
        while self.draining > 0 {
            let (oldest, all_draining) = (&self.chunks[0], self.draining == self.chunks.len());
            let count = match &mut self.drain {
                Stage::Cpu => usize::from(pieces.moved_bytes(oldest.sequence) == oldest.end - oldest.at),
                Stage::Bus(bus) if all_draining && self.opened_to == self.total && !oldest.is_watched => {
                    if bus.has_ended()? {
                        self.draining
                    } else {
                        0
                    }
                }
                Stage::Bus(bus) => {
                    usize::from((oldest.is_watched || all_draining) && bus.has_landed(oldest.sequence)?)
                }
            };
            if count == 0 {
                break;
            }
            self.chunks.drain(..count);
            self.draining -= count;
            if matches!(self.fill, Stage::Cpu) && self.opened_to < self.total {
                let queued = self.start_of(self.draining) - self.start_of(0);
                self.pace.adjust(pieces.has_open(), queued, window);
            }
        }
        Ok(())
    }

    unsafe fn open(&mut self, context: &Arc<Context>, pieces: &Claims, window: u64) -> Result<()> {
        let mut has_turn = self.ahead == 0;
        while has_turn && self.opened_to < self.total && self.chunks.len() < MOST_SPANS {
            let at = self.opened_to;
            let wanted = self.pace.chunk_bytes(at, window);
            if at + wanted > self.start_of(0) + window
                || (self.place.is_some() && pieces.open_spans() >= MOST_OPEN_IN_LINE)
            {
                break;
            }
            let (slot, bytes) = match self.share.take(context, wanted) {
                Some(slot) => (slot, wanted),
                None if !self.chunks.is_empty() => break,
                None => {
                    let bytes = self.pace.least_chunk_bytes(at);
                    (self.share.take(context, bytes).map_or_else(|| Slot::pageable(bytes), Ok)?, bytes)
                }
            };
            self.opened_to += bytes;
            self.chunks.push(Chunk { at, end: at + bytes, slot, sequence: 0, is_watched: false });
            let (newest, is_watched) = (self.chunks.len() - 1, self.opened_to < self.total);
            // SAFETY: the caller's promise.
            unsafe { begin(&mut self.fill, &mut self.chunks[newest], is_watched, pieces, &self.pace) }?;
            match &mut self.place {
                Some(place) if self.opened_to == self.total => place.leave(Instant::now()),
                Some(place) => has_turn = place.count_chunk(Instant::now()),
                None => {}
            }
        }
        Ok(())
    }

    /// The work that may still touch the slots and the regions.
    pub fn fences(&self) -> Fences {
        let stages = [&self.fill, &self.drain].into_iter().filter(|_| !self.chunks.is_empty());
        stages
            .filter_map(|stage| if let Stage::Bus(bus) = stage { Some(bus.fences()) } else { None })
            .flatten()
            .collect()
    }
}

/// # Safety
/// The chunk's slot must stay until the stage is done with it.
unsafe fn begin(
    stage: &mut Stage,
    chunk: &mut Chunk,
    is_watched: bool,
    pieces: &Claims,
    pace: &Pace,
) -> Result<()> {
    let (at, address, bytes) = (chunk.at, chunk.slot.address(), chunk.end - chunk.at);
    chunk.is_watched = is_watched;
    // SAFETY: the caller's promise.
    unsafe {
        match stage {
            Stage::Cpu => {
                chunk.sequence =
                    pieces.offer(Span { at, address: Some(address), bytes }, pace.piece_bytes(bytes))
            }
            Stage::Bus(bus) => {
                chunk.sequence = bus.send(Address::Host(address), at..chunk.end, is_watched)?
            }
        }
    }
    Ok(())
}
