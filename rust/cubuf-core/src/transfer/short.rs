//! The short way for a small copy that need not wait: one chunk, one piece and no task.
//! A transfer's bookkeeping would add a quarter to a copy of 4 KiB.

use super::bus::{chunk_work, has_landed};
use super::claims::Span;
use super::cpu::Store;
use super::crossing::Crossing;
use super::pace::store_for;
use super::passage::Passage;
use super::stages::{End, take_scratch};
use super::{Begun, Piece, Reach, Regions};
use crate::driver::Address;
use crate::element::Conversion;
use crate::error::{Error, Result};
use crate::memory::{Direction, Share, Slot};
use crate::order::{self, Contents, Effect, Fence, Fences, Pending, Stream, Weight, Work};
use std::sync::Arc;
use std::time::Duration;

/// A download that takes longer is left to a transfer, which can sleep.
const PATIENCE: Duration = Duration::from_millis(1);

struct Chunk {
    slot: Slot,
    bytes: u64,
    passage: Passage,
    store: Store,
}

impl Chunk {
    /// `None` if it is too large, or there is no slot to be had.
    #[inline]
    fn take(regions: &Regions, bytes: u64, passage: Passage) -> Option<Self> {
        let (heap, is_upload) = (regions.home().heap(), passage.direction == Direction::Upload);
        (1..=heap.cell_bytes()).contains(&bytes).then_some(())?;
        let mut share = Share::new(heap.staging(), passage.direction, bytes);
        // Behind large ones a download would take too long.
        let slot = (is_upload || !share.is_busy()).then(|| share.take(heap.context(), bytes))??;
        Some(Self {
            slot,
            bytes,
            passage,
            store: store_for(bytes, heap.cell_bytes(), passage.reach, is_upload),
        })
    }

    /// Fills or drains the slot.
    ///
    /// # Safety
    /// The slot must not be on the bus.
    #[inline]
    unsafe fn pass(&self, move_piece: impl FnOnce(Piece) -> Result<()>) -> Result<()> {
        let span = Span { at: 0, address: Some(self.slot.address()), bytes: self.bytes };
        // SAFETY: the slot is this chunk's own; and the caller's promise.
        unsafe {
            let opened = self.passage.open(span, self.store, None).map_err(|it| self.passage.error(it))?;
            move_piece(opened.piece)?;
            self.passage.close(opened, None).map_err(|misfit| self.passage.error(misfit))
        }
    }

    /// # Safety
    /// This and the regions' memory must stay until the work is done.
    #[inline]
    unsafe fn work(&self, stream: &Arc<Stream>, regions: &Arc<Regions>, near: Option<Conversion>) -> Work {
        let slot = Address::Host(self.slot.address());
        // SAFETY: the caller's promise.
        unsafe { chunk_work(stream, regions, self.passage.direction, near, slot, 0..self.bytes) }
    }

    fn drop_after(self, fence: Fence) {
        order::after(Fences::from_iter([fence]), move || drop(self));
    }
}

