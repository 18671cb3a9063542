//! Allocating device memory where a refusal is an ordinary answer, and so must be cheap.

use super::allocation::Allocation;
use super::heap::{Books, Heap};
use super::pool;
use crate::driver::Space;
use crate::error::{Category, Result};
use crate::order::dispatcher;
use crate::os::PAGE_BYTES;
use std::sync::Arc;

impl Heap {
    /// `None` wherever [`Self::allocate`] would be out of memory.
    pub fn try_allocate(self: Arc<Self>, bytes: u64) -> Result<Option<Allocation>> {
        self.context.check()?;
        let (may_have_room, is_any_held) = {
            let mut books = self.books.lock();
            if !self.allows(&mut books, bytes) {
                return Ok(None);
            }
            (bytes == 0 || self.may_have_room(&books, bytes), books.account(Space::Device).awaiting_work > 0)
        };
        if !is_any_held {
            return if may_have_room { self.allocate_or_none(bytes) } else { Ok(None) };
        }
        if may_have_room && let Some(allocation) = self.clone().allocate_or_none(bytes)? {
            return Ok(Some(allocation));
        }
        dispatcher::catch_up();
        if self.may_have_room(&self.books.lock(), bytes) { self.allocate_or_none(bytes) } else { Ok(None) }
    }

    fn allocate_or_none(self: Arc<Self>, bytes: u64) -> Result<Option<Allocation>> {
        match self.allocate(Space::Device, bytes) {
            Err(error) if error.category() == Category::OutOfMemory => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// After a refusal: whether the limit allows the bytes, and memory is on its way back to the driver, or
    /// may have got there since.
    pub fn awaits_cache(&self, bytes: u64) -> bool {
        let mut books = self.books.lock();
        self.allows(&mut books, bytes)
            && (books.account(Space::Device).in_transit > 0 || self.has_room_for_slab(&books, bytes))
    }

    fn may_have_room(&self, books: &Books, bytes: u64) -> bool {
        self.has_room_for_slab(books, bytes)
            || books.pools[Space::Device as usize].has_spare(pool::piece_bytes(bytes))
    }

    fn has_room_for_slab(&self, books: &Books, bytes: u64) -> bool {
        pool::least_slab_bytes(bytes) <= self.room(books, Space::Device, PAGE_BYTES)
    }

    fn allows(&self, books: &mut Books, bytes: u64) -> bool {
        bytes <= self.limit(Space::Device).saturating_sub(books.account(Space::Device).in_use)
    }
}
