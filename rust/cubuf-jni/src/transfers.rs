//! Copies and fills that a driver does, and the transfers whose pieces Java moves.

use crate::bridge::natives;
use crate::convert::{ByteBuffer, LongArray, LongBinaryOperator, Longs, Throwable, crossing};
use crate::errors::failure_of;
use crate::handles::{ALLOCATIONS, PENDING, QUEUED_SHORTS, STREAMS, TRANSFERS};
use crate::wire::{Converting, Cursor, NONE, NOT_QUEUED, Queued, Token, regions};
use cubuf_core::memory::Direction;
use cubuf_core::order::{Failure, Stream};
use cubuf_core::transfer::{
    self, Begun, Helper, Other, Picks, Piece, QueuedShort, Reach, Region, Regions, Transfer,
};
use cubuf_core::{Result, os};
use jni::EnvUnowned;
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

crossing!(
    Begun as i64,
    into | _,
    begun
        | match begun {
            Begun::Done => NONE,
            Begun::Pending(pending) => PENDING.add(pending),
            Begun::NeedsTransfer => NOT_QUEUED,
        }
);

/// With no stream, a transfer waits for its own bytes alone.
fn queue(
    stream: i64,
    token: Token,
    regions: Arc<Regions>,
    direction: Direction,
    other: Other,
    conversion: Converting,
    threads: i32,
) -> Result<Arc<Transfer>> {
    let stream = (stream != NONE).then(|| STREAMS.get(stream)).transpose()?;
    Transfer::queue(stream, token.0, regions, direction, other, conversion, threads as u32).map(Arc::new)
}

fn cursor_at(piece: Option<Piece>) -> Cursor {
    piece.map_or(Cursor::default(), |it| Cursor {
        at: it.at as i64,
        address: it.address as i64,
        bytes: it.bytes as i64,
        method: it.method.code().into(),
        ..Cursor::default()
    })
}

fn move_piece(env: &mut EnvUnowned, mover: &LongBinaryOperator, piece: Piece) -> Result<()> {
    mover.apply(env, piece.address as i64, piece.method.code().into())
}

thread_local! {
    /// A copy thread's own, so that its pieces touch no table that all threads share.
    static HELPER: RefCell<Option<Helper>> = const { RefCell::new(None) };
}

