//! A share of a device's memory. An allocation is charged to it until its queued work has let go, so that
//! closing early takes no more than the share.

use super::allocation::Allocation;
use super::heap::Heap;
use crate::driver::{Space, code};
use crate::error::{Category, Error, Result, Shortage};
use crate::order::{self, Resource, dispatcher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

pub struct Budget {
    heap: Arc<Heap>,
    name: String,
    limit: u64,
    /// What is open, closed but held, or being allocated. Never over the limit.
    taken: AtomicU64,
    /// Rises after `taken` and falls before it.
    in_use: AtomicU64,
    peak: AtomicU64,
}

/// One allocation's part of its budget's two counts.
pub(super) struct Charge {
    budget: Arc<Budget>,
    taken: AtomicU64,
    in_use: AtomicU64,
}

impl Budget {
    pub fn new(heap: Arc<Heap>, name: String, limit: u64) -> Self {
        let (taken, in_use, peak) = Default::default();
        Self { heap, name, limit, taken, in_use, peak }
    }

    pub fn taken(&self) -> u64 {
        self.taken.load(SeqCst)
    }

    pub fn in_use(&self) -> u64 {
        self.in_use.load(SeqCst)
    }

    pub fn peak(&self) -> u64 {
        self.peak.load(SeqCst)
    }

    /// Charges `bytes` for the device memory that `allocate` gets.
    #[inline]
    pub fn charge(
        self: Arc<Self>,
        bytes: u64,
        allocate: impl FnOnce(Arc<Heap>) -> Result<Allocation>,
    ) -> Result<Arc<Allocation>> {
        self.heap.context.check()?;
        if !self.take(bytes) {
            return Err(self.shortage(bytes));
        }
        let charge = Charge::of_taken(self, bytes);
        // In place, because each move of an allocation shows in the benchmark.
        let mut outcome = allocate(charge.budget.heap.clone());
        if let Ok(allocation) = &mut outcome {
            charge.open(allocation);
        }
        outcome.map(Arc::new)
    }

    /// Like [`Heap::try_allocate`].
    pub fn try_allocate(self: Arc<Self>, bytes: u64) -> Result<Option<Allocation>> {
        self.heap.context.check()?;
        if !self.take(bytes) && !self.take_from_finished_work(bytes) {
            return Ok(None);
        }
        let charge = Charge::of_taken(self, bytes);
        let mut outcome = charge.budget.heap.clone().try_allocate(bytes);
        if let Ok(Some(allocation)) = &mut outcome {
            charge.open(allocation);
        }
        outcome
    }

    /// Like [`Heap::awaits_cache`].
    pub fn awaits_cache(&self, bytes: u64) -> bool {
        bytes <= self.room() && self.heap.awaits_cache(bytes)
    }

    fn room(&self) -> u64 {
        self.limit - self.taken()
    }

    fn take(&self, bytes: u64) -> bool {
        self.taken.fetch_update(SeqCst, SeqCst, |it| (bytes <= self.limit - it).then(|| it + bytes)).is_ok()
    }

    fn take_from_finished_work(&self, bytes: u64) -> bool {
        if bytes > self.limit - self.in_use() {
            return false;
        }
        dispatcher::catch_up();
        self.take(bytes)
    }

    fn add_in_use(&self, bytes: u64) {
        let in_use = self.in_use.fetch_add(bytes, SeqCst) + bytes;
        if in_use > self.peak() {
            self.peak.fetch_max(in_use, SeqCst);
        }
    }

    #[cold]
    fn shortage(&self, requested: u64) -> Error {
        let (name, allowed, in_use) = (&self.name, self.limit, self.in_use());
        let (used, why) = if requested > allowed - in_use {
            (in_use, "so close some of its buffers, or give it a larger limit")
        } else {
            (self.taken(), "with closed buffers that queued work still holds")
        };
        let message = format!(
            "Out of device memory in budget \"{name}\": {requested} bytes requested, {used} used of {allowed} \
             allowed, {why}"
        );
        let mut error = Error::new(Category::OutOfMemory, message).with_code(
            code::OUT_OF_MEMORY,
            code::name(code::OUT_OF_MEMORY),
            "allocate memory",
        );
        error.0.shortage = Shortage { space: Space::Device as usize, requested, used, allowed };
        error.0.budget = name.clone();
        error
    }
}

impl Charge {
    fn of_taken(budget: Arc<Budget>, bytes: u64) -> Self {
        Self { budget, taken: bytes.into(), in_use: 0.into() }
    }

    #[inline]
    fn open(mut self, allocation: &mut Allocation) {
        *self.in_use.get_mut() = *self.taken.get_mut();
        self.budget.add_in_use(*self.in_use.get_mut());
        allocation.charge = Some(self);
    }

    pub fn room(&self) -> u64 {
        self.budget.room()
    }

    pub fn require_room(&self, bytes: u64) -> Result<()> {
        if bytes <= self.room() { Ok(()) } else { Err(self.budget.shortage(bytes)) }
    }

    /// Growing, shrinking and closing must not overlap.
    pub fn grow(&self, bytes: u64) -> Result<()> {
        if !self.budget.take(bytes) {
            return Err(self.budget.shortage(bytes));
        }
        self.taken.fetch_add(bytes, SeqCst);
        self.in_use.fetch_add(bytes, SeqCst);
        self.budget.add_in_use(bytes);
        Ok(())
    }

    pub fn shrink(&self, bytes: u64) {
        for count in [&self.in_use, &self.budget.in_use, &self.taken, &self.budget.taken] {
            count.fetch_sub(bytes, SeqCst);
        }
    }

    pub fn close(&self) {
        self.budget.in_use.fetch_sub(self.in_use.swap(0, SeqCst), SeqCst);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.in_use.fetch_sub(*self.in_use.get_mut(), SeqCst);
        self.budget.taken.fetch_sub(*self.taken.get_mut(), SeqCst);
    }
}

impl Allocation {
    /// Closes this, and gives its budget the bytes back once its work is done, although the memory stays.
    pub fn discharge(&self) {
        self.close();
        if let Some(charge) = &self.charge {
            let rest = Charge::of_taken(charge.budget.clone(), charge.taken.swap(0, SeqCst));
            order::after(self.resource.pending(&Resource::EVERYTHING), move || drop(rest));
        }
    }
}
