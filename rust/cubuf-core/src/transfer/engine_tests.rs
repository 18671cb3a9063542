//! Transfers at slots of a few KiB, against a model of every byte.

use super::*;
use crate::driver::{Extent, Space, code, host::HostDriver};
use crate::error::{Category, Result};
use crate::memory::{Allocation, Direction, Direction::*, Heap};

use crate::testing::*;
use proptest::prelude::*;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const SPIN: Duration = Duration::from_micros(20);
/// More than twice what a ring holds.
const LONG: u64 = 700 * CELL + 3;
/// What the host device puts in fresh memory.
const FRESH: u8 = 0xA5;

#[derive(Clone, Copy, Debug)]
struct Shape {
    extent: Extent,
    padding: u64,
    transpose_bytes: u64,
}

impl Shape {
    fn linear(bytes: u64) -> Self {
        Self { extent: Extent::linear(bytes), padding: 0, transpose_bytes: 0 }
    }

    fn pitches(self) -> [u64; 2] {
        let pitch = self.extent.row_bytes + self.padding;
        [pitch, pitch * self.extent.rows]
    }

    /// Where each byte of a copy lies.
    fn offsets(self) -> Vec<u64> {
        let (Extent { row_bytes, rows, .. }, [pitch, layer_pitch]) = (self.extent, self.pitches());
        let offset = |index: u64| match self.transpose_bytes {
            0 => {
                index / row_bytes / rows * layer_pitch + index / row_bytes % rows * pitch + index % row_bytes
            }
            size => index / size % rows * pitch + index / size / rows * size + index % size,
        };
        (0..self.extent.bytes()).map(offset).collect()
    }
}

/// Shapes laid out one after another in one allocation, with a byte between them.
struct Layout {
    allocation: Arc<Allocation>,
    shapes: Vec<(u64, Shape)>,
}

impl Layout {
    fn new(heap: &Arc<Heap>, space: Space, shapes: &[Shape]) -> Self {
        let mut end = 0;
        let mut place = |shape: &Shape| {
            let start = end + 1;
            end = start + shape.pitches()[1] * shape.extent.layers;
            (start, *shape)
        };
        let shapes = shapes.iter().map(&mut place).collect();
        Self { allocation: allocate(heap, space, end + 1), shapes }
    }

    fn regions(&self) -> Arc<Regions> {
        let region = |&(start, shape): &(u64, Shape)| {
            Region::new(self.allocation.clone(), start, shape.extent, shape.pitches(), shape.transpose_bytes)
        };
        Arc::new(Regions::new(self.shapes.iter().map(region)).unwrap())
    }

    /// The whole allocation after an upload of `bytes`, or of the first part of a copy.
    fn holding(&self, bytes: &[u8]) -> Vec<u8> {
        let mut expected = vec![FRESH; self.allocation.block().bytes as usize];
        let offsets = self
            .shapes
            .iter()
            .flat_map(|(start, shape)| shape.offsets().into_iter().map(move |it| start + it));
        offsets.zip(bytes).for_each(|(offset, &byte)| expected[offset as usize] = byte);
        expected
    }
}

pub(super) fn numbered(bytes: u64) -> Vec<u8> {
    (0..bytes).map(|index| (index % 163) as u8 ^ (index / 163) as u8).collect()
}

pub(super) fn host_of(heap: &Heap) -> &HostDriver {
    heap.context().as_host().unwrap()
}

fn queue(layout: &Layout, direction: Direction, reach: Reach, threads: u32) -> Result<Arc<Transfer>> {
    Transfer::queue(None, None, layout.regions(), direction, Other::Host { reach, view: None }, None, threads)
        .map(Arc::new)
}

