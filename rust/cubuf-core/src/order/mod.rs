//! Streams, fences, and which queued work touches which bytes. This knows nothing of memory but ranges.
//!
//! The driver is never made to wait for the host. Work that must follow a task, or work on another
//! device, stays in its stream's backlog until the [`dispatcher`] or a waiting thread finds it ready.

mod admission;
mod contents;
pub mod dispatcher;
mod driver_stream;
mod failure;
mod lanes;
mod pending;
mod precedence;
mod resource;
mod sparse;
mod stream;
mod subset;
mod tape;
mod timeline;
mod tracker;

pub use admission::{Answer, Need, Paged, Pager};
pub use contents::{Contents, Effect, Mode};
pub use driver_stream::ScratchUse;
pub use failure::{Failure, FailureLog, Moment, Witness};
pub use lanes::{Lane, Lanes};
pub use pending::Pending;
pub(crate) use precedence::Precedence;
pub use resource::{Access, Fresh, Resource};
pub use stream::{Stream, Task, Weight, Work};
pub use subset::Subset;
pub(crate) use tape::{Recorded, Take, Touch};
pub use timeline::Timeline;

use parking_lot::Mutex;
use smallvec::SmallVec;
use std::sync::Arc;
use tracker::{Point, Spot};

pub type Fences = SmallVec<[Fence; 2]>;

/// Passes when a stream has done its work up to a sequence number.
#[derive(Clone)]
pub struct Fence {
    pub stream: Arc<Stream>,
    pub sequence: u64,
}

impl Fence {
    /// Whether it depends on the device alone.
    pub fn is_issued(&self) -> bool {
        self.stream.timeline().issued() >= self.sequence
    }

    /// Whether its work is known to be done, or lost with its device.
    pub fn is_over(&self) -> bool {
        self.is_known_passed() || self.stream.context().has_stopped()
    }
}

impl Point for Fence {
    type Stream = Arc<Stream>;

    fn new((stream, sequence): Spot<Self>) -> Self {
        Self { stream: stream.clone(), sequence }
    }

    fn spot(&self) -> Spot<'_, Self> {
        (&self.stream, self.sequence)
    }

    fn is_on(&self, stream: &Arc<Stream>) -> bool {
        Arc::ptr_eq(&self.stream, stream)
    }

    fn advance_to(&mut self, sequence: u64) {
        self.sequence = self.sequence.max(sequence);
    }

    fn may_outlive(&self, later: &Arc<Stream>) -> bool {
        let context = self.stream.context();
        !Arc::ptr_eq(context, later.context()) && !context.has_stopped()
    }

    fn is_known_passed(&self) -> bool {
        self.stream.timeline().is_known_passed(self.sequence)
    }
}

/// Runs `then` once every fence has passed or lost its device: at once, or on the thread that finds it so.
pub fn after(mut fences: Fences, then: impl FnOnce() + Send + 'static) {
    fences.retain(|fence| !fence.is_over());
    if fences.is_empty() {
        return then();
    }
    // All are watched from the start, so that one look at each stream is enough to catch up.
    for (fence, share) in fences.iter().zip(std::iter::repeat_n(Arc::new(Mutex::new(then)), fences.len())) {
        let run_if_last = move || Arc::into_inner(share).into_iter().for_each(|then| then.into_inner()());
        fence.stream.watch(fence.sequence, Box::new(run_if_last));
    }
}

#[cfg(test)]
mod tests;
