//! Moves buffers out and back. Only the pager's thread does, and a failure leaves each buffer whole where it was.

use super::table::{Entry, Place};
use crate::driver::{self, Address, Block, Command, Extent, Space};
use crate::error::Result;
use crate::memory::pages::PageRange;
use crate::memory::{Allocation, Heap};
use crate::order::{Fence, Fences, Mode, Need, Timeline, Weight, Work};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

/// What the pager holds of a buffer while it moves it, since the buffer may be closed meanwhile.
struct Moved {
    id: u64,
    block: Block,
    pages: Arc<Mutex<PageRange>>,
    copy: Option<Arc<Allocation>>,
    is_dirty: bool,
}

impl Heap {
    fn moved(&self, id: u64, accepts: impl FnOnce(&mut Entry) -> bool) -> Option<Moved> {
        self.spillables.lock().change(id, |it| {
            accepts(it).then(|| {
                let (pages, copy) = (it.pages.clone(), it.copy.clone());
                Moved { id, block: it.block, pages, copy, is_dirty: it.is_dirty }
            })
        })?
    }

    /// Returns false if work has taken it meanwhile.
    pub(super) fn spill(self: &Arc<Self>, id: u64) -> Result<bool> {
        let mut place = Place::Leaving;
        let taken = self.moved(id, |entry| {
            let is_idle = matches!(entry.place, Place::Device(_)) && entry.unfinished().is_empty();
            if is_idle {
                std::mem::swap(&mut entry.place, &mut place);
            }
            is_idle
        });
        let Some(buffer) = taken else { return Ok(false) };
        if buffer.is_dirty {
            self.copy_out(&buffer)
                .inspect_err(|_| _ = self.spillables.lock().change(id, |it| it.place = place))?;
        }
        // SAFETY: its work is over, and no more is let in while it is leaving or away.
        unsafe { buffer.pages.lock().unmap_after(0) };
        self.spillables.lock().note_departure(self, id);
        Ok(true)
    }

    fn copy_out(self: &Arc<Self>, buffer: &Moved) -> Result<()> {
        let copy = match &buffer.copy {
            Some(copy) => copy.clone(),
            None => Arc::new(self.clone().allocate(Space::Pinned, buffer.block.bytes)?),
        };
        wait_for(&self.queue_copy(buffer, &copy, Mode::Overwrite)?)?;
        let mut table = self.spillables.lock();
        table.totals.copied_out += buffer.block.bytes;
        table.change(buffer.id, |entry| entry.keep_copy(&copy));
        Ok(())
    }

    /// Maps all of these that are away, or none, and queues their copies.
    pub(super) fn bring_back(self: &Arc<Self>, needs: &[Need]) -> Result<()> {
        let away =
            Vec::from_iter(needs.iter().filter_map(|it| self.moved(it.id, |it| it.place == Place::Away)));
        let outcome = self.map_and_copy_back(&away);
        self.spillables.lock().arriving = 0;
        outcome
    }

    fn map_and_copy_back(self: &Arc<Self>, away: &[Moved]) -> Result<()> {
        for (index, buffer) in away.iter().enumerate() {
            self.spillables.lock().arriving += buffer.block.bytes;
            let mapped = buffer.pages.lock().map_whole(buffer.block.bytes);
            mapped.inspect_err(|_| self.unmap_unused(&away[..index]))?;
        }
        for (index, buffer) in away.iter().enumerate() {
            let arrival =
                buffer.copy.as_ref().map(|copy| self.queue_copy(buffer, copy, Mode::Read)).transpose();
            let arrival = arrival.inspect_err(|_| self.unmap_unused(&away[index..]))?;
            let mut table = self.spillables.lock();
            table.totals.copied_back += arrival.as_ref().map_or(0, |_| buffer.block.bytes);
            let is_gone = !table.note_return(self, buffer.id, buffer.block.bytes, arrival.clone());
            drop(table);
            _ = arrival.filter(|_| is_gone).as_ref().map(wait_for);
        }
        Ok(())
    }

    fn unmap_unused(&self, buffers: &[Moved]) {
        for buffer in buffers {
            // SAFETY: it is still noted as away, and no copy into it is queued.
            unsafe { buffer.pages.lock().unmap_after(0) };
            self.books.lock().account(Space::Device).in_use -= buffer.block.bytes;
        }
    }

    /// `mode` is what happens to the copy.
    fn queue_copy(&self, buffer: &Moved, copy: &Arc<Allocation>, mode: Mode) -> Result<Fence> {
        let extent = Extent::linear(buffer.block.bytes);
        let [device, host] =
            [Address::Device(buffer.block.device), copy.address()].map(|it| driver::Place::tight(it, extent));
        let (from, to) = if mode.writes() { (device, host) } else { (host, device) };
        let lane = self.lanes().take()?;
        // SAFETY: the caller keeps both sides until the fence passes, or leaves that to the buffer's entry.
        let issue = move |timeline: &Timeline| unsafe {
            timeline.issue("move a spillable buffer", &Command::Copy { from, to, extent })
        };
        // Without accesses it is issued at once, and a failure leaves no mark on bytes that are whole.
        let sequence = lane.submit(&[], Fences::new(), Weight::Long, Work::Device(Box::new(issue)))?;
        Ok(Fence { stream: lane.clone(), sequence })
    }

    /// Frees the copy of one buffer that is on the device, a stale one first. Returns false if there is none.
    pub(super) fn drop_a_copy(&self) -> bool {
        let mut table = self.spillables.lock();
        let chosen = table.copies.first().map(|&(_, id)| id);
        let dropped = chosen.and_then(|id| {
            table.change(id, |entry| {
                entry.is_dirty = true;
                (entry.copy.take(), entry.arrival.clone())
            })
        });
        drop(table);
        let Some((Some(copy), arrival)) = dropped else { return false };
        _ = arrival.as_ref().map(wait_for);
        drop(copy);
        true
    }
}

/// For a copy that has been issued. It fails only with the device.
fn wait_for(copy: &Fence) -> Result<()> {
    copy.stream.wait_for(copy.sequence, Duration::ZERO, Duration::from_micros(20))
}
