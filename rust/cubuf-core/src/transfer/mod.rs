//! Checked copies and fills: those that a driver does by itself, and the transfers that need the CPU.

mod bus;
mod claims;
mod cpu;
mod crossing;
mod displace;
mod engine;
mod exclusive;
mod feed;
mod footprint;
mod geometry;
mod pace;
mod passage;
mod picks;
mod pieces;
mod plan;
mod queue;
mod region;
mod regions;
mod ring;
mod runs;
mod scatter;
mod scratch;
mod short;
mod stages;

pub use cpu::{Method, move_bytes};
pub use displace::displace_cached;
pub use engine::{Helper, Other, Step, Transfer};
pub use exclusive::move_through_driver;
pub use footprint::MemoryUse;
pub use passage::{Piece, Reach, convert_value};
pub use picks::Picks;
pub use queue::{Begun, copy, copy_box, copy_now, fill, fill_now, prepare};
pub use region::Region;
pub use regions::Regions;
pub use short::{QueuedShort, copy_short};

#[cfg(test)]
mod engine_tests;
#[cfg(test)]
mod shape_tests;
#[cfg(test)]
mod tests;
