//! Allocations that leave the device while they are idle.

use crate::bridge::natives;
use crate::handles::TICKETS;
use crate::wire::Spilled;
use cubuf_core::driver::Space;
use cubuf_core::graph::Recording;
use cubuf_core::memory::{Allocation, Heap, Ticket};
use std::sync::Arc;

natives! {
    fn allocateSpillable(device: Arc<Heap>, bytes: u64) -> Arc<Allocation> { device.allocate_spillable(bytes).map(Arc::new) }

    fn spilled(device: Arc<Heap>) -> Spilled {
        let totals = device.spill_totals();
        Ok(Spilled { away: totals.away as i64, copied_out: totals.copied_out as i64, copied_back: totals.copied_back as i64 })
    }

    /// No buffer takes the room that was made until the ticket is released.
    fn makeRoom(device: Arc<Heap>, space: Space, bytes: u64, operation: String, may_spill: bool) -> Option<Ticket> {
        Ok(device.make_room(space, bytes, &operation, may_spill))
    }

    fn keepOnDevice(allocation: Arc<Allocation>) -> Option<Ticket> { Ok(allocation.keep_on_device()) }

    fn holdBuffers(recording: Arc<Recording>) -> Option<Ticket> { recording.hold_buffers() }

    fn isGranted(ticket: Arc<Ticket>) -> bool { ticket.is_done() }

    fn releaseTicket(ticket: i64) -> () { TICKETS.release(ticket) }
}
