//! Checked copies and fills, the pinned slots, and the CPU's part in moving bytes.

mod cpu;
mod geometry;
mod plan;
mod prefetch;
mod queue;
mod region;
pub mod slots;

pub use cpu::{copy_into, copy_on_cpu, stream_into};
pub use prefetch::{prefetch_both, prefetch_target};
pub use queue::{Staged, copy, fill, stage, stage_alone};
pub use region::Region;

#[cfg(test)]
mod tests;
