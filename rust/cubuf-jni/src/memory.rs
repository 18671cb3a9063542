//! Allocations.

use crate::bridge::natives;
use crate::convert::ByteBuffer;
use crate::handles::ALLOCATIONS;
use crate::wire::malformed;
use cubuf_core::driver::{Advice, Location, Space};
use cubuf_core::memory::{Allocation, Heap};
use cubuf_core::order::Pending;
use cubuf_core::transfer::{Region, Regions};
use std::sync::Arc;

natives! {
    fn allocate(device: Arc<Heap>, space: Space, bytes: u64) -> Arc<Allocation> { device.allocate(space, bytes).map(Arc::new) }

    fn allocateShareable(device: Arc<Heap>, bytes: u64) -> Arc<Allocation> { device.allocate_shareable(bytes).map(Arc::new) }

    fn exportShared(allocation: Arc<Allocation>) -> Vec<u8> { allocation.export().map(Vec::from) }

    fn openShared(device: Arc<Heap>, handle: Vec<u8>, offset: i64, bytes: i64) -> Arc<Allocation> {
        device.import(&handle.try_into().map_err(|_| malformed())?, offset as u64, bytes as u64).map(Arc::new)
    }

    fn borrow(device: Arc<Heap>, address: i64, bytes: u64) -> Arc<Allocation> {
        // SAFETY: a raw address is the user's promise, as `Device.borrow` documents.
        unsafe { device.borrow(address as u64, bytes) }.map(Arc::new)
    }

    /// The token is posted once the driver has let go of the memory; `idle` before that, once no work uses it.
    fn register(device: Arc<Heap>, address: i64, bytes: u64, read_only: bool, idle: u64, token: u64) -> Arc<Allocation> {
        // SAFETY: `Registrations` keeps a buffer reachable, and `RegisteredArrays` an array held, until the
        // token is posted.
        unsafe { device.register(address as u64, bytes, read_only, idle, token) }.map(Arc::new)
    }

    /// Refuses new work; the handle stays valid.
    fn closeAllocation(allocation: Arc<Allocation>) -> () {
        allocation.close();
        allocation.expect_release_from(0);
        Ok(())
    }

    /// Closes it, and gives its memory back once its work is done.
    fn free(allocation: i64) -> () {
        // Dropping it closes it, unless a transfer or a call on another thread still has it.
        if let Some(shared) = ALLOCATIONS.remove(allocation).filter(|it| Arc::strong_count(it) > 1) {
            shared.close_in_use();
            shared.expect_release_from(0);
        }
        Ok(())
    }

    fn byteSize(allocation: Arc<Allocation>) -> u64 { Ok(allocation.block().bytes) }

    fn deviceAddress(allocation: Arc<Allocation>) -> u64 { allocation.context().check().map(|()| allocation.block().device) }

    fn hostAddress(allocation: Arc<Allocation>) -> u64 {
        allocation.context().check()?;
        Ok(allocation.host_part(0, 0)?.host)
    }

    fn view[env](allocation: Arc<Allocation>, offset: u64, bytes: i32) -> ByteBuffer {
        let part = allocation.host_part(offset, bytes as u64)?;
        // SAFETY: the range is checked, and `Lifetime` does not free it while the buffer can be used.
        unsafe { ByteBuffer::over(env, part.host, bytes) }
    }

    /// Waiting for it fails if the bytes are those of failed work.
    fn pendingWork(region: Region, zeroes: bool) -> Option<Pending> { region.allocation().pending(region.offset(), region.span(), zeroes) }

    /// Notes that the CPU may now touch managed bytes. Another thread may have freed them.
    fn lendToCpu(allocation: i64, offset: u64, bytes: u64, is_view: bool) -> () {
        ALLOCATIONS.get(allocation).iter().for_each(|it| it.lend_to_cpu(offset, bytes, is_view));
        Ok(())
    }

    fn hasWork(regions: Arc<Regions>) -> bool { Ok(regions.has_work()) }

    /// Zeroes what nothing has written.
    fn zeroAll(allocation: Arc<Allocation>, for_cpu: bool, may_block: bool) -> Option<Pending> { allocation.zero_all(for_cpu, may_block) }

    fn advise(region: Region, advice: Advice, set: bool) -> () { region.allocation().advise(region.offset(), region.span(), advice, set) }

    fn follows(region: Region, advice: Advice) -> bool { region.allocation().follows(region.offset(), region.span(), advice) }

    fn lastPrefetch(region: Region) -> Location { region.allocation().last_prefetch(region.offset(), region.span()) }
}
