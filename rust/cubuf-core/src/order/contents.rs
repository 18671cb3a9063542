//! What each range of a resource holds: nothing yet, what work has written, or the remains of a failure.
//!
//! Work looks here, and leaves its mark, when its turn comes. The trackers have put that in program order.

use super::{Failure, Moment, Subset};
use parking_lot::Mutex;
use rangemap::{RangeMap, RangeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

/// What work does with some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Neither depends on them nor changes them.
    Hint,
    Read,
    /// May read them, and write any of them.
    Modify,
    /// Writes them all, and reads none.
    Overwrite,
    /// Writes those that have never been written.
    Zero,
    /// A kernel may modify its module's variables. Since few do, its failure does not stop the next kernel.
    Run,
}

impl Mode {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Hint | Self::Read)
    }
}

#[derive(Clone)]
pub struct Effect {
    pub mode: Mode,
    pub span: Range<u64>,
    /// Set if the work touches only part of the span.
    pub subset: Option<Arc<Subset>>,
}

impl Effect {
    /// A subset leaves what lies between its ranges, and zeroing that later would take a call for each.
    pub(super) fn needs_zeros(&self) -> bool {
        matches!(self.mode, Mode::Read | Mode::Modify) || self.subset.is_some()
    }

    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let whole = self.subset.is_none().then(|| self.span.clone());
        self.subset.iter().flat_map(|subset| subset.ranges()).chain(whole)
    }

    /// Whether the two share a byte.
    pub(crate) fn meets(&self, other: &Self) -> bool {
        match (&self.subset, &other.subset) {
            (Some(ours), Some(theirs)) => ours.meets(theirs),
            (Some(ours), None) => ours.meets_range(&other.span),
            (None, Some(theirs)) => theirs.meets_range(&self.span),
            (None, None) => self.span.start.max(other.span.start) < self.span.end.min(other.span.end),
        }
    }
}

#[derive(Default)]
struct State {
    /// 0 once all has been written.
    fresh_bytes: u64,
    written: RangeSet<u64>,
    /// What queued work is going to write.
    claimed: RangeSet<u64>,
    /// When those claims were last known to hold.
    claimed_at: u64,
    failed: RangeMap<u64, Mark>,
}

#[derive(Clone, PartialEq, Eq)]
struct Mark {
    failure: Failure,
    is_of_run: bool,
}

impl State {
    /// Work that is queued after a failure has been told runs even if a claimant fails, and so needs zeros
    /// of its own. They cost nothing if the claimant succeeds.
    fn claims(&mut self) -> &mut RangeSet<u64> {
        let now = Moment::now().0;
        if std::mem::replace(&mut self.claimed_at, now) != now {
            self.claimed.clear();
        }
        &mut self.claimed
    }

    fn unwritten(&self, span: &Range<u64>) -> Vec<Range<u64>> {
        if self.fresh_bytes == 0 { Vec::new() } else { self.written.gaps(span).collect() }
    }
}

pub struct Contents {
    /// Whether all is written and nothing has failed, so that work has nothing to do here.
    is_plain: AtomicBool,
    state: Mutex<State>,
}

impl Contents {
    pub(super) fn new(fresh_bytes: u64) -> Arc<Self> {
        let state = Mutex::new(State { fresh_bytes, ..State::default() });
        Arc::new(Self { is_plain: AtomicBool::new(fresh_bytes == 0), state })
    }

    pub fn is_plain(&self) -> bool {
        self.is_plain.load(Acquire)
    }

    /// Runs with the state, unless there is nothing to know of the span.
    fn unless_plain<T: Default>(&self, span: &Range<u64>, work: impl FnOnce(&mut State) -> T) -> T {
        if self.is_plain() || span.is_empty() { T::default() } else { work(&mut self.state.lock()) }
    }

    pub fn unwritten(&self, span: &Range<u64>) -> Vec<Range<u64>> {
        self.unless_plain(span, |state| state.unwritten(span))
    }

    /// What no work has written, or is going to.
    pub fn unclaimed(&self, span: &Range<u64>) -> Vec<Range<u64>> {
        self.unless_plain(span, |state| {
            let (unwritten, claims) = (state.unwritten(span), &*state.claims());
            unwritten.iter().flat_map(|gap| claims.gaps(gap)).collect()
        })
    }

    #[inline]
    pub(super) fn claim(&self, effect: &Effect) {
        if !self.is_plain() && matches!(effect.mode, Mode::Overwrite | Mode::Zero) && effect.subset.is_none()
        {
            self.unless_plain(&effect.span, |state| state.claims().insert(effect.span.clone()));
        }
    }

    /// The failure for which work that was queued at that moment must be skipped.
    pub(super) fn spoiler(&self, effect: &Effect, queued: Moment) -> Option<Failure> {
        self.unless_plain(&effect.span, |state| {
            if !matches!(effect.mode, Mode::Read | Mode::Modify | Mode::Run)
                || !state.failed.overlaps(&effect.span)
            {
                return None;
            }
            let spoils = |mark: &&Mark| {
                !(mark.failure.was_told_by(queued) || (mark.is_of_run && effect.mode == Mode::Run))
            };
            effect.ranges().find_map(|row| {
                state.failed.overlapping(row).map(|it| it.1).find(spoils).map(|it| it.failure.clone())
            })
        })
    }

    /// Fails if a read would find the bytes of failed work, whoever has been told of that.
    pub(crate) fn require_unspoiled(&self, read: &Effect) -> crate::Result<()> {
        self.spoiler(read, Moment(0)).map_or(Ok(()), |failure| Err(failure.to_error()))
    }

    pub(super) fn succeed(&self, effect: &Effect) {
        if !matches!(effect.mode, Mode::Overwrite | Mode::Zero) {
            return;
        }
        self.unless_plain(&effect.span, |state| {
            if effect.mode == Mode::Overwrite && state.failed.overlaps(&effect.span) {
                effect.ranges().for_each(|row| state.failed.remove(row));
            }
            if state.fresh_bytes > 0 && state.written.gaps(&effect.span).next().is_some() {
                effect.ranges().for_each(|row| state.written.insert(row));
            }
            if state.written.gaps(&(0..state.fresh_bytes)).next().is_none() {
                *state = State { failed: std::mem::take(&mut state.failed), ..State::default() };
                self.is_plain.store(state.failed.is_empty(), Release);
            }
        });
    }

    pub(super) fn fail(&self, effect: &Effect, failure: &Failure) {
        if !effect.mode.writes() || effect.span.is_empty() {
            return;
        }
        let (state, now) = (&mut *self.state.lock(), Moment::now());
        self.is_plain.store(false, Release);
        let is_of_run = effect.mode == Mode::Run;
        for row in effect.ranges() {
            // A mark that would stop less work must not hide one that is still unknown.
            let is_weak = is_of_run || failure.was_told_by(now);
            let kept = state.failed.overlapping(&row).filter(|it| is_weak && !it.1.failure.was_told_by(now));
            let kept: Vec<_> = kept.map(|(range, mark)| (range.clone(), mark.clone())).collect();
            state.failed.insert(row, Mark { failure: failure.clone(), is_of_run });
            state.failed.extend(kept);
        }
    }
}
