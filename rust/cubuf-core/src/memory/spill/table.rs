//! Where each spillable buffer is, which work holds it, and who waits. No driver call is made under its lock,
//! which is taken before that of the heap's books.

use super::releases::Releases;
use crate::driver::{Block, Space};
use crate::error::Result;
use crate::memory::pages::PageRange;
use crate::memory::{Allocation, Heap};
use crate::order::{Answer, Fence, Fences, Need};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock, Weak};

#[derive(Clone, Copy, Debug, Default)]
pub struct SpillTotals {
    /// What open buffers have away from the device now.
    pub away: u64,
    pub copied_out: u64,
    pub copied_back: u64,
}

#[derive(Clone)]
pub(super) enum Wish {
    /// In order of id. They stay until the fence passes, or without one until they are closed.
    Buffers { needs: Vec<Need>, until: Option<Fence> },
    /// For an allocation that was refused. No buffer comes back until its answer is dropped.
    Room { space: Space, bytes: u64 },
}

#[derive(Clone)]
pub(super) struct Request {
    pub wish: Arc<Wish>,
    pub answer: Weak<OnceLock<Result<Fences>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// With the time of its last use.
    Device(u64),
    /// On the device for good.
    Kept,
    /// The pager is moving it out, and it still counts as in use.
    Leaving,
    Away,
}

pub(super) struct Entry {
    pub block: Block,
    pub pages: Arc<Mutex<PageRange>>,
    pub place: Place,
    /// Stays after a return, for the next spill. Nothing needs one until it has been written.
    pub copy: Option<Arc<Allocation>>,
    /// Whether the device has bytes that the copy lacks.
    pub is_dirty: bool,
    /// The copy back, which work must follow.
    pub arrival: Option<Fence>,
    /// The last work on each stream that has been let in.
    holders: Fences,
    is_open: bool,
}

impl Entry {
    pub fn unfinished(&self) -> Fences {
        self.holders.iter().chain(&self.arrival).filter(|fence| !fence.is_over()).cloned().collect()
    }

    /// A closed buffer's copy is in use no more than it is, though queued work may still need both.
    pub fn keep_copy(&mut self, copy: &Arc<Allocation>) {
        if !self.is_open {
            copy.close();
        }
        self.copy = Some(copy.clone());
    }

    fn is_on_device(&self) -> bool {
        matches!(self.place, Place::Device(_) | Place::Kept)
    }
}

/// Sizes, which may repeat.
#[derive(Default)]
pub(super) struct Sizes(BTreeMap<u64, usize>);

impl Sizes {
    pub fn insert(&mut self, bytes: u64) {
        *self.0.entry(bytes).or_default() += 1;
    }

    pub fn remove(&mut self, bytes: u64) {
        if let Some(count) = self.0.remove(&bytes).filter(|&count| count > 1) {
            self.0.insert(bytes, count - 1);
        }
    }

    pub fn largest(&self) -> Option<u64> {
        self.0.keys().next_back().copied()
    }
}

#[derive(Default)]
pub struct Table {
    pub(super) entries: HashMap<u64, Entry>,
    /// The ids of those that could be spilled, by their last use.
    pub(super) by_age: BTreeMap<u64, u64>,
    /// The size of those.
    pub(super) spillable: u64,
    /// The size of their pages.
    pub(super) spillable_pages: u64,
    /// The size of the one that is leaving, and of those that are coming back. They are in use meanwhile.
    pub(super) leaving: u64,
    pub(super) arriving: u64,
    /// The ids of those on the device that have a copy, each with whether that is up to date.
    pub(super) copies: BTreeSet<(bool, u64)>,
    /// The size of those.
    pub(super) droppable: u64,
    /// By their time of asking.
    pub(super) requests: BTreeMap<u64, Request>,
    pub(super) releases: Releases,
    pub(super) promises: Sizes,
    pub(super) totals: SpillTotals,
    /// Set while a request waits for busy buffers. New work then queues behind it, or it might never get them.
    pub(super) is_congested: bool,
    pub(super) has_pager: bool,
    sizes: Sizes,
    page_bytes: Option<u64>,
    clock: u64,
}

impl Table {
    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(super) fn in_pages(&self, bytes: u64) -> u64 {
        bytes.next_multiple_of(self.page_bytes.unwrap_or(1))
    }

    pub(super) fn is_kept(&self, need: &Need) -> bool {
        self.entries.get(&need.id).is_some_and(|entry| entry.place == Place::Kept)
    }

    /// The pages must be mapped, and counted as in use.
    pub(super) fn add(&mut self, block: Block, pages: PageRange) -> u64 {
        let id = self.tick();
        self.page_bytes = Some(pages.page_bytes());
        let entry = Entry {
            block,
            pages: Arc::new(Mutex::new(pages)),
            place: Place::Device(id),
            copy: None,
            is_dirty: false,
            arrival: None,
            holders: Fences::new(),
            is_open: true,
        };
        self.entries.insert(id, entry);
        self.by_age.insert(id, id);
        self.spillable += block.bytes;
        self.spillable_pages += self.in_pages(block.bytes);
        self.sizes.insert(block.bytes);
        id
    }

