//! What the dispatcher, or a thread that catches up, does for a stream that no thread is waiting for.

use super::{Callback, State, Stream};
use crate::order::dispatcher;
use parking_lot::MutexGuard;
use std::sync::Arc;

impl Stream {
    fn attend(self: &Arc<Self>, state: &mut State) {
        if !std::mem::replace(&mut state.attended, true) {
            dispatcher::attend(self.clone());
        }
    }

    /// Must follow every attempt to start work: the dispatcher may have seen the backlog empty meanwhile.
    pub(super) fn attend_if_needed(self: &Arc<Self>, state: &mut State) {
        let is_needed = match state.backlog.front() {
            Some(first) => state.parked != Some(first.sequence),
            None => !state.watches.is_empty(),
        };
        if is_needed {
            self.attend(state);
        }
    }

    /// For a thread that would otherwise only wait.
    pub(super) fn help(self: &Arc<Self>, state: &mut MutexGuard<State>) {
        self.advance(state);
        self.attend_if_needed(state);
    }

    /// For the dispatcher. Returns whether anything moved, and whether anything is left.
    pub(in crate::order) fn serve(self: &Arc<Self>) -> (bool, bool) {
        let mut moved = self.advance(&mut self.state.lock());
        moved |= self.fire_watches();
        // It stays on the list while any thread fires, so that a third can find it and wait for that.
        let _firing = self.firing.lock();
        let mut state = self.state.lock();
        if self.park(&mut state) {
            return (moved, false);
        }
        state.attended = !(state.backlog.is_empty() && state.watches.is_empty());
        (moved, state.attended)
    }

    /// Returns whether any was due. By then, those that another thread was firing are over too.
    pub(in crate::order) fn fire_watches(&self) -> bool {
        let first = || self.state.lock().watches.keys().next().copied();
        let mut any_was_due = false;
        // No lock is held for the poll, which can be slow.
        while let Some(sequence) = first().filter(|&it| self.timeline.poll(it).unwrap_or(true)) {
            let _firing = self.firing.lock();
            while let Some(due) = self.take_watches_up_to(sequence) {
                due.into_iter().for_each(|callback| callback());
            }
            any_was_due = true;
        }
        drop(self.firing.lock());
        any_was_due
    }

    fn take_watches_up_to(&self, sequence: u64) -> Option<Vec<Callback>> {
        self.state.lock().watches.first_entry().filter(|it| *it.key() <= sequence).map(|it| it.remove())
    }

    /// If all here waits for work that another stream has not even issued, has that stream call back.
    /// Polling a long chain of such streams would take quadratic time.
    fn park(self: &Arc<Self>, state: &mut MutexGuard<State>) -> bool {
        let Some(first) = state.backlog.front().filter(|_| !state.busy) else { return false };
        let blocker = first.after.iter().find(|fence| fence.stream.timeline.issued() < fence.sequence);
        let watches_earlier_work =
            state.watches.keys().next().is_some_and(|&watched| watched < first.sequence);
        let Some(blocker) = blocker.filter(|_| !watches_earlier_work).cloned() else { return false };
        let sequence = first.sequence;
        state.attended = false;
        if state.parked.replace(sequence) != Some(sequence) {
            let stream = self.clone();
            let resume = move || {
                let mut state = stream.state.lock();
                state.parked = None;
                stream.attend_if_needed(&mut state);
            };
            MutexGuard::unlocked(state, || blocker.stream.watch(blocker.sequence, Box::new(resume)));
        }
        true
    }

    /// Calls back once the fence has passed or the device is lost.
    pub fn watch(self: &Arc<Self>, sequence: u64, callback: Callback) {
        if self.timeline.is_known_passed(sequence) {
            return callback();
        }
        let mut state = self.state.lock();
        state.watches.entry(sequence).or_default().push(callback);
        if state.attended {
            dispatcher::nudge();
        }
        self.attend(&mut state);
    }
}
