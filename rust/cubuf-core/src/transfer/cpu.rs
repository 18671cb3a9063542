//! Copies on the CPU that Java cannot express: with streaming stores, and with streaming loads.
//! The vector code is chosen at run time; elsewhere these are plain copies.

use super::Regions;
use crate::driver::Space;
use crate::element::{Conversion, Element};
use crate::memory::Direction;
use std::ptr;

const LINE_BYTES: usize = 64;

/// Copies whole cache lines. One side, which the function decides, is aligned to a line.
type CopyLines = unsafe fn(*const u8, *mut u8, usize);

/// How a copy writes its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Store {
    /// As the C library does, which can overwrite a line without reading it first.
    Plain,
    /// Past the caches.
    Streamed,
}

/// Copies between a range of page-locked regions and contiguous bytes, which an upload reads.
///
/// # Safety
/// `packed` must be valid for `bytes` bytes, and the regions be page-locked and the caller's to use.
pub(super) unsafe fn copy_on_cpu(regions: &Regions, at: u64, packed: u64, bytes: u64, direction: Direction) {
    let loads = if regions.home().space() == Space::WriteCombined { vector::streaming_loads() } else { None };
    let mut packed = packed as *mut u8;
    for run in regions.runs(at..at + bytes) {
        let (row, length) = (run.address.raw() as *mut u8, run.bytes as usize);
        // SAFETY: the run is within a region, which keeps its allocation; and the caller's promise.
        unsafe {
            match direction {
                Direction::Upload => ptr::copy(packed, row, length),
                Direction::Download => by_lines(row, packed, length, row, loads),
            }
            packed = packed.add(length);
        }
    }
}

/// How a piece is moved between the host side and its span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    pub(super) store: Store,
    pub(super) conversion: Option<Conversion>,
    pub(super) direction: Direction,
}

impl Method {
    pub const PLAIN: Self = Self { store: Store::Plain, conversion: None, direction: Direction::Upload };

    /// What Java calls it. That of [`Self::PLAIN`] is 0.
    pub fn code(self) -> i32 {
        let [from, to] = self.conversion.map_or([0; 2], |it| [it.from() as u8, it.to() as u8]);
        i32::from_le_bytes([self.store as u8, self.direction as u8, from, to])
    }

    fn of_code(code: i32) -> Option<Self> {
        let [store, direction, from, to] = code.to_le_bytes().map(usize::from);
        let (from, to) = (*Element::ALL.get(from)?, *Element::ALL.get(to)?);
        Some(Self {
            store: *[Store::Plain, Store::Streamed].get(store)?,
            conversion: Conversion::new(from, to).filter(|_| from != to),
            direction: *[Direction::Upload, Direction::Download].get(direction)?,
        })
    }

    /// Fails with the index of an integer that does not fit.
    ///
    /// # Safety
    /// Both ranges must be valid.
    pub(super) unsafe fn run(
        self,
        source: *const u8,
        target: *mut u8,
        host_bytes: usize,
    ) -> Result<(), usize> {
        if let Some(conversion) = self.conversion {
            let host = if self.direction == Direction::Upload { conversion.from() } else { conversion.to() };
            // SAFETY: the caller's promise.
            return unsafe {
                conversion.run(
                    source,
                    target,
                    host_bytes / host.bytes() as usize,
                    self.store == Store::Streamed,
                )
            };
        }
        let lines = if self.store == Store::Streamed { vector::streaming_stores() } else { None };
        // SAFETY: the caller's promise.
        unsafe { by_lines(source, target, host_bytes, target, lines) };
        Ok(())
    }
}

/// Moves a piece by its [`Method::code`]. Java 22 and later call this on arrays.
///
/// # Safety
/// Both ranges must be valid.
pub unsafe extern "C" fn move_bytes(source: *const u8, target: *mut u8, host_bytes: usize, method: i32) {
    // SAFETY: the caller's promise. A worker is never given a method that can fail.
    _ = Method::of_code(method).map(|method| unsafe { method.run(source, target, host_bytes) });
}