    pub(super) fn close(&mut self, heap: &Heap, id: u64) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        entry.is_open = false;
        entry.copy.iter().for_each(|copy| copy.close());
        if entry.place == Place::Away {
            self.totals.away -= entry.block.bytes;
        } else {
            heap.books.lock().account(Space::Device).in_use -= entry.block.bytes;
        }
    }

    /// Returns the entry, so that it is dropped outside the lock.
    pub(super) fn remove(&mut self, id: u64) -> Option<Entry> {
        self.change(id, |entry| entry.place = Place::Away);
        let entry = self.entries.remove(&id)?;
        self.sizes.remove(entry.block.bytes);
        Some(entry)
    }

    /// Every change of an entry goes through here, which keeps the orders and the sums in step.
    pub(super) fn change<T>(&mut self, id: u64, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let bytes = self.entries.get(&id)?.block.bytes;
        let (pages, entry) = (self.in_pages(bytes), self.entries.get_mut(&id)?);
        if let Place::Device(used) = entry.place {
            self.by_age.remove(&used);
            self.spillable -= bytes;
            self.spillable_pages -= pages;
        } else if entry.place == Place::Leaving {
            self.leaving -= bytes;
        }
        if self.copies.remove(&(!entry.is_dirty, id)) {
            self.droppable -= bytes;
        }
        let result = change(entry);
        if let Place::Device(used) = entry.place {
            self.by_age.insert(used, id);
            self.spillable += bytes;
            self.spillable_pages += pages;
        } else if entry.place == Place::Leaving {
            self.leaving += bytes;
        }
        if entry.is_on_device() && entry.copy.is_some() {
            self.copies.insert((!entry.is_dirty, id));
            self.droppable += bytes;
        }
        Some(result)
    }

    /// Those that are away, and their size.
    pub(super) fn away(&self, needs: &[Need]) -> (Vec<Need>, u64) {
        let is_away = |need: &Need| self.entries.get(&need.id).is_some_and(|it| it.place == Place::Away);
        let away = Vec::from_iter(needs.iter().copied().filter(is_away));
        let bytes = away.iter().map(|need| self.entries[&need.id].block.bytes).sum();
        (away, bytes)
    }

    pub(super) fn note_departure(&mut self, heap: &Heap, id: u64) {
        let counted = self.change(id, |entry| {
            (entry.place, entry.is_dirty) = (Place::Away, false);
            if entry.is_open { entry.block.bytes } else { 0 }
        });
        self.totals.away += counted.unwrap_or(0);
        heap.books.lock().account(Space::Device).in_use -= counted.unwrap_or(0);
    }

    /// Mapping has counted its `bytes` as in use, which they are only if it is still open. Returns whether it still
    /// has an entry.
    pub(super) fn note_return(&mut self, heap: &Heap, id: u64, bytes: u64, arrival: Option<Fence>) -> bool {
        self.arriving -= bytes;
        let now = self.tick();
        let is_open = self.change(id, |entry| {
            (entry.place, entry.arrival) = (Place::Device(now), arrival);
            entry.is_open
        });
        if is_open == Some(true) {
            self.totals.away -= bytes;
        } else {
            heap.books.lock().account(Space::Device).in_use -= bytes;
        }
        is_open.is_some()
    }

    /// Once any buffer is away: the largest size, and the pinned memory that copies would give up.
    pub(super) fn swap_needs(&self) -> Option<(u64, u64)> {
        let largest = self.sizes.largest().filter(|_| self.totals.away > 0)?;
        Some((largest, self.droppable))
    }

    pub(super) fn grant_in_passing(&mut self, wish: &Wish) -> Option<Fences> {
        let Wish::Buffers { needs, until } = wish else { return None };
        // Those that are kept are in nobody's way, and their zeroing must not come after a raw write.
        let may_pass = !self.is_congested || until.is_none() || needs.iter().all(|need| self.is_kept(need));
        may_pass.then(|| self.grant(needs, until))?
    }

    /// If all are on the device, holds them there, and returns the copies that are still bringing them.
    pub(super) fn grant(&mut self, needs: &[Need], until: &Option<Fence>) -> Option<Fences> {
        // One that is gone was withdrawn.
        if !needs.iter().all(|need| self.entries.get(&need.id).is_none_or(Entry::is_on_device)) {
            return None;
        }
        let mut arrivals = Fences::new();
        for need in needs {
            let now = self.tick();
            self.change(need.id, |entry| {
                entry.is_dirty |= need.writes;
                entry.arrival.take_if(|fence| fence.is_over());
                arrivals.extend(entry.arrival.clone());
                let Some(work) = until.as_ref().filter(|_| entry.place != Place::Kept) else {
                    return entry.place = Place::Kept;
                };
                entry.place = Place::Device(now);
                entry.holders.retain(|fence| !fence.is_over() && !Arc::ptr_eq(&fence.stream, &work.stream));
                entry.holders.push(work.clone());
            });
        }
        Some(arrivals)
    }

    /// Returns whether the pager's thread must be started.
    pub(super) fn queue(&mut self, wish: Wish, answer: &Answer) -> bool {
        let now = self.tick();
        self.requests.insert(now, Request { wish: Arc::new(wish), answer: Arc::downgrade(answer) });
        !std::mem::replace(&mut self.has_pager, true)
    }
}
