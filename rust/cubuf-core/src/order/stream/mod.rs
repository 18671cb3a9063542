//! A queue of work in program order.

mod backlog;
mod outcome;
mod waiting;
mod watches;

use super::admission::Admission;
use super::resource::{Access, Submission};
use super::{Failure, FailureLog, Fence, Fences, Moment, Subset, Timeline};
use crate::driver::{Context, Event, Handle};
use crate::error::{Error, Result};
use outcome::Effects;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// The most operations between two marks.
const MARK_EVERY: u64 = 64;

pub type Callback = Box<dyn FnOnce() + Send>;
type Issue = Box<dyn FnOnce(&Timeline) -> Result<()> + Send>;

/// Work that the caller does itself, between its turn and [`Stream::finish_task`].
#[derive(Clone, Copy)]
pub struct Task {
    /// Posted to the dispatcher when the turn comes.
    pub token: Option<u64>,
    /// The caller only queues work on the driver's stream, so what comes before need only be issued.
    pub foreign: bool,
}

pub enum Work {
    Device(Issue),
    /// Brief work for the CPU, done by whichever thread finds it ready.
    Host(Callback),
    Task(Task),
    /// Only follows its fences.
    Nothing,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Weight {
    /// Over in microseconds, so that waiting for it along with earlier work costs little.
    #[default]
    Short,
    /// Short, and its own end will be waited for while later work runs.
    Watched,
    /// Neither it nor earlier work will be waited for before all that follows is done.
    Unawaited,
    Long,
}

struct Operation {
    sequence: u64,
    after: Fences,
    work: Work,
    mark_before: bool,
    mark_after: bool,
    /// `None` if nothing is to be known of its bytes.
    effects: Option<Box<Effects>>,
    /// Set until its spillable memory has been granted.
    admission: Option<Box<Admission>>,
    /// Set if what it follows was lost with its device, or its memory could not be brought back.
    lost_input: Option<Error>,
}

struct Running {
    sequence: u64,
    foreign: bool,
    effects: Option<Box<Effects>>,
    /// Why it must not do its work.
    spoiler: Option<Failure>,
}

#[derive(Default)]
struct State {
    closed: bool,
    queued: u64,
    backlog: VecDeque<Operation>,
    /// A thread has taken the next operation, and is in the driver with it or running it as a task.
    busy: bool,
    running: Option<Running>,
    /// The tasks that have ended before their turn.
    abandoned: BTreeMap<u64, Option<Failure>>,
    /// The accesses of the last operation, if it was long and nobody has asked for its fence.
    repeatable: Option<u64>,
    last_weight: Weight,
    watches: BTreeMap<u64, Vec<Callback>>,
    /// Whether the dispatcher has this stream on its list.
    attended: bool,
    /// The first operation of the backlog, if the dispatcher is to leave it until a watch fires.
    parked: Option<u64>,
    /// On a lane, the first failure that its caller has not had.
    untaken: Option<Failure>,
}

pub struct Stream {
    timeline: Timeline,
    state: Mutex<State>,
    /// Held while watches are called back, and taken before `state`.
    firing: Mutex<()>,
    /// What the failure log calls it.
    pub id: u64,
    log: Arc<FailureLog>,
    alive: Arc<()>,
    is_hidden: bool,
}

impl Stream {
    pub fn new(context: &Arc<Context>, log: &Arc<FailureLog>) -> Result<Arc<Self>> {
        Ok(Self::on(Timeline::create(context)?, log, false))
    }

    pub(super) fn hidden(context: &Arc<Context>, log: &Arc<FailureLog>) -> Result<Arc<Self>> {
        Ok(Self::on(Timeline::create(context)?, log, true))
    }

    /// Another hidden stream on the same driver's stream.
    pub(super) fn guest(&self) -> Result<Arc<Self>> {
        Ok(Self::on(self.timeline.guest()?, &self.log, true))
    }

    /// # Safety
    /// The handle must name a stream of this context for as long as the result has work.
    pub unsafe fn borrow(context: &Arc<Context>, log: &Arc<FailureLog>, handle: u64) -> Result<Arc<Self>> {
        const PER_THREAD: u64 = 2;
        if handle == PER_THREAD {
            return Err(Error::argument(
                "CU_STREAM_PER_THREAD is another stream on each thread; create a stream to share",
            ));
        }
        context.call("borrow a stream", |driver| driver.is_stream_done(Handle(handle))).map_err(|error| {
            error.blame_argument(&[crate::driver::code::INVALID_HANDLE], || {
                format!("{handle:#x} is not a stream of this device")
            })
        })?;
        Ok(Self::on(Timeline::borrow(context, Handle(handle)), log, false))
    }

    /// Its work goes on a tape. It has no order, and must not be waited for.
    pub(crate) fn recording(context: &Arc<Context>, log: &Arc<FailureLog>) -> Arc<Self> {
        Self::on(Timeline::recording(context), log, true)
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.timeline.tape().is_some()
    }

