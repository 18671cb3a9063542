//! The pinned memory that transfers pass through: slabs of 32 cells, lent a chunk at a time.
//!
//! Nobody ever waits for it, so a transfer that stands still holds up no other. The directions keep
//! apart, and large copies move on through the memory: the bus, and streaming stores, are slow on
//! lines that a core has just had.

use super::line::{Line, Place};
use crate::driver::{Block, Context, Object, Space};
use crate::error::{Category, Error, Result};
use crate::os::{self, Pages};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

/// The unit of every size in a transfer. Tests use a smaller one.
pub const CELL_BYTES: u64 = 128 << 10;
pub const SLAB_CELLS: u64 = u32::BITS as u64;
/// For the whole process.
const MOST_BYTES: u64 = 128 << 20;
/// What uploads, and downloads, move through: more than a dozen cores' own caches keep of it, where the
/// bus is slow, and little enough to stay in the shared one, where it is fastest. In an upload the
/// source takes half of those caches, while a download streams its target past them.
const WINDOW_SLABS: [usize; 2] = [6, 10];
/// With less, an upload's chunk would still be in its core's own cache when the bus came for it.
const LEAST_WINDOW_CELLS: u64 = 2 * SLAB_CELLS;
/// A slab that is only wanted for moving on is pinned once this many slabs' worth has paid for it.
const SLABS_TO_EARN_ONE: u64 = 8;
const CHUNKS_TO_BE_ALONE: u32 = 8;

static RESERVED: AtomicU64 = AtomicU64::new(0);
static POOLS: Mutex<Vec<Weak<Staging>>> = Mutex::new(Vec::new());

/// From the host's side to the regions, or back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Upload,
    Download,
}

impl Direction {
    pub fn reversed(self) -> Self {
        if self == Self::Upload { Self::Download } else { Self::Upload }
    }
}

/// The staging memory of the whole process.
pub fn reserved_bytes() -> u64 {
    RESERVED.load(Relaxed)
}

struct Slab {
    context: Arc<Context>,
    block: Block,
    /// A bit for each cell.
    taken: u32,
}

impl Slab {
    fn pin(context: &Arc<Context>, bytes: u64) -> Option<Self> {
        let within_budget = |reserved| Some(reserved + bytes).filter(|&sum| sum <= MOST_BYTES);
        RESERVED.fetch_update(Relaxed, Relaxed, within_budget).inspect_err(|_| free_idle_slabs()).ok()?;
        let pinned = context.call("pin staging memory", |driver| driver.allocate(Space::Pinned, bytes));
        let block = pinned.inspect_err(|error| {
            log::debug!("{error}");
            RESERVED.fetch_sub(bytes, Relaxed);
        });
        Some(Self { context: context.clone(), block: block.ok()?, taken: 0 })
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        let (context, block) = (self.context.clone(), self.block);
        self.context.in_background(move || {
            // SAFETY: a slab is dropped only with no cell taken, since each slot keeps the pool.
            unsafe { context.release(Object::Memory(Space::Pinned, block)) };
            RESERVED.fetch_sub(block.bytes, Relaxed);
        });
    }
}

/// So that pools which were busy once cannot keep the whole budget from one that is busy now.
fn free_idle_slabs() {
    let pools: Vec<_> = POOLS.lock().iter().filter_map(Weak::upgrade).collect();
    let unused = pools.iter().flat_map(|pool| &pool.shelves).filter(|shelf| shelf.users.load(Relaxed) == 0);
    let spare = |shelf: &Shelf| {
        let Cells { slabs, window_slabs, .. } = &mut *shelf.cells.lock();
        // All that a crowd has left beyond the window, or else one.
        let count = slabs.len().saturating_sub(*window_slabs).max(1);
        std::iter::from_fn(|| slabs.pop_if(|slab| slab.taken == 0)).take(count).collect::<Vec<_>>()
    };
    drop(unused.map(spare).find(|slabs| !slabs.is_empty()));
}

#[derive(Default)]
struct Cells {
    slabs: Vec<Slab>,
    window_slabs: usize,
    /// The cell after the last that was taken in moving on.
    next: u64,
    taken_since_growth: u64,
}