/// Does what Java does. `host` is empty if the transfer has no host side.
pub(super) fn complete(
    transfer: Arc<Transfer>,
    direction: Direction,
    host: &mut [u8],
    threads: u32,
) -> Result<()> {
    let (start, length, is_over) = (host.as_mut_ptr() as u64, host.len() as u64, AtomicBool::new(false));
    let work = |piece: Piece| {
        if length > 0 {
            assert!(piece.at + piece.bytes <= length);
            let (from, to) = (start + piece.at, piece.address);
            let (from, to) = if direction == Upload { (from, to) } else { (to, from) };
            // SAFETY: the range was just checked, and no two pieces overlap.
            unsafe {
                move_bytes(from as *const u8, to as *mut u8, piece.bytes as usize, piece.method.code())
            };
        }
    };
    let lead = || {
        while !transfer.start(SPIN)? {}
        loop {
            match transfer.lead(SPIN)? {
                Step { is_done: true, .. } => return Ok(()),
                step => step.piece.map_or_else(std::thread::yield_now, work),
            }
        }
    };
    let outcome = std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|| {
                let mut helper = Helper::new(transfer.clone());
                while !is_over.load(Relaxed) {
                    helper.next(SPIN).map_or_else(std::thread::yield_now, work);
                }
                helper.finish_piece();
            });
        }
        let outcome = lead();
        is_over.store(true, Relaxed);
        outcome
    });
    let failure = outcome.clone().err().map(|error| crate::order::Failure::new(error, false));
    failure.iter().for_each(|failure| failure.tell(crate::order::Witness::Caller));
    assert!(transfer.end(failure));
    outcome
}

fn upload(layout: &Layout, bytes: &[u8], reach: Reach, threads: u32) -> Result<()> {
    complete(queue(layout, Upload, reach, threads)?, Upload, &mut bytes.to_vec(), threads)
}

fn download(layout: &Layout, reach: Reach, threads: u32) -> Result<Vec<u8>> {
    let mut bytes = vec![0; layout.regions().bytes() as usize];
    complete(queue(layout, Download, reach, threads)?, Download, &mut bytes, threads).map(|()| bytes)
}

fn relay(source: &Layout, target: &Layout, threads: u32) -> Result<()> {
    let transfer = Transfer::queue(
        None,
        None,
        target.regions(),
        Upload,
        Other::Regions(source.regions()),
        None,
        threads,
    )?;
    complete(Arc::new(transfer), Upload, &mut [], threads)
}

pub(super) fn assert_nothing_is_left(heap: &Arc<Heap>) {
    heap.close();
    eventually(|| host_of(heap).live_objects() == 0);
}

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    let rows = (0..90u64, 1..40u64, 1..4u64, 0..9u64).prop_map(|(row_bytes, rows, layers, padding)| Shape {
        extent: Extent { row_bytes, rows, layers },
        padding,
        transpose_bytes: 0,
    });
    prop::collection::vec(
        prop_oneof![rows, (0..LONG).prop_map(Shape::linear), (0..9u64).prop_map(Shape::linear)],
        1..5,
    )
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn every_byte_arrives_in_its_place_and_no_other_changes(
        mut shapes in shapes(),
        spaces in prop::array::uniform2(prop::sample::select(&Space::ALL[..])),
        reach in prop::sample::select(&[Reach::SystemCalls, Reach::BulkMoves, Reach::Native][..]),
        threads in 1..4u32,
        transpose_bytes in prop::sample::select(&[0u64, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 8][..]),
    ) {
        let (first, second) = (heap(MIB), heap(MIB));
        if transpose_bytes != 0 && !spaces[0].is_page_locked() {
            shapes = vec![Shape { extent: Extent { row_bytes: 56, rows: 37, layers: 1 }, padding: 8, transpose_bytes }];
        }
        let source = Layout::new(&first, spaces[0], &shapes);
        let bytes = numbered(source.regions().bytes());
        upload(&source, &bytes, reach, threads).unwrap();
        prop_assert!(contents(&source.allocation) == source.holding(&bytes));

        shapes.iter_mut().for_each(|shape| shape.transpose_bytes = 0);
        shapes.reverse();
        let target = Layout::new(&second, spaces[1], &shapes);
        relay(&source, &target, threads).unwrap();
        prop_assert!(contents(&target.allocation) == target.holding(&bytes));
        prop_assert!(download(&source, reach, threads).unwrap() == bytes);
    }
}