/// `aligned` is the side that `lines` needs aligned.
unsafe fn by_lines(
    source: *const u8,
    target: *mut u8,
    bytes: usize,
    aligned: *const u8,
    lines: Option<CopyLines>,
) {
    let head = aligned.align_offset(LINE_BYTES).min(bytes);
    let body = if lines.is_some() { (bytes - head) / LINE_BYTES * LINE_BYTES } else { 0 };
    // SAFETY: the three steps divide the caller's ranges, and the middle one starts on a line.
    unsafe {
        ptr::copy(source, target, head);
        if let Some(lines) = lines {
            lines(source.add(head), target.add(head), body);
        }
        ptr::copy(source.add(head + body), target.add(head + body), bytes - head - body);
    }
}

#[cfg(target_arch = "x86_64")]
mod vector {
    use super::{CopyLines, LINE_BYTES};
    use std::arch::x86_64::*;

    pub fn streaming_stores() -> Option<CopyLines> {
        is_x86_feature_detected!("avx").then_some(store_lines)
    }

    pub fn streaming_loads() -> Option<CopyLines> {
        is_x86_feature_detected!("sse4.1").then_some(load_lines)
    }

    /// A core looks ahead only within a page, so taking turns among pages keeps more loads in flight.
    #[inline(always)]
    fn for_each_line(bytes: usize, mut visit: impl FnMut(usize)) {
        const PAGE: usize = 4096;
        const BLOCK: usize = 8 * PAGE;
        let in_blocks = bytes / BLOCK * BLOCK;
        for block in (0..in_blocks).step_by(BLOCK) {
            for within in (block..block + PAGE).step_by(2 * LINE_BYTES) {
                for at in (within..block + BLOCK).step_by(PAGE) {
                    visit(at);
                    visit(at + LINE_BYTES);
                }
            }
        }
        (in_blocks..bytes).step_by(LINE_BYTES).for_each(visit);
    }

    #[target_feature(enable = "avx")]
    unsafe fn store_lines(source: *const u8, target: *mut u8, bytes: usize) {
        for_each_line(bytes, |at| {
            // SAFETY: the caller gives whole lines, and an aligned target.
            unsafe {
                let (from, to) = (source.add(at).cast::<__m256i>(), target.add(at).cast::<__m256i>());
                for half in 0..2 {
                    _mm256_stream_si256(to.add(half), _mm256_loadu_si256(from.add(half)));
                }
            }
        });
        // Streaming stores are not ordered with the store that tells another thread of them.
        _mm_sfence();
    }

    #[target_feature(enable = "sse4.1")]
    unsafe fn load_lines(source: *const u8, target: *mut u8, bytes: usize) {
        // Streaming loads are not ordered with the load that said the bytes had arrived.
        _mm_mfence();
        for at in (0..bytes).step_by(size_of::<__m128i>()) {
            // SAFETY: the caller gives whole lines, and an aligned source.
            unsafe { _mm_storeu_si128(target.add(at).cast(), _mm_stream_load_si128(source.add(at).cast())) };
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod vector {
    use super::CopyLines;

    pub fn streaming_stores() -> Option<CopyLines> {
        None
    }

    pub fn streaming_loads() -> Option<CopyLines> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_copies_exactly_its_range_at_every_alignment() {
        let source: Vec<u8> = (0..70_100).map(|index| (index % 251 + 1) as u8).collect();
        for (lines, align_source) in
            [(None, false), (vector::streaming_stores(), false), (vector::streaming_loads(), true)]
        {
            for shift in 0..LINE_BYTES {
                for bytes in [0, 1, 63, 64, 65, 200, 320, 70_000] {
                    let mut target = vec![0u8; 70_100];
                    let (from, to) = (source[shift..].as_ptr(), target[LINE_BYTES - shift..].as_mut_ptr());
                    // SAFETY: both vectors are long enough.
                    unsafe { by_lines(from, to, bytes, if align_source { from } else { to }, lines) };
                    let mut expected = vec![0u8; 70_100];
                    expected[LINE_BYTES - shift..][..bytes].copy_from_slice(&source[shift..][..bytes]);
                    assert_eq!(target, expected);
                }
            }
        }
    }
}