impl Cells {
    /// Returns the slab's address and the first cell. `count` is a power of two.
    fn take(&mut self, count: u64, moves_on: bool) -> Option<(u64, u64)> {
        let all = self.slabs.len() as u64 * SLAB_CELLS;
        let window = all.min(self.window_slabs as u64 * SLAB_CELLS);
        let start = if moves_on { self.next.next_multiple_of(count).min(window) } else { 0 };
        let mut places =
            [start..window, 0..start, window..all].into_iter().flat_map(|it| it.step_by(count as usize));
        let first = places.find(|&at| self.slabs[(at / SLAB_CELLS) as usize].taken & mask(at, count) == 0)?;
        if moves_on && first < window {
            self.next = first + count;
            self.taken_since_growth += count;
        }
        let slab = &mut self.slabs[(first / SLAB_CELLS) as usize];
        slab.taken |= mask(first, count);
        Some((slab.block.host, first % SLAB_CELLS))
    }

    fn has_earned_a_slab(&self) -> bool {
        self.slabs.len() < self.window_slabs && self.taken_since_growth >= SLABS_TO_EARN_ONE * SLAB_CELLS
    }
}

fn mask(first: u64, count: u64) -> u32 {
    u32::MAX >> (SLAB_CELLS - count) << (first % SLAB_CELLS)
}

#[derive(Default)]
struct Shelf {
    cells: Mutex<Cells>,
    /// The transfers that are larger than a cell, and not waiting in a line.
    users: AtomicU64,
    /// The chunks that have been sent from it.
    sent: AtomicU64,
    /// The part of them that uploads without a place in a line sent.
    sent_out_of_line: AtomicU64,
}

/// One for the GPUs of each NUMA node, since pinned memory is portable, and one for each host device.
pub struct Staging {
    /// `None` for a host device.
    numa_node: Option<i32>,
    pub cell_bytes: u64,
    shelves: [Shelf; 2],
    /// By the UUID of the GPU, since each has a bus of its own.
    lines: Mutex<HashMap<u128, Line>>,
}

impl Staging {
    pub(super) fn of(context: &Context, cell_bytes: u64) -> Arc<Self> {
        let numa_node = (!context.is_host()).then(|| context.capabilities().numa_node);
        let mut pools = POOLS.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        let known = numa_node
            .and_then(|_| pools.iter().filter_map(Weak::upgrade).find(|it| it.numa_node == numa_node));
        known.unwrap_or_else(|| {
            let shelves = WINDOW_SLABS.map(|window_slabs| Shelf {
                cells: Mutex::new(Cells { window_slabs, ..Cells::default() }),
                ..Shelf::default()
            });
            let pool = Arc::new(Self { numa_node, cell_bytes, shelves, lines: Mutex::default() });
            pools.push(Arc::downgrade(&pool));
            pool
        })
    }
}

/// One transfer's use of a pool.
pub struct Share {
    pool: Arc<Staging>,
    direction: Direction,
    is_large: bool,
    /// Asking for every chunk would make a slow copy slower still.
    was_refused: bool,
    is_user: bool,
    /// The shelf's counts after this transfer's last chunk.
    last_sent: u64,
    last_sent_out_of_line: u64,
    /// How many more of its chunks must follow one another before it counts as alone.
    contested_for: u32,
}

impl Share {
    pub fn new(pool: Arc<Staging>, direction: Direction, bytes: u64) -> Self {
        let is_large = bytes > pool.cell_bytes;
        let shelf = &pool.shelves[direction as usize];
        let mut share = Self {
            last_sent: shelf.sent.load(Relaxed),
            last_sent_out_of_line: shelf.sent_out_of_line.load(Relaxed),
            pool,
            direction,
            is_large,
            was_refused: false,
            is_user: false,
            contested_for: 0,
        };
        share.set_active(true);
        share
    }

    pub fn get_in_line(&self, context: &Context) -> Place {
        self.pool
            .lines
            .lock()
            .entry(context.capabilities().uuid)
            .or_insert_with(Line::new)
            .join(Instant::now())
    }

