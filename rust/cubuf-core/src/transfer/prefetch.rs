//! Asks the CPU to fetch memory that a copy is about to touch.

const LINE_BYTES: usize = 64;
const PAGE_BYTES: usize = 4096;
const BLOCK_BYTES: usize = 8 * PAGE_BYTES;

/// Starts to load two ranges into this core's second-level cache. It is only a hint, which cannot
/// fault, so the addresses may be stale or wrong. Other processors than x86-64 do nothing.
pub extern "C" fn prefetch(first: usize, second: usize, bytes: usize) {
    for_each_line(bytes, |at| {
        hint(first.wrapping_add(at));
        hint(second.wrapping_add(at));
    });
}

/// A core looks ahead only within a page, so taking turns among pages keeps more loads in flight.
fn for_each_line(bytes: usize, mut visit: impl FnMut(usize)) {
    let in_blocks = bytes / BLOCK_BYTES * BLOCK_BYTES;
    for block in (0..in_blocks).step_by(BLOCK_BYTES) {
        for within in (0..PAGE_BYTES).step_by(LINE_BYTES) {
            for page in (0..BLOCK_BYTES).step_by(PAGE_BYTES) {
                visit(block + page + within);
            }
        }
    }
    (in_blocks..bytes).step_by(LINE_BYTES).for_each(visit);
}

#[cfg(target_arch = "x86_64")]
fn hint(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: every x86-64 has the instruction, and it ignores an address that is not mapped.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address)) }
}

#[cfg(not(target_arch = "x86_64"))]
fn hint(_address: usize) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_visited_once() {
        for bytes in [0, 1, 64, 4097, BLOCK_BYTES, 3 * BLOCK_BYTES + 100] {
            let mut visited = Vec::new();
            for_each_line(bytes, |at| visited.push(at));
            visited.sort_unstable();
            assert_eq!(visited, (0..bytes).step_by(LINE_BYTES).collect::<Vec<_>>());
        }
    }

    #[test]
    fn any_address_is_harmless() {
        let memory = vec![7u8; BLOCK_BYTES];
        for wrong in [0, 1, 1 << 47, 1 << 63, usize::MAX - 100] {
            prefetch(wrong, memory.as_ptr() as usize, memory.len());
        }
        assert!(memory.iter().all(|&byte| byte == 7));
    }
}