#[test]
fn a_fault_at_any_call_gives_the_right_bytes_or_an_error_and_leaves_nothing() {
    let bytes = numbered(LONG);
    for fault in [code::INVALID_VALUE, code::OUT_OF_MEMORY, code::ILLEGAL_ADDRESS] {
        let mut errors = 0;
        for call in 0.. {
            let (near, far) = (heap(MIB), heap(MIB));
            let [here, there] =
                [&near, &far].map(|heap| Layout::new(heap, Space::Device, &[Shape::linear(LONG)]));
            let round_trip = || {
                upload(&here, &bytes, Reach::BulkMoves, 1)?;
                relay(&here, &there, 1)?;
                relay(&there, &here, 1)?;
                download(&here, Reach::BulkMoves, 1)
            };
            let planned = host_of(&near).calls_made() + call;
            host_of(&near).fail_call(call, fault);
            let outcome = round_trip();
            let has_fired = host_of(&near).calls_made() > planned;
            host_of(&near).fail_call(0, 0);
            match outcome {
                Ok(result) => assert!(result == bytes, "call {call}"),
                Err(error) => {
                    errors += 1;
                    assert_eq!(error.code(), fault);
                    assert!(
                        error.category() == Category::Fatal || round_trip().unwrap() == bytes,
                        "call {call}"
                    );
                }
            }
            drop((here, there));
            far.close();
            assert_nothing_is_left(&near);
            if !has_fired {
                break;
            }
        }
        assert!(errors > 20, "only {errors} calls failed");
    }
}

#[test]
fn a_short_copy_is_right_or_changes_nothing_under_a_fault_at_any_call() {
    let short = |region: &Arc<Regions>, direction, bytes: &mut [u8]| {
        let (own, length) = (bytes.as_mut_ptr(), bytes.len());
        let begun =
            copy_short(region, direction, Reach::BulkMoves, None, |Piece { address, method, .. }| {
                let (from, to) =
                    if direction == Upload { (own, address as *mut u8) } else { (address as *mut u8, own) };
                // SAFETY: the piece is as long as the region.
                unsafe { move_bytes(from, to, length, method.code()) };
                Ok(())
            })?;
        if let Begun::Pending(pending) = &begun {
            while !pending.is_done(SPIN)? {}
        }
        Ok::<_, crate::Error>(match begun {
            Begun::Done => true,
            Begun::Pending(_) => direction == Upload,
            Begun::NeedsTransfer => false,
        })
    };
    let mut whole_trips = 0;
    for (call, size) in (0..40).flat_map(|call| [(call, 3), (call, CELL)]) {
        let heap = heap(MIB);
        let region = alone(Region::linear(allocate(&heap, Space::Device, size), 0, size).unwrap());
        let (mut sent, mut back) = (numbered(size), vec![7; size as usize]);
        host_of(&heap).fail_call(call, code::INVALID_VALUE);
        let went_up = matches!(short(&region, Upload, &mut sent), Ok(true));
        let came_down = matches!(short(&region, Download, &mut back), Ok(true));
        let on_device = if went_up { sent } else { vec![FRESH; size as usize] };
        assert_eq!(back, if came_down { on_device } else { vec![7; size as usize] });
        whole_trips += u32::from(went_up && came_down);
        drop(region);
        assert_nothing_is_left(&heap);
    }
    assert!((1..80).contains(&whole_trips));
}

#[test]
fn a_copy_works_when_nothing_can_be_pinned() {
    let heap = heap(MIB);
    let (layout, bytes) = (Layout::new(&heap, Space::Device, &[Shape::linear(LONG)]), numbered(LONG));
    drop([heap.lanes().take().unwrap(), heap.lanes().take().unwrap()]);
    let objects = host_of(&heap).live_objects();
    host_of(&heap).fail_call(0, code::OUT_OF_MEMORY);
    upload(&layout, &bytes, Reach::Native, 2).unwrap();
    host_of(&heap).fail_call(0, code::OUT_OF_MEMORY);
    assert!(download(&layout, Reach::Native, 2).unwrap() == bytes);
    assert_eq!(host_of(&heap).live_objects(), objects);
}

#[test]
fn transfers_that_stand_still_hold_up_no_other() {
    let heap = heap(16 * MIB);
    let long = || Layout::new(&heap, Space::Device, &[Shape::linear(LONG)]);
    let stall = |_| {
        let transfer = queue(&long(), Upload, Reach::SystemCalls, 8).unwrap();
        assert!(transfer.start(SPIN).unwrap());
        transfer.lead(SPIN).unwrap();
        let mut helper = Helper::new(transfer.clone());
        helper.next(SPIN).unwrap();
        (helper, transfer)
    };
    let stalled: Vec<_> = (0..50).map(stall).collect();
    let (layout, bytes) = (long(), numbered(LONG));
    upload(&layout, &bytes, Reach::Native, 1).unwrap();
    assert!(contents(&layout.allocation) == layout.holding(&bytes));
    for (helper, transfer) in stalled {
        assert!(!transfer.end(None), "a piece is still out");
        drop(helper);
        assert!(transfer.end(None));
    }
    drop(layout);
    assert_nothing_is_left(&heap);
}

