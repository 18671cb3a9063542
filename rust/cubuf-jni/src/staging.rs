//! The native steps of copies that Java drives.

use crate::env::{ByteBuffer, Longs, Object};
use crate::handles::STREAMS;
use crate::natives::natives;
use crate::wire::{malformed, region, sequence_if_queued, size};
use cubuf_core::os;
use cubuf_core::transfer::{self, Staged, slots};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

natives! {
    fn slot(env, index: i32, bytes: i32, numa_node: i32) -> ByteBuffer {
        let address = slots::make(index as usize, size(bytes)?, numa_node)?;
        // SAFETY: a slot is never freed.
        Ok(unsafe { env.new_buffer(address, bytes) })
    }

    fn stage(env, stream: i64, wire: Longs, at: i64, slot: i32, offset: i32, bytes: i32, up: bool, more: bool) -> i64 {
        let chunk = Staged { at: size(at)?, bytes: size(bytes)?, slot: slot as usize, slot_offset: size(offset)?, up, more };
        // SAFETY: only `Lane` calls this, within a task, and it waits for the stream before the task ends.
        Ok(unsafe { transfer::stage(&STREAMS.get(stream)?, &region(env, wire)?, chunk) }? as i64)
    }

    fn stageAlone(env, stream: i64, wire: Longs, slot: i32, offset: i32, up: bool) -> i64 {
        let (stream, region) = (STREAMS.get(stream)?, region(env, wire)?);
        transfer::stage_alone(&stream, &region, slot as usize, size(offset)?, up).map(sequence_if_queued)
    }

    fn streamingFunction(_) -> i64 {
        Ok(transfer::stream_into as *const () as i64)
    }

    fn copyFunction(_) -> i64 {
        Ok(transfer::copy_into as *const () as i64)
    }

    fn prefetchFunction(_) -> i64 {
        Ok(transfer::prefetch_both as *const () as i64)
    }

    fn prefetchBoth(env, source: i64, piece: ByteBuffer) -> () {
        let (target, bytes) = env.memory_of(piece)?;
        transfer::prefetch_both(source as usize, target as usize, bytes);
        Ok(())
    }

    fn prefetchTarget(_, target: i64, bytes: i32) -> () {
        transfer::prefetch_target(target as usize, size(bytes)? as usize);
        Ok(())
    }

    fn whereabouts(_, object: Object) -> i64 {
        let slot = object.non_null()?.cast::<usize>();
        // SAFETY: Java calls this only on HotSpot 17 to 21, where an argument is a pointer to an aligned
        // word of the caller's frame. The collector may be rewriting the word, so the load is atomic.
        Ok(unsafe { AtomicUsize::from_ptr(slot) }.load(Relaxed) as i64)
    }

    fn copyOnCpu(env, wire: Longs, at: i64, buffer: ByteBuffer, into_region: bool) -> () {
        let (packed, bytes) = env.memory_of(buffer)?;
        // SAFETY: the buffer is a slot, scratch memory, or the other side of a copy that does not overlap.
        unsafe { transfer::copy_on_cpu(&region(env, wire)?, size(at)?, packed, bytes as u64, into_region) }
    }

    fn streamInto(env, source: ByteBuffer, target: ByteBuffer) -> () {
        let ((from, bytes), (to, room)) = (env.memory_of(source)?, env.memory_of(target)?);
        if bytes != room {
            return Err(malformed());
        }
        // SAFETY: one is part of a slot, the other scratch or plain direct memory, and they are equally long.
        unsafe { transfer::stream_into(from, to, bytes) };
        Ok(())
    }

    fn runNear(_, numa_node: i32) -> () {
        os::run_near(numa_node);
        Ok(())
    }
}