/// A blocking copy. After [`Begun::NeedsTransfer`], nothing has changed. Nor has it after a download's
/// [`Begun::Pending`], which only holds the memory: the caller makes a transfer, and then waits for that too.
pub fn copy_short(
    regions: &Arc<Regions>,
    direction: Direction,
    reach: Reach,
    conversion: Option<Conversion>,
    move_piece: impl FnOnce(Piece) -> Result<()>,
) -> Result<Begun> {
    let Crossing { bytes, near, far } = Crossing::narrower(regions, direction, conversion)?;
    let (heap, is_upload) = (regions.home().heap(), direction == Direction::Upload);
    let accesses = regions.accesses(is_upload)?;
    // Earlier work may be a download into the very array that an upload is to read. A transfer marks
    // the target of a copy that an integer fails.
    if regions.is_page_locked()
        || regions.has_work()
        || (!is_upload && !regions.iter().all(|it| it.allocation().can_have_a_read_left_behind()))
        || far.is_some_and(Conversion::can_fail)
    {
        return Ok(Begun::NeedsTransfer);
    }
    let Some(chunk) = Chunk::take(regions, bytes, Passage { direction, reach, conversion: far }) else {
        return Ok(Begun::NeedsTransfer);
    };
    let lane = heap.lanes().take()?;
    take_scratch(lane.timeline(), End::of_chunk(Address::Host(0), regions, 0, direction), near)?;
    let mut move_piece = Some(move_piece);
    // SAFETY: it has not been sent.
    move_piece.take_if(|_| is_upload).map_or(Ok(()), |fill| unsafe { chunk.pass(fill) })?;
    // SAFETY: the accesses keep the regions, and the chunk is kept below, until the lane is done.
    let work = unsafe { chunk.work(&lane, regions, near) };
    let has_landed = lane.submit(&accesses, Fences::new(), Weight::Short, work).and_then(|sequence| {
        Ok(lane.finish_soon(sequence)? || (!is_upload && has_landed(&lane, sequence, PATIENCE)?))
    });
    // A download that has not landed is made again.
    if has_landed.as_ref().is_ok_and(|&has_landed| has_landed || is_upload) {
        heap.traffic.add(direction, bytes);
    }
    if matches!(has_landed, Ok(true)) {
        // SAFETY: it has landed.
        return move_piece.map_or(Ok(()), |drain| unsafe { chunk.pass(drain) }).map(|()| Begun::Done);
    }
    let sequence = lane.last_queued();
    chunk.drop_after(Fence { stream: lane.clone(), sequence });
    has_landed.map(|_| Begun::Pending(Pending::on(lane, sequence)))
}

/// A small copy on a stream that is the caller's alone, so that a kernel and its copies share one wait.
pub struct QueuedShort {
    /// `None` only while this is dropped.
    chunk: Option<Chunk>,
    fence: Fence,
    /// The device's side.
    contents: Arc<Contents>,
    effect: Effect,
}

impl QueuedShort {
    /// An upload reads the host side now. After `None`, nothing has changed.
    pub fn queue(
        stream: Arc<Stream>,
        regions: &Arc<Regions>,
        direction: Direction,
        reach: Reach,
        fill: impl FnOnce(Piece) -> Result<()>,
    ) -> Result<Option<Self>> {
        if regions.contiguous().is_none() || !Arc::ptr_eq(stream.context(), regions.home().context()) {
            return Err(Error::argument("A short copy needs plain memory of its stream's device"));
        }
        let (is_upload, bytes) = (direction == Direction::Upload, regions.bytes());
        let accesses = regions.accesses(is_upload)?;
        let Some(chunk) = Chunk::take(regions, bytes, Passage { direction, reach, conversion: None }) else {
            return Ok(None);
        };
        if is_upload {
            // SAFETY: it has not been sent.
            unsafe { chunk.pass(fill) }?;
        }
        // SAFETY: the accesses keep the regions, and `drop` keeps the chunk, until the stream is done.
        let work = unsafe { chunk.work(&stream, regions, None) };
        let submitted = stream.submit(&accesses, Fences::new(), Weight::Unawaited, work);
        let queued = Self {
            chunk: Some(chunk),
            fence: Fence { sequence: stream.last_queued(), stream },
            contents: accesses[0].resource.contents().clone(),
            effect: accesses[0].effect.clone(),
        };
        submitted?;
        regions.home().heap().traffic.add(direction, bytes);
        Ok(Some(queued))
    }

    /// For a download, once a wait for its stream has shown no failure.
    pub fn drain(&self, move_piece: impl FnOnce(Piece) -> Result<()>) -> Result<()> {
        let has_landed = self.fence.stream.has_passed(self.fence.sequence, Duration::ZERO)?;
        // The log can drop a failure before the wait looks, and a skipped download leaves another copy's bytes.
        self.contents.require_unspoiled(&self.effect)?;
        let chunk = self.chunk.as_ref().filter(|_| has_landed);
        // SAFETY: it has landed.
        unsafe { chunk.ok_or_else(|| Error::argument("The copy has not landed"))?.pass(move_piece) }
    }
}

impl Drop for QueuedShort {
    fn drop(&mut self) {
        if let Some(chunk) = self.chunk.take() {
            chunk.drop_after(self.fence.clone());
        }
    }
}
