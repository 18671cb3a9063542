//! Starts a stream's operations, each once all that it must follow is in place.

use super::{Operation, Running, State, Stream, Task, Work};
use crate::error::{Result, catch_panic};
use crate::order::dispatcher;
use parking_lot::MutexGuard;
use std::sync::Arc;

/// A thread that issues others' work stays short of filling the driver's queue, which would block it.
const MOST_IN_FLIGHT: u64 = 384;

/// How much of a backlog one thread issues before it looks after its own affairs.
const BATCH: usize = 128;

const DEFERRED_KEPT: usize = 16;

impl Stream {
    /// Starts the next operation, with the lock released. If it is not ready, it goes back to the
    /// head of the backlog and the result is false. If it fails, it counts as done, and the error is
    /// returned if the operation is the caller's own, and otherwise deferred.
    pub(super) fn start(
        &self,
        state: &mut MutexGuard<State>,
        mut operation: Operation,
        is_callers: bool,
    ) -> Result<bool> {
        let sequence = operation.sequence;
        state.busy = true;
        let ready = MutexGuard::unlocked(state, || {
            if !self.prepare(&mut operation) {
                return None;
            }
            Some(match operation.work {
                Work::Task(_) => Ok(()),
                _ => self.issue(&mut operation, is_callers),
            })
        });
        state.busy = false;
        let Some(outcome) = ready else {
            state.backlog.push_front(operation);
            return Ok(false);
        };
        if let Work::Task(task) = operation.work {
            if state.abandoned.remove(&sequence) {
                self.end_task(sequence, task.foreign);
            } else {
                state.busy = true;
                state.running =
                    Some(Running { sequence, foreign: task.foreign, lost_input: operation.lost_input });
                task.token.inspect(|&token| dispatcher::post(token));
            }
        }
        outcome.map(|()| true)
    }

    /// Returns whether all that the operation must follow is done, or ordered on the device.
    fn prepare(&self, operation: &mut Operation) -> bool {
        let (on_cpu, foreign) = match operation.work {
            Work::Task(task) => (!task.foreign, task.foreign),
            _ => (false, false),
        };
        let Operation { after, lost_input, .. } = operation;
        after.retain(|fence| {
            let other = &fence.stream.timeline;
            if other.is_known_passed(fence.sequence)
                || (!on_cpu && self.timeline.follow(other, fence.sequence))
            {
                return false;
            }
            !other.poll(fence.sequence).unwrap_or_else(|fault| {
                *lost_input = Some(fault);
                true
            })
        });
        if !after.is_empty() {
            return false;
        }
        if on_cpu {
            // On a lost device the task learns of the fault when it asks for its turn.
            return self.timeline.poll(operation.sequence - 1).unwrap_or(true);
        }
        if operation.mark_before || foreign {
            self.timeline.mark();
        }
        true
    }

    fn issue(&self, operation: &mut Operation, is_callers: bool) -> Result<()> {
        let mut outcome =
            match (operation.lost_input.take(), std::mem::replace(&mut operation.work, Work::Nothing)) {
                (Some(fault), _) => Err(fault),
                (None, Work::Device(issue)) => catch_panic(|| issue(&self.timeline)),
                (None, _) => Ok(()),
            };
        // Before its fence can pass, so that no waiter misses it.
        if !is_callers && let Err(error) = std::mem::replace(&mut outcome, Ok(())) {
            let deferred = &mut self.state.lock().deferred;
            deferred.push_back((operation.sequence, error));
            deferred.truncate(DEFERRED_KEPT);
        }
        self.timeline.set_issued(operation.sequence);
        if operation.mark_after {
            self.timeline.mark();
        }
        outcome
    }

    fn end_task(&self, sequence: u64, foreign: bool) {
        // In this order, so that no poll finds it issued but not passed, and asks the driver.
        if !foreign && self.timeline.is_known_passed(sequence - 1) {
            self.timeline.set_passed(sequence);
        }
        self.timeline.set_issued(sequence);
    }

    /// Issues what it can of the backlog, and returns whether that was anything.
    pub(super) fn advance(&self, state: &mut MutexGuard<State>) -> bool {
        if self.context().has_stopped() {
            return Self::give_up_backlog(state);
        }
        for started in 0..BATCH {
            if state.busy || state.backlog.is_empty() {
                return started > 0;
            }
            let far_behind = self.timeline.issued().saturating_sub(MOST_IN_FLIGHT);
            if !self.timeline.is_known_passed(far_behind) {
                if !MutexGuard::unlocked(state, || self.timeline.poll(far_behind).unwrap_or(false)) {
                    return started > 0;
                }
                continue;
            }
            let Some(operation) = state.backlog.pop_front() else { break };
            if matches!(self.start(state, operation, false), Ok(false)) {
                return started > 0;
            }
        }
        true
    }

    /// Tasks get their turn, only to learn of the fault, so that whoever waits for them is told.
    fn give_up_backlog(state: &mut State) -> bool {
        let any = !state.backlog.is_empty();
        for operation in state.backlog.drain(..) {
            if let Work::Task(Task { token: Some(token), .. }) = operation.work {
                dispatcher::post(token);
            }
        }
        any
    }

    /// Ends a task, or abandons it before its turn. Later work still follows what it would have.
    pub fn finish_task(self: &Arc<Self>, sequence: u64) {
        let mut state = self.state.lock();
        let Some(running) = state.running.take_if(|running| running.sequence == sequence) else {
            state.abandoned.insert(sequence);
            return;
        };
        self.end_task(sequence, running.foreign);
        if running.foreign {
            MutexGuard::unlocked(&mut state, || self.timeline.mark());
        }
        state.busy = false;
        self.help(&mut state);
        drop(state);
        dispatcher::nudge();
    }
}
