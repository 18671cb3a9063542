//! One allocation, whose memory goes back when it is dropped and its queued work is done.

use super::budget::Charge;
use super::growth::Growth;
use super::heap::Heap;
use super::pool::Piece;
use super::whereabouts::Whereabouts;
use crate::driver::{Address, Block, Context, Object, Space};
use crate::error::{Error, Result};
use crate::order::{self, Access, Contents, Effect, Mode, Resource, dispatcher};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

/// Something else that owns memory, and whose work may touch it at any time: a module.
pub trait Owner: Send + Sync {
    fn resource(&self) -> &Resource;
}

pub(super) enum Backing {
    /// Nothing, or another library's memory.
    Unowned,
    Piece(Piece),
    /// A block straight from the driver: managed, or device memory that can be exported.
    Whole(Block),
    /// A pinned block straight from the driver, which counts as managed memory.
    MappedAsManaged,
    /// The token is posted once the driver has let go.
    Registered {
        read_only: bool,
        idle: u64,
        token: u64,
    },
    Imported(Block),
    /// Dropping it gives its pages back.
    Growable(Box<Growth>),
    /// Its id in the heap's table.
    Spillable(u64),
    Owned(Arc<dyn Owner>),
}

pub struct Allocation {
    pub(super) heap: Arc<Heap>,
    space: Space,
    block: Block,
    pub(super) backing: Backing,
    pub(super) resource: Resource,
    /// Whether the accounts say that this is on its way back.
    awaited: AtomicBool,
    /// Set for managed memory that takes hints.
    pub(super) whereabouts: Option<Box<Mutex<Whereabouts>>>,
    /// Set if it counts against a budget.
    pub(super) charge: Option<Charge>,
}

impl Allocation {
    pub(super) fn new(heap: Arc<Heap>, space: Space, block: Block, backing: Backing) -> Self {
        // Memory from elsewhere counts as written.
        let is_own = matches!(backing, Backing::Piece(_) | Backing::Spillable(_)) || space == Space::Managed;
        let fresh_bytes = if is_own && heap.settings.zeroes { block.bytes } else { 0 };
        Self::with_fresh(heap, space, block, backing, fresh_bytes)
    }

    pub(super) fn with_fresh(
        heap: Arc<Heap>,
        space: Space,
        block: Block,
        backing: Backing,
        fresh_bytes: u64,
    ) -> Self {
        let (resource, awaited) = (Resource::new("buffer", fresh_bytes), AtomicBool::new(false));
        Self { heap, space, block, backing, resource, awaited, whereabouts: None, charge: None }
    }

    pub(super) fn empty(heap: Arc<Heap>, space: Space) -> Self {
        // A view needs an address that is not null, though it never reads it.
        Self::new(heap, space, Block { device: 0, host: super::pool::ALIGNMENT, bytes: 0 }, Backing::Unowned)
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.heap.context
    }

    pub(crate) fn heap(&self) -> &Heap {
        &self.heap
    }

    pub fn space(&self) -> Space {
        self.space
    }

    /// The space whose account and limit this counts against.
    fn booked_space(&self) -> Space {
        if matches!(self.backing, Backing::MappedAsManaged) { Space::Managed } else { self.space }
    }

    /// Fails if the range is not within the allocation.
    #[inline]
    pub fn part(&self, offset: u64, bytes: u64) -> Result<Block> {
        if offset > self.block.bytes || bytes > self.block.bytes - offset {
            return Err(self.outside(offset, bytes));
        }
        Ok(self.block.part(offset, bytes))
    }

    #[cold]
    fn outside(&self, offset: u64, bytes: u64) -> Error {
        let size = self.block.bytes;
        Error::bounds(format!("{bytes} bytes from offset {offset} are outside a buffer of {size} bytes"))
    }

    /// Like [`Self::part`], and fails if the CPU cannot reach it.
    pub fn host_part(&self, offset: u64, bytes: u64) -> Result<Block> {
        let part = self.part(offset, bytes)?;
        if part.host == 0 {
            Err(Error::unsupported("The CPU cannot reach device memory; copy it"))
        } else {
            Ok(part)
        }
    }

    pub fn block(&self) -> Block {
        self.block
    }

    /// The address to give to a copy.
    pub(crate) fn address(&self) -> Address {
        if self.space.is_page_locked() {
            Address::Host(self.block.host)
        } else {
            Address::Device(self.block.device)
        }
    }

    /// Whether a read may still be queued after its call has returned. Another owner may free its memory then,
    /// and a read that waits for spilled memory could fail a second time.
    pub(crate) fn can_have_a_read_left_behind(&self) -> bool {
        !matches!(self.backing, Backing::Unowned | Backing::Imported(_) | Backing::Spillable(_))
    }