#[test]
fn uploads_that_meet_send_a_chunk_at_a_time_and_one_alone_sends_its_window() {
    let heap = heap(16 * MIB);
    let layouts = [(); 2].map(|()| Layout::new(&heap, Space::Device, &[Shape::linear(LONG)]));
    let busy = host_of(&heap).stand_still();
    let [first, second] = layouts.each_ref().map(|it| queue(it, Upload, Reach::Native, 8).unwrap());
    assert!(first.start(SPIN).unwrap() && second.start(SPIN).unwrap());
    let sent_by = |transfer: &Transfer| {
        std::iter::repeat_with(|| transfer.lead(SPIN).unwrap()).find(|it| it.piece.is_none()).unwrap().moved
    };
    let slab = crate::memory::SLAB_CELLS * heap.cell_bytes();
    assert_eq!([sent_by(&first), sent_by(&second)], [3 * slab, slab]);
    drop(busy);
    for transfer in [first, second] {
        while !transfer.lead(SPIN).unwrap().is_done {}
    }
    drop(layouts);
    assert_nothing_is_left(&heap);
}

/// Two uploads that are long enough, and have enough threads, to get in line. The first has its turn.
fn two_in_line(layouts: &[Layout; 2]) -> [Arc<Transfer>; 2] {
    let transfers = layouts.each_ref().map(|it| queue(it, Upload, Reach::Native, 12).unwrap());
    assert!(transfers.iter().all(|it| it.start(SPIN).unwrap()));
    transfers
}

#[test]
fn a_long_upload_waits_with_no_threads_but_not_for_one_that_stands_still() {
    let heap = heap(16 * MIB);
    let layouts = [(); 2].map(|()| Layout::new(&heap, Space::Device, &[Shape::linear(2 * LONG)]));
    // A turn is short, so this thread may miss all of one.
    eventually(|| {
        let [_first, second] = two_in_line(&layouts);
        matches!(second.lead(SPIN), Ok(Step { piece: None, threads: 0, waits_for: 1, .. }))
    });
    let layouts = [(); 2].map(|()| Layout::new(&heap, Space::Device, &[Shape::linear(2 * LONG)]));
    let [first, second] = two_in_line(&layouts);
    eventually(|| second.lead(SPIN).unwrap().piece.is_some());
    for transfer in [second, first] {
        while !transfer.lead(SPIN).unwrap().is_done {}
    }
}

#[test]
fn long_uploads_that_take_turns_keep_their_own_bytes() {
    let heap = heap(64 * MIB);
    std::thread::scope(|scope| {
        for number in 1..5u8 {
            let heap = &heap;
            scope.spawn(move || {
                let size = u64::from(number) * 2 * LONG;
                let layout = Layout::new(heap, Space::Device, &[Shape::linear(size)]);
                for round in 0..3 {
                    let mut bytes: Vec<_> =
                        numbered(size).iter().map(|it| it ^ (number * 16 + round)).collect();
                    complete(queue(&layout, Upload, Reach::Native, 12).unwrap(), Upload, &mut bytes, 2)
                        .unwrap();
                    assert!(contents(&layout.allocation) == layout.holding(&bytes));
                }
            });
        }
    });
    assert_nothing_is_left(&heap);
}

#[test]
fn a_download_runs_only_as_far_ahead_as_its_threads_need() {
    let heap = heap(16 * MIB);
    let layout = Layout::new(&heap, Space::Device, &[Shape::linear(LONG)]);
    for (threads, cells) in [(1, 12), (4, 48), (8, 96), (64, 320)] {
        let (before, busy) = (heap.traffic.bytes(Download), host_of(&heap).stand_still());
        let transfer = queue(&layout, Download, Reach::Native, threads).unwrap();
        assert!(transfer.start(SPIN).unwrap() && transfer.lead(SPIN).unwrap().piece.is_none());
        assert_eq!(heap.traffic.bytes(Download) - before, cells * CELL, "{threads} threads");
        drop(busy);
        while !transfer.lead(SPIN).unwrap().is_done {}
    }
}