    /// While it is not, the others divide the window among themselves.
    pub fn set_active(&mut self, is_active: bool) {
        let is_user = is_active && self.is_large;
        match (std::mem::replace(&mut self.is_user, is_user), is_user) {
            (false, true) => _ = self.shelf().users.fetch_add(1, Relaxed),
            (true, false) => _ = self.shelf().users.fetch_sub(1, Relaxed),
            _ => {}
        }
    }

    fn shelf(&self) -> &Shelf {
        &self.pool.shelves[self.direction as usize]
    }

    /// Whether large transfers are under way in this direction.
    pub fn is_busy(&self) -> bool {
        self.shelf().users.load(Relaxed) > 0
    }

    /// Uploads in a line follow one another, and so do not contest.
    pub fn note_sent(&mut self, is_in_line: bool) {
        let before = self.shelf().sent.fetch_add(1, Relaxed);
        let out_of_line = self.shelf().sent_out_of_line.fetch_add(u64::from(!is_in_line), Relaxed);
        let is_next = if is_in_line {
            std::mem::replace(&mut self.last_sent_out_of_line, out_of_line) == out_of_line
        } else {
            std::mem::replace(&mut self.last_sent, before + 1) == before
        };
        self.contested_for = if is_next { self.contested_for.saturating_sub(1) } else { CHUNKS_TO_BE_ALONE };
    }

    /// Whether others have sent chunks lately. One that stands still does not count.
    pub fn is_contested(&self) -> bool {
        self.contested_for > 0
    }

    /// The most that this transfer should have under way now.
    pub fn window_bytes(&self) -> u64 {
        let cells = WINDOW_SLABS[self.direction as usize] as u64 * SLAB_CELLS
            / self.shelf().users.load(Relaxed).max(1);
        cells.max(LEAST_WINDOW_CELLS) * self.pool.cell_bytes
    }

    /// Pinned memory for up to a slab's bytes, or `None` if there is none to be had now.
    pub fn take(&mut self, context: &Arc<Context>, bytes: u64) -> Option<Slot> {
        let count =
            Some(bytes.div_ceil(self.pool.cell_bytes).next_power_of_two()).filter(|&it| it <= SLAB_CELLS)?;
        let mut cells = self.shelf().cells.lock();
        let mut found = if cells.has_earned_a_slab() { None } else { cells.take(count, self.is_large) };
        if found.is_none() {
            cells.taken_since_growth = 0;
            drop(cells);
            let slab_bytes = SLAB_CELLS * self.pool.cell_bytes;
            let slab = if self.was_refused { None } else { Slab::pin(context, slab_bytes) };
            self.was_refused = slab.is_none();
            let mut cells = self.shelf().cells.lock();
            cells.slabs.extend(slab);
            found = cells.take(count, self.is_large);
        }
        let (slab, first) = found?;
        let (pool, direction) = (self.pool.clone(), self.direction);
        Some(Slot::Cells {
            address: slab + first * pool.cell_bytes,
            pool,
            direction,
            slab,
            mask: mask(first, count),
        })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set_active(false);
    }
}

/// The memory of one chunk.
pub enum Slot {
    Cells {
        address: u64,
        pool: Arc<Staging>,
        direction: Direction,
        slab: u64,
        mask: u32,
    },
    /// Not pinned, so the driver stages it again.
    Pageable(Pages),
}

impl Slot {
    pub fn pageable(bytes: u64) -> Result<Self> {
        Pages::map(bytes, os::ANY_NODE).map(Self::Pageable).ok_or_else(|| {
            let mut error =
                Error::new(Category::OutOfMemory, format!("Could not map {bytes} bytes to copy through"));
            error.0.shortage.space = Space::Pinned as usize;
            error
        })
    }

    pub fn address(&self) -> u64 {
        match self {
            Self::Cells { address, .. } => *address,
            Self::Pageable(pages) => pages.address(),
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Self::Cells { pool, direction, slab, mask, .. } = self {
            let mut cells = pool.shelves[*direction as usize].cells.lock();
            cells.slabs.iter_mut().filter(|it| it.block.host == *slab).for_each(|it| it.taken &= !*mask);
        }
    }
}
