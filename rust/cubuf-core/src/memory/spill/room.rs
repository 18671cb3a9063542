//! Finds the room for one request: chooses what leaves, or says what to wait for.

use super::pager::{Progress, Wait};
use super::releases::Outlook;
use super::table::Wish;
use crate::driver::Space;
use crate::error::{Category, Error, Result};
use crate::memory::heap::sharing_limit;
use crate::memory::{Account, Heap};
use crate::order::{Fence, Fences, Need};
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

fn is_shortage(error: &Error) -> bool {
    error.category() == Category::OutOfMemory
}

impl Heap {
    /// A shortage is final only if no memory was on its way before an attempt, and none set off during it.
    pub(super) fn serve(self: &Arc<Self>, asked: u64, wish: &Wish) -> Result<Progress<Fences>> {
        let attempt = || match wish {
            Wish::Buffers { needs, until } => self.bring_in(needs, until),
            &Wish::Room { space, bytes } => self.clear(space, bytes),
        };
        let missing = match (attempt(), wish) {
            (Err(error), Wish::Buffers { needs, .. }) if is_shortage(&error) => {
                self.spillables.lock().away(needs).1
            }
            (Err(error), &Wish::Room { space: Space::Device, bytes }) if is_shortage(&error) => bytes,
            (outcome, _) => return outcome,
        };
        let seen = self.spillables.lock().releases.count();
        // Later ones do not count, since on a busy device there is always one more.
        let outlook = self.outlook(0).or_else(|| self.could_fit(missing).then(|| self.outlook(asked))?);
        match outlook {
            Some(Outlook::Issued) => return Ok(Progress::Waits(Wait::ForDevice)),
            Some(Outlook::Moving) => return Ok(Progress::Waits(Wait::ForJava(Reverse(0)))),
            Some(Outlook::AwaitsAdmission) | None => {}
        }
        attempt().or_else(|error| match outlook {
            _ if !is_shortage(&error) => Err(error),
            _ if self.spillables.lock().releases.count() != seen => Ok(Progress::Waits(Wait::ForDevice)),
            Some(_) => Ok(Progress::Stuck(error)),
            None => Err(error),
        })
    }