#[test]
fn a_piece_that_was_not_moved_never_reaches_the_device() {
    let heap = heap(MIB);
    let layout = Layout::new(&heap, Space::Device, &[Shape::linear(LONG)]);
    let transfer = queue(&layout, Upload, Reach::Native, 8).unwrap();
    assert!(transfer.start(SPIN).unwrap());
    let set = |piece: Piece| {
        // SAFETY: the piece is claimed.
        unsafe { (piece.address as *mut u8).write_bytes(1, piece.bytes as usize) };
    };
    set(transfer.lead(SPIN).unwrap().piece.unwrap());
    let [mut failing, mut other] = [(); 2].map(|()| Helper::new(transfer.clone()));
    failing.next(SPIN).unwrap();
    drop(failing);
    assert!(std::iter::from_fn(|| other.next(Duration::ZERO)).map(set).count() > 100);
    let step = transfer.lead(SPIN).unwrap();
    assert!(step.piece.is_none() && step.moved == 0 && transfer.end(None));
    assert!(contents(&layout.allocation).iter().all(|&byte| byte == FRESH));
    assert!(download(&layout, Reach::Native, 1).is_err());
}

#[test]
fn chunks_on_the_bus_keep_their_memory_and_their_place_after_the_end() {
    let heap = heap(MIB);
    let (layout, stream) =
        (Layout::new(&heap, Space::Device, &[Shape::linear(LONG)]), heap.new_stream().unwrap());
    let busy = host_of(&heap).stand_still();
    let transfer = queue(&layout, Download, Reach::Native, 8).unwrap();
    assert!(transfer.start(SPIN).unwrap() && transfer.lead(SPIN).unwrap().piece.is_none());
    assert!(transfer.end(None));
    drop(transfer);
    let later = stream
        .queue_task(
            &[layout.allocation.access(1, 1, crate::order::Mode::Modify).unwrap()],
            crate::order::Task { token: None, foreign: false },
        )
        .unwrap();
    let kept = Arc::downgrade(&layout.allocation);
    drop(layout);
    assert!(!stream.is_task_ready(later, Duration::from_millis(20)).unwrap() && kept.strong_count() > 0);
    drop(busy);
    eventually(|| stream.is_task_ready(later, SPIN).unwrap());
    assert_eq!(kept.strong_count(), 0);
    stream.finish_task(later, None);
    heap.context().check().unwrap();
}

#[test]
fn many_transfers_share_the_slots_and_keep_their_own_bytes() {
    let heap = heap(16 * MIB);
    std::thread::scope(|scope| {
        for number in 0..8u8 {
            let heap = &heap;
            scope.spawn(move || {
                let size = if number % 2 == 0 { LONG } else { u64::from(number) * 9 };
                let layout = Layout::new(heap, Space::Device, &[Shape::linear(size)]);
                for round in 0..10 {
                    let bytes: Vec<_> =
                        numbered(size).iter().map(|byte| byte ^ (number * 16 + round)).collect();
                    upload(&layout, &bytes, Reach::BulkMoves, 2).unwrap();
                    assert!(download(&layout, Reach::Native, 1).unwrap() == bytes);
                }
            });
        }
    });
    assert_nothing_is_left(&heap);
}

#[test]
fn threads_leave_while_the_bus_is_behind_and_join_while_the_cpu_is() {
    let layout = Layout::new(&heap(MIB), Space::Device, &[Shape::linear(LONG)]);
    let pace_for = |direction, reach, total| {
        pace::Pace::new(
            &layout.regions(),
            total,
            passage::Passage { direction, reach, conversion: None },
            Some(12),
        )
    };
    assert_eq!(pace_for(Download, Reach::Native, 2 * LONG).threads, 12);
    assert_eq!(pace_for(Upload, Reach::Native, 2 * LONG).threads, 12);
    let mut pace = pace_for(Download, Reach::BulkMoves, 2 * LONG);
    assert_eq!(pace.threads, 12);
    (0..20).for_each(|_| pace.adjust(false, 90, 100));
    assert_eq!(pace.threads, 6);
    (0..3).for_each(|_| pace.adjust(true, 10, 100));
    pace.adjust(true, 90, 100);
    assert_eq!(pace.threads, 9);
    (0..20).for_each(|_| pace.adjust(true, 10, 100));
    assert_eq!(pace.threads, 12);
}
