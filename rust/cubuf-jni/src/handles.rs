//! The numbers by which Java knows native objects. A stale one finds nothing, so it can do no harm.

use crate::convert::crossing;
use crate::wire::NONE;
use cubuf_core::driver::Event;
use cubuf_core::graph::{Graph, Recording};
use cubuf_core::kernel::{Kernel, Module};
use cubuf_core::memory::{Allocation, Budget, Heap, Ticket};
use cubuf_core::order::{Pending, Stream};
use cubuf_core::transfer::{QueuedShort, Transfer};
use cubuf_core::{Error, Result};
use once_cell::sync::Lazy;
use parking_lot::RwLock;
use slotmap::{DefaultKey, Key, KeyData, SlotMap};
use std::sync::Arc;

/// Declares the tables. An `Arc` crosses as its handle: looked up on the way in, added on the way out.
macro_rules! tables {
    ($($table:ident: $type:ty = $label:literal;)*) => {$(
        pub static $table: Handles<$type> = Handles::new($label);
        crossing!(Arc<$type> as i64, from |_, handle| $table.get(handle), into |_, object| $table.add(object));
    )*};
}

tables! {
    DEVICES: Heap = "device";
    ALLOCATIONS: Allocation = "buffer";
    BUDGETS: Budget = "budget";
    STREAMS: Stream = "stream";
    PENDING: Pending = "wait";
    TICKETS: Ticket = "wait";
    TRANSFERS: Transfer = "transfer";
    QUEUED_SHORTS: QueuedShort = "copy";
    TIMERS: Event = "event";
    MODULES: Module = "module";
    KERNELS: Kernel = "kernel's module";
    RECORDINGS: Recording = "recording stream";
    GRAPHS: Graph = "graph";
}

crossing!(Option<Pending> as i64, into |_, pending| pending.map_or(NONE, |it| PENDING.add(it)));
crossing!(Option<QueuedShort> as i64, into |_, copy| copy.map_or(NONE, |it| QUEUED_SHORTS.add(it)));
crossing!(Option<Ticket> as i64, into |_, ticket| ticket.map_or(NONE, |it| TICKETS.add(it)));

pub struct Handles<T> {
    label: &'static str,
    objects: Lazy<RwLock<SlotMap<DefaultKey, Arc<T>>>>,
}

fn key(handle: i64) -> DefaultKey {
    KeyData::from_ffi(handle as u64).into()
}

impl<T> Handles<T> {
    const fn new(label: &'static str) -> Self {
        Self { label, objects: Lazy::new(RwLock::default) }
    }

    /// A handle is never 0.
    pub fn add(&self, object: impl Into<Arc<T>>) -> i64 {
        let object = object.into();
        self.objects.write().insert(object).data().as_ffi() as i64
    }

    pub fn find(&self, handle: i64) -> Option<Arc<T>> {
        self.objects.read().get(key(handle)).cloned()
    }

    pub fn get(&self, handle: i64) -> Result<Arc<T>> {
        self.find(handle).ok_or_else(|| Error::closed(self.label))
    }

    pub fn get_both(&self, first: i64, second: i64) -> Result<(Arc<T>, Arc<T>)> {
        let objects = self.objects.read();
        let both = objects.get(key(first)).zip(objects.get(key(second)));
        both.map(|(first, second)| (first.clone(), second.clone())).ok_or_else(|| Error::closed(self.label))
    }

    pub fn release(&self, handle: i64) -> Result<()> {
        drop(self.remove(handle));
        Ok(())
    }

    /// Returns the object, so that it is dropped outside the lock.
    pub fn remove(&self, handle: i64) -> Option<Arc<T>> {
        self.objects.write().remove(key(handle))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_handle_does_not_find_the_next_object_in_its_place() {
        let handles = Handles::<&str>::new("word");
        let stale = handles.add("first");
        handles.remove(stale);
        let fresh = handles.add("second");
        assert_eq!(*handles.get(fresh).unwrap(), "second");
        for wrong in [stale, 0, -1] {
            assert_eq!(handles.get(wrong).unwrap_err().to_string(), "The word is closed");
        }
    }
}
