//! Bounded waits for a stream's work.

use super::{Stream, Weight};
use crate::error::Result;
use std::sync::Arc;
use std::time::{Duration, Instant};

impl Stream {
    /// Polls for at most `spin`, and meanwhile moves the backlog along.
    pub fn has_passed(self: &Arc<Self>, sequence: u64, spin: Duration) -> Result<bool> {
        spin_until(spin, || {
            if self.timeline.issued() < sequence {
                self.help(&mut self.state.lock());
            }
            self.timeline.poll(sequence)
        })
    }

    /// Blocks, so it is only for brief work that has been issued. It fails only with the device.
    pub(crate) fn wait_for(self: &Arc<Self>, sequence: u64, spin: Duration, pause: Duration) -> Result<()> {
        while !self.has_passed(sequence, spin)? {
            std::thread::sleep(pause);
        }
        Ok(())
    }

    /// Spins for a moment on short work that was the last to be queued. If it is done, this fails as
    /// [`Self::take_failure`] does, or returns true.
    pub fn finish_soon(&self, sequence: u64) -> Result<bool> {
        if self.passes_soon(sequence)? { self.take_failure().map(|()| true) } else { Ok(false) }
    }

    /// Like [`Self::finish_soon`], but it returns false for a failure, and leaves that to a later wait.
    pub fn succeeds_soon(&self, sequence: u64) -> Result<bool> {
        Ok(self.passes_soon(sequence)? && self.state.lock().untaken.is_none())
    }

    fn passes_soon(&self, sequence: u64) -> Result<bool> {
        // The signal that is spun on is itself queued, which makes a later poll a microsecond late.
        let is_long = self.state.lock().last_weight == Weight::Long;
        Ok(!is_long && self.timeline.spin_on_last(sequence)?)
    }

    /// Like [`Self::has_passed`], for a task's turn. It fails if the task must be skipped.
    pub fn is_task_ready(self: &Arc<Self>, sequence: u64, spin: Duration) -> Result<bool> {
        spin_until(spin, || {
            let mut state = self.state.lock();
            self.help(&mut state);
            let turn = match state.running.as_ref().filter(|running| running.sequence == sequence) {
                Some(running) => running.spoiler.as_ref().map_or(Ok(true), |it| Err(it.to_error())),
                None => Ok(false),
            };
            drop(state);
            self.context().check().and(turn)
        })
    }
}

fn spin_until(spin: Duration, mut probe: impl FnMut() -> Result<bool>) -> Result<bool> {
    /// After this the thread offers its core between polls, which costs a system call each.
    const GREEDY: Duration = Duration::from_micros(50);
    let mut start = None;
    while !probe()? {
        let waited = start.get_or_insert_with(Instant::now).elapsed();
        if waited >= spin {
            return Ok(false);
        }
        if waited < GREEDY { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
    Ok(true)
}
