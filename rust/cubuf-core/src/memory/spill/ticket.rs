//! Requests from callers that wait themselves.

use super::promises::LEAVE_ROOM;
use super::table::Wish;
use crate::driver::Space;
use crate::error::Result;
use crate::memory::{Allocation, Heap};
use crate::order::{Access, Answer, Lane, Mode, Need, Pending, Task};
use std::sync::Arc;
use std::time::Duration;

/// Dropping it withdraws the request, and lets go of what it held.
pub struct Ticket(Awaited);

enum Awaited {
    Answer(Answer),
    /// A task that stands for the caller, and ends with the ticket.
    Task(Lane, u64),
    /// Queued work, until it needs none of the room of these pages, or the bytes turn out not to fit anyway.
    Promises {
        heap: Arc<Heap>,
        bytes: u64,
        pages: u64,
    },
}

impl Ticket {
    pub fn is_done(&self) -> Result<bool> {
        match &self.0 {
            Awaited::Answer(answer) => {
                let Some(answer) = answer.get() else { return Ok(false) };
                Pending::of(answer.clone()?, None)?.map_or(Ok(true), |it| it.is_done(Duration::ZERO))
            }
            Awaited::Task(lane, sequence) => lane.is_task_ready(*sequence, Duration::ZERO),
            Awaited::Promises { heap, bytes, pages } => {
                heap.context.check()?;
                Ok(!heap.could_fit(*bytes) || heap.books_for(Space::Device, *pages, *pages).is_ok())
            }
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Awaited::Task(lane, sequence) = &self.0 {
            lane.finish_task(*sequence, None);
        }
    }
}

impl Heap {
    /// For an allocation that was refused in this operation. `None` if spilling has nothing to offer. Even
    /// where it may not spill, it waits for queued work to have the room that was promised.
    pub fn make_room(
        self: &Arc<Self>,
        space: Space,
        bytes: u64,
        operation: &str,
        may_spill: bool,
    ) -> Option<Ticket> {
        let table = self.spillables.lock();
        let offered = match space {
            Space::Device => table.spillable,
            Space::Pinned | Space::WriteCombined => table.droppable,
            Space::Managed => return None,
        };
        let (could_help, pages) =
            (may_spill && (offered > 0 || table.has_pager), table.in_pages(bytes.max(1)));
        drop(table);
        if operation == LEAVE_ROOM {
            return self
                .could_fit(bytes)
                .then(|| Ticket(Awaited::Promises { heap: self.clone(), bytes, pages }));
        }
        could_help.then(|| Ticket(Awaited::Answer(self.ask(Wish::Room { space, bytes }))))
    }

    /// Has the spillable ones among these on their device for as long as the result lasts.
    pub(crate) fn hold(&self, buffers: &[Arc<Allocation>]) -> Result<Option<Ticket>> {
        let spillable = buffers.iter().filter(|it| it.resource.paged.is_some() && it.require_open().is_ok());
        // Ordered on no bytes, so that it waits for none of their work.
        let accesses =
            Vec::from_iter(spillable.map(|it| Access { range: 0..0, ..it.checked_access(0, 1, Mode::Hint) }));
        if accesses.is_empty() {
            return Ok(None);
        }
        let lane = self.lanes().take()?;
        let sequence = lane.queue_task(&accesses, Task { token: None, foreign: false })?;
        Ok(Some(Ticket(Awaited::Task(lane, sequence))))
    }
}

impl Allocation {
    /// For a raw address, whose uses nobody sees. `None` if it is not spillable.
    pub fn keep_on_device(&self) -> Option<Ticket> {
        let paged = self.resource.paged.as_ref()?;
        let needs = vec![Need { id: paged.id, bytes: paged.bytes, writes: false }];
        Some(Ticket(Awaited::Answer(self.heap.ask(Wish::Buffers { needs, until: None }))))
    }
}