    fn bring_in(self: &Arc<Self>, needs: &[Need], until: &Option<Fence>) -> Result<Progress<Fences>> {
        loop {
            self.context.check()?;
            if let Some(arrivals) = self.spillables.lock().grant(needs, until) {
                return Ok(Progress::Made(arrivals));
            }
            let (before, (away, missing)) = (self.accounts(), self.spillables.lock().away(needs));
            let refusal = match self.expect_room(&away).and_then(|()| self.bring_back(&away)) {
                Ok(()) => continue,
                Err(error) if is_shortage(&error) => error,
                Err(error) => return Err(error),
            };
            let refusal =
                refusal.with_note("; it is for a spilled buffer that work needs, and nothing else can go");
            if !self.could_fit(missing) {
                return Err(refusal);
            }
            if self.frees_since(&before, Space::Device) {
                return Ok(Progress::Waits(Wait::ForDevice));
            }
            // One that is back can give up its pinned copy, which lets another leave.
            let bring_one = || away.len() > 1 && away.chunks(1).any(|one| self.bring_back(one).is_ok());
            match self.spill_oldest(needs, refusal) {
                Ok(None) => {}
                Ok(Some(wait)) => return Ok(Progress::Waits(wait)),
                Err(error) if is_shortage(&error) && bring_one() => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Mapping many, only to find that the last does not fit, would be repeated for each buffer that leaves.
    fn expect_room(self: &Arc<Self>, away: &[Need]) -> Result<()> {
        let bytes = away.iter().map(|need| need.bytes).sum();
        let (used, limit) = (self.accounts()[Space::Device as usize].reserved, self.limit_in_pages());
        if away.len() <= 1 || (used + bytes <= limit && bytes <= self.context.free_memory()?) {
            return Ok(());
        }
        self.evict(&[Space::Device], 0);
        Err(self.shortage(Space::Device, bytes, used, "or the memory itself has run out"))
    }

    /// Frees one buffer or copy, since it may be the driver that has refused, and more until the limit has room.
    fn clear(self: &Arc<Self>, space: Space, bytes: u64) -> Result<Progress<Fences>> {
        let refusal =
            || self.shortage(space, bytes, self.in_use(space), "and no spillable buffer can make room");
        if space == Space::Device && !self.could_fit(bytes) {
            return Err(refusal());
        }
        loop {
            if space != Space::Device {
                self.drop_a_copy().then_some(()).ok_or_else(refusal)?;
            } else if let Some(wait) = self.spill_oldest(&[], refusal())? {
                return Ok(Progress::Waits(wait));
            }
            if self.in_use(space) + bytes <= self.limit(space) {
                return Ok(Progress::Made(Fences::new()));
            }
        }
    }

    /// Spills the idle buffer that was used longest ago, or returns what keeps it from that. If none ever could
    /// be spilled, this fails.
    fn spill_oldest(self: &Arc<Self>, spared: &[Need], mut refusal: Error) -> Result<Option<Wait>> {
        let (mut wait, mut used) = (None, 0);
        while let Some((next, id, unfinished)) = self.next_candidate(used, spared) {
            used = next;
            let busy = wait_of(&unfinished, used);
            if busy.is_some() {
                wait = wait.max(busy);
                continue;
            }
            match self.spill_making_room(id) {
                Ok(Some(true)) => return Ok(None),
                Ok(Some(false)) => wait = wait.max(Some(Wait::ForJava(Reverse(used)))),
                Ok(None) => return Ok(Some(Wait::ForDevice)),
                Err(error) if is_shortage(&error) => {
                    refusal = error.with_note("; it is for a buffer that must spill")
                }
                Err(error) => return Err(error),
            }
        }
        wait.map(Some).ok_or(refusal)
    }

    fn next_candidate(&self, used_after: u64, spared: &[Need]) -> Option<(u64, u64, Fences)> {
        let table = self.spillables.lock();
        let is_spared = |id: &u64| spared.binary_search_by_key(id, |need| need.id).is_ok();
        let (&used, &id) = table.by_age.range(used_after + 1..).find(|(_, id)| !is_spared(id))?;
        Some((used, id, table.entries[&id].unfinished()))
    }

    /// Returns as [`Self::spill`] does, or `None` if pinned memory is on its way.
    fn spill_making_room(self: &Arc<Self>, id: u64) -> Result<Option<bool>> {
        loop {
            let before = self.accounts();
            match self.spill(id) {
                Err(error) if is_shortage(&error) => {
                    if self.frees_since(&before, Space::Pinned) {
                        return Ok(None);
                    }
                    self.drop_a_copy().then_some(()).ok_or(error)?;
                }
                outcome => return outcome.map(Some),
            }
        }
    }

    /// Whether the limit would have room if all were spilled that can be.
    pub(super) fn could_fit(&self, bytes: u64) -> bool {
        let table = self.spillables.lock();
        let movable = table.spillable + table.leaving + table.arriving;
        self.in_use(Space::Device).saturating_sub(movable) + bytes <= self.limit(Space::Device)
    }

    /// A refusal sends cached memory off to be freed, which may be over by now.
    fn frees_since(&self, before: &[Account; 4], space: Space) -> bool {
        let now = self.accounts();
        sharing_limit(space)
            .iter()
            .map(|&it| (before[it as usize], now[it as usize]))
            .any(|(before, now)| before.in_transit + now.in_transit > 0 || now.reserved < before.reserved)
    }

    fn in_use(&self, space: Space) -> u64 {
        self.books.lock().total(space, |account| account.in_use)
    }
}

fn wait_of(work: &Fences, granted: u64) -> Option<Wait> {
    if !work.iter().all(Fence::is_issued) {
        return Some(Wait::ForJava(Reverse(granted)));
    }
    // Work on a lost device is over.
    let is_running = |it: &Fence| !it.stream.has_passed(it.sequence, Duration::ZERO).unwrap_or(true);
    work.iter().any(is_running).then_some(Wait::ForDevice)
}
