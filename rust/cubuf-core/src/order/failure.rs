//! What queued work has failed with, and who has been told.

use crate::error::Error;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

/// Orders the queuing of work, and the start of a wait, against the telling of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub u64);

const MOST_LISTED: usize = 64;

static CLOCK: AtomicU64 = AtomicU64::new(0);
static BY_ID: Mutex<BTreeMap<u64, Weak<Cause>>> = Mutex::new(BTreeMap::new());

impl Moment {
    pub fn now() -> Self {
        Self(CLOCK.load(SeqCst))
    }

    /// Later than every moment so far, and no later than any to come.
    fn next() -> Self {
        Self(CLOCK.fetch_add(1, SeqCst) + 1)
    }
}

/// Through what a caller has learned of a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Witness {
    /// A wait for a whole device, which takes it from no stream.
    Device,
    /// A wait for the stream of this id, or a future of it.
    Stream(u64),
    /// A blocking call.
    Caller,
}

struct Cause {
    id: u64,
    error: Error,
    is_stop: bool,
    /// The stream whose own work failed.
    origin: OnceCell<u64>,
    exception: OnceCell<Box<dyn Any + Send + Sync>>,
    /// The first telling to each witness, oldest first.
    tellings: Mutex<SmallVec<[(Witness, Moment); 1]>>,
}

impl Drop for Cause {
    fn drop(&mut self) {
        BY_ID.lock().remove(&self.id);
    }
}

/// One cause, shared by the work that failed and all that was skipped for it.
#[derive(Clone)]
pub struct Failure(Arc<Cause>);

impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Failure {}

impl Failure {
    /// Work that was stopped on request spoils its targets too, but is itself nothing to report.
    pub fn new(error: Error, is_stop: bool) -> Self {
        let id = Moment::next().0;
        let cause = Arc::new(Cause {
            id,
            error,
            is_stop,
            origin: OnceCell::new(),
            exception: OnceCell::new(),
            tellings: Mutex::default(),
        });
        BY_ID.lock().insert(id, Arc::downgrade(&cause));
        Self(cause)
    }

    /// `None` once nothing depends on it any more.
    pub fn find(id: u64) -> Option<Self> {
        BY_ID.lock().get(&id).and_then(Weak::upgrade).map(Self)
    }

    /// The failure behind an error from [`Self::to_error`].
    pub fn behind(error: &Error) -> Option<Self> {
        error.0.failure.clone()?.downcast().ok().map(Self)
    }

    pub fn to_error(&self) -> Error {
        let mut error = self.0.error.clone();
        error.0.failure = Some(self.0.clone());
        error
    }

    /// Never 0.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub fn error(&self) -> &Error {
        &self.0.error
    }

    /// Where the bindings keep the one exception that stands for it.
    pub fn exception(&self) -> &OnceCell<Box<dyn Any + Send + Sync>> {
        &self.0.exception
    }

    pub fn tell(&self, witness: Witness) {
        let mut tellings = self.0.tellings.lock();
        if tellings.iter().all(|telling| telling.0 != witness) {
            tellings.push((witness, Moment::next()));
        }
    }

    pub fn was_told_by(&self, moment: Moment) -> bool {
        self.was_told_to(moment, |_| true)
    }

    fn was_told_to(&self, moment: Moment, counts: impl Fn(Witness) -> bool) -> bool {
        self.0.tellings.lock().iter().any(|&(witness, when)| when <= moment && counts(witness))
    }
}

struct Entry {
    failure: Failure,

    /// Once that is gone, only the device's waits are left to hear of it.
    stream: Weak<()>,
}

impl Entry {
    /// A stream that has skipped work for another's failure hears of it, whoever else has.
    fn is_news_to(&self, stream: u64, since: Moment) -> bool {
        let is_origin = self.failure.0.origin.get() == Some(&stream);
        !self.failure.was_told_to(since, |witness| {
            witness == Witness::Stream(stream) || (is_origin && witness != Witness::Device)
        })
    }
}

#[derive(Default)]
struct Entries {
    /// By stream and sequence number.
    all: BTreeMap<(u64, u64), Entry>,
    sweep_at: usize,
    last_sweep: u64,
}

/// The failures on one device's streams. None is dropped before a caller has been told of it.
#[derive(Default)]
pub struct FailureLog(Mutex<Entries>);

impl FailureLog {
    pub(super) fn record(
        &self,
        (stream, alive): (u64, Weak<()>),
        sequence: u64,
        failure: Failure,
        is_skip: bool,
    ) {
        const FEWEST_TO_SWEEP: usize = 64;
        let mut entries = self.0.lock();
        if !is_skip {
            failure.0.origin.get_or_init(|| stream);
        }
        if is_skip || !failure.0.is_stop {
            entries.all.insert((stream, sequence), Entry { failure, stream: alive });
        }
        if entries.all.len() >= entries.sweep_at.max(FEWEST_TO_SWEEP) {
            // What was told since the last sweep stays, for the waits that began before it was.
            let told_by = Moment(std::mem::replace(&mut entries.last_sweep, Moment::now().0));
            // So does a live stream's last, for a wait that began earlier still.
            let last: BTreeMap<u64, u64> = entries.all.keys().copied().collect();
            entries.all.retain(|&(stream, sequence), it| match it.stream.strong_count() {
                0 => it.is_news_to(stream, told_by) && !it.failure.was_told_by(told_by),
                _ => it.is_news_to(stream, told_by) || last[&stream] == sequence,
            });
            entries.sweep_at = entries.all.len() * 3 / 2;
        }
    }

    /// The first of what a wait that began at `since`, for a stream's work up to `sequence`, must report.
    pub fn of_stream(&self, stream: u64, sequence: u64, since: Moment) -> Vec<Failure> {
        let entries = self.0.lock();
        distinct(
            entries
                .all
                .range((stream, 0)..=(stream, sequence))
                .map(|it| it.1)
                .filter(|it| it.is_news_to(stream, since))
                .take(MOST_LISTED),
        )
    }

    /// Tells a stream's caller of all up to `sequence`. The last few stay, for the waits that are under way.
    pub fn tell_stream(&self, stream: u64, sequence: u64) {
        let entries = &mut self.0.lock().all;
        let told = entries
            .range((stream, 0)..=(stream, sequence))
            .inspect(|it| it.1.failure.tell(Witness::Stream(stream)));
        let keys: Vec<_> = told.map(|it| *it.0).collect();
        keys.iter().rev().skip(MOST_LISTED).for_each(|key| drop(entries.remove(key)));
    }

    /// What nobody had been told of at `since`.
    pub fn unseen(&self, since: Moment) -> Vec<Failure> {
        distinct(self.0.lock().all.values().filter(|entry| !entry.failure.was_told_by(since)))
    }

    pub fn clear(&self) {
        drop(std::mem::take(&mut *self.0.lock()));
    }
}

/// Oldest first.
fn distinct<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Failure> {
    let mut failures: Vec<_> = entries.map(|entry| entry.failure.clone()).collect();
    failures.sort_unstable_by_key(Failure::id);
    failures.dedup();
    failures
}