    pub fn require_writable(&self) -> Result<()> {
        match self.backing {
            Backing::Registered { read_only: true, .. } => {
                Err(Error::argument("The target was registered read-only"))
            }
            _ => Ok(()),
        }
    }

    /// Describes a use of this memory, for ordering.
    #[inline(always)]
    pub fn access(self: &Arc<Self>, offset: u64, bytes: u64, mode: Mode) -> Result<Access<'_>> {
        self.part(offset, bytes)?;
        if mode.writes() {
            self.require_writable()?;
        }
        Ok(self.checked_access(offset, bytes, mode))
    }

    /// For a range that is within this, and a mode that it allows. A `Result` this large is slow to return.
    #[inline(always)]
    pub(crate) fn checked_access(self: &Arc<Self>, offset: u64, bytes: u64, mode: Mode) -> Access<'_> {
        let effect = |start| Effect { mode, span: start..start + bytes, subset: None };
        match &self.backing {
            // An owner's own work counts as reading it, so only a write is ordered with that work.
            Backing::Owned(owner) => {
                Access { writes: true, effect: effect(self.block.device + offset), ..owner.resource().run() }
            }
            _ => Access {
                resource: &self.resource,
                range: offset..offset + bytes,
                writes: mode.writes(),
                effect: effect(offset),
                memory: Some(self),
            },
        }
    }

    pub(crate) fn contents(&self) -> &Arc<Contents> {
        self.resource.contents()
    }

    pub fn require_open(&self) -> Result<()> {
        self.context().check()?;
        self.resource.require_open()
    }

    /// Refuses new work. The memory stays until this is dropped.
    pub fn close(&self) {
        let counted = matches!(
            self.backing,
            Backing::Piece(_) | Backing::Whole(_) | Backing::MappedAsManaged | Backing::Registered { .. }
        ) || matches!(self.backing, Backing::Growable(_));
        if !self.resource.close() {
            return;
        }
        if let Backing::Spillable(id) = self.backing {
            self.heap.uncount_spillable(id);
            self.charge.iter().for_each(Charge::close);
        } else if counted {
            // A size changes only under this lock, and only while it is open.
            let mut books = self.heap.books.lock();
            books.account(self.booked_space()).in_use -= self.size();
            self.charge.iter().for_each(Charge::close);
        }
    }

    /// Closes this while work, or a call on another thread, still has it. Allocations then wait for it.
    pub fn close_in_use(&self) {
        if !self.awaited.swap(true, SeqCst) {
            self.heap.books.lock().account(self.booked_space()).awaiting_work += 1;
        }
        self.close();
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (space, block, fences) = (self.booked_space(), self.block, self.resource.outstanding());
        let is_free = fences.is_empty() && !*self.awaited.get_mut();
        if is_free && let Backing::Piece(piece) = self.backing {
            // The usual case takes the heap's lock only once.
            let in_use = if self.resource.close_alone() { block.bytes } else { 0 };
            return self.heap.give_back(space, piece, in_use);
        }
        if is_free {
            self.close()
        } else {
            self.close_in_use()
        }
        let backing = std::mem::replace(&mut self.backing, Backing::Unowned);
        if is_free {
            // SAFETY: the allocation is gone, and no work is queued on it.
            return unsafe { release(&self.heap, space, block, backing) };
        }
        let (heap, charge) = (self.heap.clone(), self.charge.take());
        let expected = heap.expect_release(&fences);
        order::after(fences, move || {
            // SAFETY: the allocation is gone, and its work is done or will never run.
            unsafe { release(&heap, space, block, backing) };
            drop(charge);
            heap.books.lock().account(space).awaiting_work -= 1;
            drop(expected);
        });
    }
}

/// # Safety
/// Nothing may use the memory any more.
unsafe fn release(heap: &Arc<Heap>, space: Space, block: Block, backing: Backing) {
    // SAFETY: the caller's promise.
    unsafe {
        match backing {
            Backing::Unowned | Backing::Owned(_) => {}
            Backing::Growable(growth) => drop(growth),
            Backing::Spillable(id) => heap.retire_spillable(id),
            Backing::Piece(piece) => heap.give_back(space, piece, 0),
            Backing::Whole(whole) => {
                let context = heap.context.clone();
                let managed = if space == Space::Managed { whole.bytes } else { 0 };
                let uncount = move || _ = context.managed_bytes.fetch_sub(managed, SeqCst);
                heap.release(space, Object::Memory(space, whole), whole.bytes, uncount);
            }
            Backing::MappedAsManaged => {
                heap.release(space, Object::Memory(Space::Pinned, block), block.bytes, || {})
            }
            Backing::Registered { idle, token, .. } => {
                dispatcher::post(idle);
                heap.release(space, Object::Registration(block), block.bytes, move || {
                    dispatcher::post(token)
                });
            }
            Backing::Imported(whole) => heap.release(space, Object::Import(whole), 0, || {}),
        }
    }
}