    fn on(timeline: Timeline, log: &Arc<FailureLog>, is_hidden: bool) -> Arc<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            timeline,
            state: Mutex::default(),
            firing: Mutex::default(),
            id: COUNT.fetch_add(1, Relaxed),
            log: log.clone(),
            alive: Arc::default(),
            is_hidden,
        })
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    pub fn context(&self) -> &Arc<Context> {
        self.timeline.context()
    }

    /// Queues work after all that conflicts with its accesses, and returns its sequence number.
    #[inline(always)]
    pub(crate) fn submit(
        self: &Arc<Self>,
        accesses: &[Access],
        mut after: Fences,
        weight: Weight,
        work: Work,
    ) -> Result<u64> {
        self.context().check()?;
        if let Some(tape) = self.timeline.tape() {
            return tape.record(&self.timeline, accesses, work).map(|()| 0);
        }
        let is_paged = accesses.iter().any(|access| access.resource.paged.is_some());
        let admission = if is_paged { Some(Admission::of(self, accesses)?) } else { None };
        // Before looking for unwritten bytes, whose claims lapse with each telling.
        let queued = Moment::now();
        let is_plain = || accesses.iter().all(|access| access.resource.contents().is_plain());
        if !is_plain() {
            self.zero_ahead_of(accesses)?;
        }
        let footprint =
            (weight == Weight::Long && !accesses.is_empty()).then(|| footprint(accesses)).flatten();
        let submission = Submission::begin(accesses)?;
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::closed("stream"));
        }
        state.queued += 1;
        let sequence = state.queued;
        submission.note(self, sequence, &mut after);
        // Work that repeats the last accesses replaces their fence, so nobody will need that one.
        let repeats =
            std::mem::replace(&mut state.repeatable, footprint).is_some_and(|last| Some(last) == footprint);
        let follows_awaited = std::mem::replace(&mut state.last_weight, weight) != Weight::Unawaited;
        // The usual work goes to the driver at once, and its bytes have nothing to learn from it.
        let is_usual = matches!(work, Work::Device(_))
            && after.is_empty()
            && !is_paged
            && !state.busy
            && state.backlog.is_empty()
            && is_plain();
        let operation = Operation {
            sequence,
            effects: (!is_usual && !accesses.is_empty()).then(|| Effects::of(accesses, queued)),
            after,
            work,
            mark_before: (weight == Weight::Long && follows_awaited && !repeats)
                || sequence.is_multiple_of(MARK_EVERY),
            // Its owner may destroy or capture a borrowed stream once the work is done, so only marks are polled.
            mark_after: weight == Weight::Watched || self.timeline.is_borrowed(),
            admission,
            lost_input: None,
        };
        let mut outcome = Ok(true);
        if state.busy || !state.backlog.is_empty() {
            state.backlog.push_back(operation);
        } else {
            outcome = self.start(&mut state, operation, true);
        }
        self.attend_if_needed(&mut state);
        outcome.map(|_| sequence)
    }

    #[inline(never)]
    fn zero_ahead_of(self: &Arc<Self>, accesses: &[Access]) -> Result<()> {
        let mut readers = accesses.iter().filter(|access| access.effect.needs_zeros());
        readers.try_for_each(|it| {
            it.memory.map_or(Ok(()), |memory| memory.zero_before(self, it.effect.span.clone()))
        })
    }

    pub fn queue_task(self: &Arc<Self>, accesses: &[Access], task: Task) -> Result<u64> {
        self.submit(accesses, Fences::new(), Weight::Short, Work::Task(task))
    }

    pub fn queue_wait(self: &Arc<Self>, fence: Option<Fence>) -> Result<u64> {
        self.submit(&[], fence.into_iter().collect(), Weight::Short, Work::Nothing)
    }

    /// Queues a fence that covers what other libraries have put on the driver's stream so far.
    pub fn queue_mark(self: &Arc<Self>) -> Result<u64> {
        self.submit(&[], Fences::new(), Weight::Watched, Work::Nothing)
    }

    pub fn queue_timer(self: &Arc<Self>, timer: Arc<Event>) -> Result<u64> {
        if !Arc::ptr_eq(timer.context(), self.context()) {
            return Err(Error::argument("The timer belongs to another device"));
        }
        self.submit(
            &[],
            Fences::new(),
            Weight::Watched,
            Work::Device(Box::new(move |timeline| timeline.record(&timer))),
        )
    }

    /// For the work that is being issued.
    pub(crate) fn fence_of_issuing(self: &Arc<Self>) -> Fence {
        Fence { stream: self.clone(), sequence: self.timeline.issued() + 1 }
    }

    /// The sequence number of all that is queued so far.
    pub fn last_queued(&self) -> u64 {
        let mut state = self.state.lock();
        state.repeatable = None;
        state.queued
    }

    /// Refuses new work, and returns the last sequence number.
    pub fn close(&self) -> u64 {
        let mut state = self.state.lock();
        state.closed = true;
        state.queued
    }

    /// Closes this stream. Once its work is over, gives back what it took from the driver, and calls back.
    pub fn release(self: &Arc<Self>, then: impl FnOnce() + Send + 'static) {
        let (stream, last) = (self.clone(), self.close());
        let finish = move || {
            stream.timeline.release_if_passed(last);

            then();
        };
        self.watch(last, Box::new(finish));
    }
}

/// A hash of the accesses, unless one has chosen its bytes. A collision would only make a wait longer.
fn footprint(accesses: &[Access]) -> Option<u64> {
    accesses.iter().try_fold(0, |hash: u64, access| {
        let shape = match access.effect.subset.as_deref() {
            None => 0,
            Some(Subset::Rows { extent, .. }) => extent.bytes(),
            Some(_) => return None,
        };
        let Access { range, writes, .. } = access;
        let words =
            [std::ptr::from_ref(access.resource) as u64, range.start, range.end, shape, (*writes).into()];
        Some(
            words
                .iter()
                .fold(hash, |hash, word| (hash.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)),
        )
    })
}