natives! {
    fn copy(stream: Arc<Stream>, source: Arc<Regions>, target: Arc<Regions>, conversion: Converting) -> Queued {
        transfer::copy(&stream, &source, &target, conversion)
    }

    /// `copy` for two linear regions, without the cost of reading arrays.
    fn copyLinear(stream: Arc<Stream>, source: i64, from: u64, target: i64, to: u64, bytes: u64) -> Queued {
        let (source, target) = ALLOCATIONS.get_both(source, target)?;
        transfer::copy_box(&stream, &Region::linear(source, from, bytes)?, &Region::linear(target, to, bytes)?)
    }

    fn fill(stream: Arc<Stream>, target: Arc<Regions>, pattern: i64, pattern_bytes: i32) -> Queued {
        transfer::fill(&stream, &target, pattern as u64, pattern_bytes as u32)
    }

    fn copyNow(source: Arc<Regions>, target: Arc<Regions>, conversion: Converting) -> Begun {
        transfer::copy_now(&source, &target, conversion)
    }

    fn fillNow(target: Arc<Regions>, pattern: i64, pattern_bytes: i32) -> Begun {
        transfer::fill_now(&target, pattern as u64, pattern_bytes as u32)
    }

    /// Takes the numbers of some rows, and returns them as an `Area` has them.
    fn packPicks(rows: Longs) -> Longs {
        let mut rows = rows;
        Picks::pack(&mut rows);
        Ok(rows)
    }

    /// Converts one element, in the low bytes.
    fn convertValue(bits: i64, conversion: Converting) -> i64 {
        conversion.map_or(Ok(bits), |it| transfer::convert_value(it, bits as u64).map(|bits| bits as i64))
    }

    /// `mover` is given the address of the one piece, and its method.
    fn copyShort[env](regions: Arc<Regions>, direction: Direction, reach: Reach, conversion: Converting, mover: LongBinaryOperator) -> Begun {
        transfer::copy_short(&regions, direction, reach, conversion, |piece| move_piece(env, &mover, piece))
    }

    /// Like `copyShort`, but it only queues the copy, and calls `mover` only for an upload.
    fn queueShort[env](stream: Arc<Stream>, regions: Arc<Regions>, direction: Direction, reach: Reach, mover: LongBinaryOperator) -> Option<QueuedShort> {
        QueuedShort::queue(stream, &regions, direction, reach, |piece| move_piece(env, &mover, piece))
    }

    fn drainShort[env](download: Arc<QueuedShort>, mover: LongBinaryOperator) -> () {
        download.drain(|piece| move_piece(env, &mover, piece))
    }

    fn releaseShort(copy: i64) -> () { QUEUED_SHORTS.release(copy) }

    /// `view` is empty, or the region that the host side is a view of.
    fn queueTransfer(stream: i64, token: Token, own: Arc<Regions>, direction: Direction, reach: Reach, view: Longs, conversion: Converting, threads: i32) -> Arc<Transfer> {
        let view = (!view.is_empty()).then(|| regions(&view)).transpose()?;
        queue(stream, token, own, direction, Other::Host { reach, view }, conversion, threads)
    }

    /// For a copy that no one device can do, or that must be stoppable. Its pieces come already moved.
    fn queueRelay(stream: i64, token: Token, source: Arc<Regions>, target: Arc<Regions>, conversion: Converting, threads: i32) -> Arc<Transfer> {
        queue(stream, token, target, Direction::Upload, Other::Regions(source), conversion, threads)
    }

    fn sequenceOf(transfer: Arc<Transfer>) -> u64 { Ok(transfer.sequence()) }

    fn startTransfer(transfer: Arc<Transfer>, spin_nanos: Duration) -> bool { transfer.start(spin_nanos) }

    /// For a thread that must not wait. What goes wrong, the leader learns.
    fn startTransferIfReady(transfer: Arc<Transfer>) -> bool { Ok(transfer.start_if_ready()) }

    /// Takes the last piece as moved, fills the cursor, and returns whether there is more to do.
    fn lead[env](transfer: Arc<Transfer>, spin_nanos: Duration, cursor: LongArray) -> bool {
        let step = transfer.lead(spin_nanos)?;
        let (moved, threads, waits_for) = (step.moved as i64, step.threads.into(), step.waits_for as i64);
        let next = Cursor { moved, threads, waits_for, ..cursor_at(step.piece) };
        Ok(!step.is_done && cursor.write(env, &next.longs()).map(|()| true)?)
    }

    /// Makes this thread a helper of the transfer, unless that has ended.
    fn beginHelping(transfer: i64) -> () {
        HELPER.set(TRANSFERS.find(transfer).map(Helper::new));
        Ok(())
    }

    /// Like `lead`, and returns whether the cursor has a piece.
    fn help[env](spin_nanos: Duration, cursor: LongArray) -> bool {
        let piece = HELPER.with_borrow_mut(|helper| helper.as_mut()?.next(spin_nanos));
        Ok(piece.is_some() && cursor.write(env, &cursor_at(piece).longs()).map(|()| true)?)
    }

    /// A piece that was not moved stops the transfer.
    fn endHelping(was_moved: bool) -> () {
        HELPER.take().filter(|_| was_moved).iter_mut().for_each(Helper::finish_piece);
        Ok(())
    }

    /// One step, counting from 0, in pushing staging memory out of this core. Returns whether there is another.
    fn displaceCached(step: i32, is_copy_thread: bool) -> bool {
        Ok(transfer::displace_cached(step as usize, is_copy_thread))
    }

    /// Hands out no more pieces, and returns whether the other side is now left alone.
    fn stopTransfer(transfer: Arc<Transfer>) -> bool { Ok(transfer.stop()) }

    fn endTransfer[env](transfer: i64, thrown: Throwable, is_stop: bool) -> Option<Failure> {
        let failure = thrown.non_null().map(|thrown| failure_of(env, thrown, is_stop));
        TRANSFERS.remove(transfer).inspect(|transfer| _ = transfer.end(failure.clone()));
        Ok(failure)
    }

    /// A buffer over addresses that need not be mapped, of which Java touches only its claimed pieces.
    fn window[env](address: u64, bytes: i32) -> ByteBuffer {
        // SAFETY: as just said; `Piece` alone calls this.
        unsafe { ByteBuffer::over(env, address, bytes) }
    }

    fn moveBytes(source: u64, target: u64, bytes: i32, method: i32) -> () {
        // SAFETY: `NioSide` passes a claimed piece, and as much of a buffer that stays while it is reachable.
        unsafe { transfer::move_bytes(source as *const u8, target as *mut u8, bytes as usize, method) };
        Ok(())
    }

    /// Moves a piece of a view that the CPU must not touch. `swapped_bytes` is 1 if its order is native.
    fn moveThroughDriver(view: Region, at: u64, piece: u64, bytes: u64, direction: Direction, swapped_bytes: i32) -> () {
        let part = Region::linear(view.allocation().clone(), view.offset() + at, bytes)?;
        // SAFETY: `NioSide` passes a claimed piece, and as much of the view that its transfer is ordered on.
        unsafe { transfer::move_through_driver(&part, piece as *mut u8, direction, swapped_bytes as usize) }
    }

    /// The address of `moveBytes` as a C function.
    fn moveFunction() -> i64 { Ok(transfer::move_bytes as *const () as i64) }

    /// Takes two paths. Returns whether the new file has the old one's access control list, or both have none.
    fn inheritAttributes(old: Vec<u8>, fresh: Vec<u8>, copies_list: bool) -> bool {
        Ok(os::inherit_attributes(&old, &fresh, copies_list))
    }

    fn runNear(numa_node: i32) -> () {
        os::run_near(numa_node);
        Ok(())
    }
}
