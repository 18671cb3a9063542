//! The sizes of a transfer's chunks and pieces, how they are stored, and how many threads it wants.

use super::cpu::Store;
use super::passage::Passage;
use super::{Reach, Regions};

use crate::memory::{Direction, SLAB_CELLS};
use std::ops::Range;

/// Each chunk costs the bus some microseconds, but it idles during the first or the last one.
const FEWEST_CHUNKS: u64 = 8;
const FEWEST_CHUNKS_IN_WINDOW: u64 = 2;
/// A thread leaves only after this many chunks that did not need it, since waking it again is slow.
const CALM_CHUNKS: u32 = 2;
/// A copy of this many slabs is long enough for the shared cache to pay, and for threads to leave.
const LONG_SLABS: u64 = 32;
/// Fewer may not keep the queue long, and then the bus finds its chunks in the cores' own caches.
const THREADS_FOR_THE_SHARED_CACHE: u32 = 11;
/// Threads that have left come back slowly, so some always stay.
const LEAST_THREADS_IF_SHORT: u32 = 8;
const LEAST_THREADS_IF_LONG: u32 = 6;
/// What the bus has written leaves the shared cache soon, so it runs only this far ahead for each thread.
const DOWNLOAD_CELLS_PER_THREAD: u64 = 12;

/// Streamed bytes are in no core's cache, where the bus reads at a third of its speed, and their
/// target is not read first. A small result is left in the caches for the code that will read it.
pub(super) fn store_for(total: u64, cell: u64, reach: Reach, bus_reads_next: bool) -> Store {
    let streams = match reach {
        Reach::SystemCalls => false,
        _ if bus_reads_next => total >= cell / 4,
        Reach::BulkMoves => false,
        Reach::Native => total >= SLAB_CELLS * cell,
    };
    if streams { Store::Streamed } else { Store::Plain }
}

/// The bytes of an upload that should stay in the caches. The bus is fastest on the shared one, and a
/// chunk gets there if later ones push it out of the cores' own while it waits in a long queue.
/// Nothing follows the last chunk, so that is streamed.
pub(super) fn cached_part(total: u64, cell: u64, threads: u32) -> Range<u64> {
    let slab = SLAB_CELLS * cell;
    if threads >= THREADS_FOR_THE_SHARED_CACHE && total >= LONG_SLABS * slab { 0..total - slab } else { 0..0 }
}

pub(super) struct Pace {
    total: u64,
    cell: u64,
    /// A chunk is a multiple of this if it can be: of every element size, and of a row.
    grain: u64,
    /// How many times larger a piece is on the host side.
    widening: u64,
    reach: Reach,
    most_threads: u32,
    least_threads: u32,
    /// How many should work now, the leader included.
    pub threads: u32,
    calm_chunks: u32,
    /// In bytes. Its share of the staging memory may be less.
    pub most_under_way: u64,
}

fn floor_power_of_two(number: u64) -> u64 {
    1 << number.max(1).ilog2()
}

impl Pace {
    /// A relay has no threads, and so none to limit its chunks.
    pub fn new(regions: &Regions, total: u64, passage: Passage, threads: Option<u32>) -> Self {
        let (cell, Passage { reach, direction, .. }) = (regions.home().heap().cell_bytes(), passage);
        let rows = regions.only().filter(|region| !region.side.is_contiguous() && region.bytes() > 0);
        let grain = rows.map_or(1, |region| total / region.run_count()).max(1).saturating_mul(8);
        let (own, host) = passage.element_bytes();
        let (most_threads, threads) = (threads.unwrap_or(u32::MAX), threads.unwrap_or(1));
        let (is_download, is_long) =
            (direction == Direction::Download, total >= LONG_SLABS * SLAB_CELLS * cell);
        let least_threads = threads.min(if is_long { LEAST_THREADS_IF_LONG } else { LEAST_THREADS_IF_SHORT });
        Self {
            total,
            cell,
            widening: (host / own).max(1),
            grain,
            reach,
            most_threads,
            least_threads,
            // Even where few would keep up: those left asleep would have the last copy's lines.
            threads,
            calm_chunks: 0,
            most_under_way: if is_download {
                u64::from(most_threads) * DOWNLOAD_CELLS_PER_THREAD * cell
            } else {
                u64::MAX
            },
        }
    }

    pub fn chunk_bytes(&self, at: u64, window: u64) -> u64 {
        let least = if self.total > 2 * self.cell { 2 * self.cell } else { self.cell };
        let for_threads = u64::from(self.most_threads.max(2)) * 4 * self.cell;
        let most = (self.total / FEWEST_CHUNKS).min(for_threads).min(window / FEWEST_CHUNKS_IN_WINDOW);
        self.fit(floor_power_of_two(most).clamp(least, SLAB_CELLS * self.cell), at)
    }

    /// For when little or no memory can be pinned.
    pub fn least_chunk_bytes(&self, at: u64) -> u64 {
        self.fit(2 * self.cell, at)
    }

    fn fit(&self, bytes: u64, at: u64) -> u64 {
        match self.total - at {
            left if left <= bytes => left,
            _ if self.grain <= bytes => bytes / self.grain * self.grain,
            _ => bytes,
        }
    }

    pub fn piece_bytes(&self, chunk_bytes: u64) -> u64 {
        match self.reach {
            Reach::SystemCalls => 4 * self.cell,
            _ => {
                let on_host = floor_power_of_two(chunk_bytes * self.widening / u64::from(self.most_threads));
                (on_host.clamp(self.cell / 4, self.cell) / self.widening).max(8)
            }
        }
    }

    /// Called as a chunk lands, with the bytes that the bus still has to move. A thread joins if the
    /// bus is running out of them, and leaves if the CPU had nothing left to do.
    pub fn adjust(&mut self, cpu_has_work: bool, queued: u64, window: u64) {
        if queued < window / 2 {
            self.threads = self.most_threads.min(self.threads + u32::from(cpu_has_work));
        } else if !cpu_has_work {
            self.calm_chunks += 1;
            self.threads = (self.threads - u32::from(self.calm_chunks.is_multiple_of(CALM_CHUNKS)))
                .max(self.least_threads);
        }
    }

    /// At the end of a download, whatever the CPU is behind adds to the copy's time.
    pub fn hurry(&mut self) {
        self.threads = self.most_threads;
    }
}
