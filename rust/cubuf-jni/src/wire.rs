//! The records and constants that both languages know. `Native.java` has a class for each.

use crate::convert::{LongArray, Longs, crossing};
use crate::handles::ALLOCATIONS;
use cubuf_core::driver::{Advice, Extent, Location, Space};
use cubuf_core::element::{Conversion, Element};
use cubuf_core::error::Category;
use cubuf_core::kernel::Value;
use cubuf_core::memory::Direction;
use cubuf_core::transfer::{MemoryUse, Picks, Reach, Region, Regions};
use cubuf_core::{Error, Result};
use std::sync::Arc;

/// In place of a sequence number, pending work or an allocation: the call is valid, but needs a slower way.
pub const NOT_QUEUED: i64 = -1;
/// In place of a device, a stream, a token or pending work.
pub const NONE: i64 = 0;
pub fn malformed() -> Error {
    Error::argument("The Java and native parts of cubuf do not match")
}

/// A record is a run of longs. Java knows each field's index, and the record's `LENGTH`.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($field:ident),* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Default)]
            pub struct $name { $(pub $field: i64),* }

            #[allow(dead_code, reason = "most records go only one way")]
            impl $name {
                pub const LENGTH: usize = [$(stringify!($field)),*].len();

                pub fn longs(self) -> [i64; Self::LENGTH] {
                    [$(self.$field),*]
                }

                /// Takes `count` records off the front.
                pub fn take<'a>(longs: &mut &'a [i64], count: usize) -> Result<impl Iterator<Item = Self> + use<'a>> {
                    let taken = longs.split_off(..count.saturating_mul(Self::LENGTH)).ok_or_else(malformed)?;
                    Ok(taken.as_chunks().0.iter().map(|&[$($field),*]| Self { $($field),* }))
                }

                pub fn next(longs: &mut &[i64]) -> Result<Self> {
                    Self::take(longs, 1)?.next().ok_or_else(malformed)
                }
            }

            crossing!($name as LongArray,
                from |env, array| array.first(env).map(|[$($field),*]| Self { $($field),* }),
                into |env, record| LongArray::new(env, &record.longs())?);
        )*

        #[cfg(test)]
        pub const RECORDS: &[(&str, &[&str])] = &[$((stringify!($name), &[$(stringify!($field)),*])),*];
    };
}

records! {
    /// A limit is negative if it is not set.
    Limits { pinned, device, managed, cache, oversubscription, exclusive_managed_access, zeroes, mapped_managed, places_managed }
    Attributes { features, total_memory, compute_capability, multiprocessors, copy_engines, driver_version, numa_node, maps_managed, uuid_high, uuid_low }
    Account { in_use, reserved, limit, awaiting_work, in_transit, peak }
    /// `taken` includes closed allocations that work still holds.
    BudgetAccount { in_use, taken }
    Spilled { away, copied_out, copied_back }
    Shortage { space, requested, used, allowed }
    /// If `picked` is set, it is followed by a long for each row, from `packPicks`.
    Area { allocation, offset, row_bytes, rows, layers, pitch, layer_pitch, transpose_bytes, picked }
    /// If `has_area` is set, only that area is touched. The areas come after all else.
    Use { allocation, offset, bytes, writes, has_area }
    /// What a worker is to move, which has no bytes if there is nothing, and for the leader, how the transfer stands.
    Cursor { at, address, bytes, method, moved, threads, waits_for }
    /// Followed by its arguments, its uses, the byte among the values where each use's address belongs,
    /// and the values, each padded to whole longs.
    Launch { blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z, shared_bytes, arguments, uses, value_longs }
    /// `values` has a bit for the argument's `Value`, and one for that of each field in it.
    Parameter { bytes, alignment, values }
}

