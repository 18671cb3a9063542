//! Starts a stream's operations, each once all that it must follow is in place.

use super::outcome::Outcome;
use super::{Operation, Running, State, Stream, Task, Work};
use crate::error::{Result, catch_panic};
use crate::order::{Failure, Fence, Witness, dispatcher};
use parking_lot::MutexGuard;
use std::sync::Arc;

/// A thread that issues others' work stays short of filling the driver's queue, which would block it.
const MOST_IN_FLIGHT: u64 = 384;

/// How much of a backlog one thread issues before it looks after its own affairs.
const BATCH: usize = 128;

impl Fence {
    /// Whether its work cannot start until a pager has answered it, or work that it follows.
    pub fn awaits_admission(&self) -> bool {
        let mut next = self.clone();
        while !next.is_issued() {
            let state = next.stream.state.lock();
            let Some(first) = state.backlog.front().filter(|_| !state.busy) else { return false };
            let Some(blocker) = first.after.iter().find(|it| !it.is_issued()).cloned() else {
                return first.admission.as_ref().is_some_and(|it| it.is_unanswered());
            };
            drop(state);
            next = blocker;
        }
        false
    }
}

impl Stream {
    /// Starts the next operation, with the lock released. If it is not ready, it goes back to the
    /// head of the backlog and the result is false. If it fails, it counts as done, and the error is
    /// returned if the operation is the caller's own, and otherwise noted.
    pub(super) fn start(
        &self,
        state: &mut MutexGuard<State>,
        mut operation: Operation,
        is_callers: bool,
    ) -> Result<bool> {
        let sequence = operation.sequence;
        state.busy = true;
        // A task that has ended needs no memory.
        operation.admission.take_if(|_| state.abandoned.contains_key(&sequence));
        let ready = MutexGuard::unlocked(state, || {
            if !self.prepare(&mut operation) {
                return None;
            }
            let lost_input = operation.lost_input.take().map(|fault| Failure::new(fault, false));
            let spoiler = lost_input.or_else(|| operation.effects.as_ref()?.spoiler());
            Some(match operation.work {
                Work::Task(_) => (spoiler, Ok(())),
                _ => (None, self.issue(&mut operation, spoiler, is_callers)),
            })
        });
        state.busy = false;
        let Some((spoiler, outcome)) = ready else {
            state.backlog.push_front(operation);
            return Ok(false);
        };
        if let Work::Task(task) = operation.work {
            let running = Running { sequence, foreign: task.foreign, effects: operation.effects, spoiler };
            if let Some(failure) = state.abandoned.remove(&sequence) {
                self.end_task(state, running, failure);
            } else {
                (state.busy, state.running) = (true, Some(running));
                task.token.inspect(|&token| dispatcher::post(token));
            }
        }
        outcome.map(|()| true)
    }

    /// Returns whether all that the operation must follow is done, or ordered on the device.
    fn prepare(&self, operation: &mut Operation) -> bool {
        let (on_cpu, foreign) = match operation.work {
            Work::Task(task) => (!task.foreign, task.foreign),
            Work::Host(_) => (true, false),
            _ => (false, false),
        };
        // On a lost device the task learns of the fault when it asks for its turn.
        let is_ready = self.follow(operation, on_cpu)
            && (!on_cpu || self.timeline.poll(operation.sequence - 1).unwrap_or(true))
            && (operation.admission.is_none() || self.admit(operation, on_cpu));
        if is_ready && !on_cpu && (operation.mark_before || foreign) {
            self.timeline.mark();
        }
        is_ready
    }

    /// This comes last, so that work holds spillable memory only once nothing else can keep it waiting.
    #[inline(never)]
    fn admit(&self, operation: &mut Operation, on_cpu: bool) -> bool {
        let Operation { admission, sequence, after, lost_input, .. } = operation;
        match admission.as_mut().map_or(Ok(true), |it| it.poll(*sequence, after)) {
            Ok(false) => return false,
            Ok(true) => {}
            Err(refusal) => *lost_input = Some(refusal),
        }
        *admission = None;
        self.follow(operation, on_cpu)
    }

    #[inline]
    fn follow(&self, operation: &mut Operation, on_cpu: bool) -> bool {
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
        after.is_empty()
    }

    fn issue(&self, operation: &mut Operation, spoiler: Option<Failure>, is_callers: bool) -> Result<()> {
        let is_on_cpu = matches!(operation.work, Work::Host(_));
        let result = match std::mem::replace(&mut operation.work, Work::Nothing) {
            Work::Device(issue) if spoiler.is_none() => catch_panic(|| issue(&self.timeline)),
            Work::Host(work) if spoiler.is_none() => {
                work();
                Ok(())
            }
            _ => Ok(()),
        };
        let outcome = match (spoiler, &result) {
            (Some(spoiler), _) => Outcome::Skipped(spoiler),
            (None, Err(error)) => Outcome::Failed(Failure::new(error.clone(), false)),
            (None, Ok(())) => Outcome::Done,
        };
        operation.effects.iter().for_each(|effects| effects.settle(&outcome));
        match outcome {
            Outcome::Done => {}
            Outcome::Failed(failure) if is_callers => failure.tell(Witness::Caller),
            _ => self.note(&mut self.state.lock(), operation.sequence, outcome),
        }
        self.set_issued(operation.sequence, is_on_cpu);
        if operation.mark_after {
            self.timeline.mark();
        }
        if is_callers { result } else { Ok(()) }
    }

    fn end_task(&self, state: &mut State, task: Running, failure: Option<Failure>) {
        // A task that was stopped has skipped nothing.
        let outcome =
            failure.map(Outcome::Failed).or(task.spoiler.map(Outcome::Skipped)).unwrap_or(Outcome::Done);
        task.effects.iter().for_each(|effects| effects.settle(&outcome));
        self.note(state, task.sequence, outcome);
        self.set_issued(task.sequence, !task.foreign);
    }

    fn set_issued(&self, sequence: u64, was_on_cpu: bool) {
        // In this order, so that no poll finds it issued but not passed, and asks the driver.
        if was_on_cpu && self.timeline.is_known_passed(sequence - 1) {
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
    pub fn finish_task(self: &Arc<Self>, sequence: u64, failure: Option<Failure>) {
        self.finish_task_and(sequence, failure, Self::help);
    }

    /// For a watch, which must be brief, and so leaves the later work to the dispatcher.
    pub(crate) fn finish_task_briefly(self: &Arc<Self>, sequence: u64, failure: Option<Failure>) {
        self.finish_task_and(sequence, failure, |stream, state| stream.attend_if_needed(state));
    }

    fn finish_task_and(
        self: &Arc<Self>,
        sequence: u64,
        failure: Option<Failure>,
        go_on: impl FnOnce(&Arc<Self>, &mut MutexGuard<State>),
    ) {
        let mut state = self.state.lock();
        let Some(running) = state.running.take_if(|running| running.sequence == sequence) else {
            state.abandoned.insert(sequence, failure);
            return;
        };
        let is_foreign = running.foreign;
        self.end_task(&mut state, running, failure);
        if is_foreign {
            MutexGuard::unlocked(&mut state, || self.timeline.mark());
        }
        state.busy = false;
        go_on(self, &mut state);
        drop(state);
        dispatcher::nudge();
    }
}
