//! Allocating device memory where a refusal is an ordinary answer, and so must be cheap.

use super::allocation::Allocation;
use super::heap::{Books, Heap};
use super::pool;
use crate::driver::Space;
use crate::error::{Category, Result};
use crate::os::PAGE_BYTES;
use std::sync::Arc;

impl Heap {
    /// `None` wherever [`Self::allocate`] would be out of memory.
    pub fn try_allocate(self: Arc<Self>, bytes: u64) -> Result<Option<Allocation>> {
        self.context.check()?;
        if bytes > 0 && !self.may_have_room(bytes) {
            return Ok(None);
        }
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

    fn may_have_room(&self, bytes: u64) -> bool {
        let mut books = self.books.lock();
        self.allows(&mut books, bytes)
            && (self.has_room_for_slab(&books, bytes)
                || books.pools[Space::Device as usize].has_spare(pool::piece_bytes(bytes)))
    }

    fn has_room_for_slab(&self, books: &Books, bytes: u64) -> bool {
        pool::least_slab_bytes(bytes) <= self.room(books, Space::Device, PAGE_BYTES)
    }

    fn allows(&self, books: &mut Books, bytes: u64) -> bool {
        bytes <= self.limit(Space::Device).saturating_sub(books.account(Space::Device).in_use)
    }
}
