//! The kinds of memory, their pools and their limits.

mod allocation;
mod attempt;
mod budget;
mod foreign;
mod growth;
mod heap;
mod line;
mod managed;
mod pages;
mod placement;
mod pool;
mod spill;
mod staging;
mod traffic;
mod whereabouts;
mod zeroing;

pub use allocation::{Allocation, Owner};
pub use budget::Budget;
pub use heap::{Account, Heap, Settings};
pub(crate) use line::Place;
pub use spill::{SpillTotals, Ticket};
pub use staging::{CELL_BYTES, Direction, reserved_bytes as staging_bytes};
pub(crate) use staging::{SLAB_CELLS, Share, Slot, Staging};
pub use traffic::Traffic;

#[cfg(test)]
mod budget_tests;
#[cfg(test)]
mod growth_tests;
#[cfg(test)]
mod tests;