/// A constant crosses as its number.
macro_rules! enums {
    ($($name:ident { $($variant:ident),* })*) => {
        $(crossing!($name as i32,
            from |_, number| [$($name::$variant),*].into_iter().find(|&it| it as i32 == number).ok_or_else(malformed),
            into |_, value| match value { $($name::$variant)|* => value as i32 });)*

        #[cfg(test)]
        pub const ENUMS: &[(&str, &[(&str, i32)])] =
            &[$((stringify!($name), &[$((stringify!($variant), $name::$variant as i32)),*])),*];
    };
}

enums! {
    Space { Device, Pinned, WriteCombined, Managed }
    Advice { ReadMostly, PreferDevice, PreferHost, AccessedByDevice, AccessedByHost }
    Location { None, Host, Device }
    Category { Bounds, Argument, Arithmetic, Closed, Unsupported, Unavailable, OutOfMemory, Fatal, Driver }
    Direction { Upload, Download }
    Reach { SystemCalls, BulkMoves, Native }
    Element { Int8, Uint8, Int16, Uint16, Int32, Int64, Float16, Bfloat16, Float32, Float64 }
    Value { Boolean, Byte, Short, Char, Int, Long, Float, Double, Buffer, Struct }
}

/// Posted to the dispatcher when the time comes, unless it is [`NONE`].
pub struct Token(pub Option<u64>);
crossing!(Token as i64, from | _, token | Ok(Self((token != NONE).then_some(token as u64))));

/// A sequence number, or [`NOT_QUEUED`].
pub type Queued = Option<u64>;
crossing!(Queued as i64, into | _, queued | queued.map_or(NOT_QUEUED, |sequence| sequence as i64));

impl Area {
    /// Takes its picks off the front of `rest`. A negative number becomes a huge one, which the region refuses.
    fn region(self, rest: &mut &[i64]) -> Result<Region> {
        let (allocation, offset) = (ALLOCATIONS.get(self.allocation)?, self.offset as u64);
        let extent =
            Extent { row_bytes: self.row_bytes as u64, rows: self.rows as u64, layers: self.layers as u64 };
        if self.picked != 0 {
            let picks = Picks::unpack(rest.split_off(..self.rows as usize).ok_or_else(malformed)?)?;
            return Region::picked(allocation, offset, extent.row_bytes, self.pitch as u64, picks);
        }
        Region::new(
            allocation,
            offset,
            extent,
            [self.pitch as u64, self.layer_pitch as u64],
            self.transpose_bytes as u64,
        )
    }
}

impl Use {
    /// Takes its area off the front of `areas`.
    #[inline]
    pub fn memory(self, areas: &mut &[i64]) -> Result<MemoryUse> {
        let only =
            (self.has_area != 0).then(|| Area::next(areas)?.region(areas).map(Box::new)).transpose()?;
        let (offset, bytes) = (self.offset as u64, self.bytes as u64);
        Ok(MemoryUse {
            allocation: ALLOCATIONS.get(self.allocation)?,
            offset,
            bytes,
            writes: self.writes != 0,
            only,
        })
    }
}

pub fn regions(mut longs: &[i64]) -> Result<Arc<Regions>> {
    let next = || (!longs.is_empty()).then(|| Area::next(&mut longs)?.region(&mut longs));
    Regions::new(std::iter::from_fn(next)).map(Arc::new)
}

crossing!(Region as Area, from | _, area | area.region(&mut &[][..]));
type Side = Arc<Regions>;
crossing!(Side as Longs, from | _, longs | regions(&longs));

/// The source's `Element`, shifted by 8 bits, and the target's. If they are the same there is none.
pub type Converting = Option<Conversion>;
crossing!(
    Converting as i32,
    from | _,
    code | {
        let [to, from] = [code & 0xFF, code >> 8].map(|number| Element::ALL.get(number as usize).copied());
        let conversion =
            from.zip(to).and_then(|(from, to)| Conversion::new(from, to)).ok_or_else(malformed)?;
        Ok((from != to).then_some(conversion))
    }
);
