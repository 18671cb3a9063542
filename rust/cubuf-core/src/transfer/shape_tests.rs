//! Selections and conversions, by every route, against a model of every byte.

use super::engine_tests::{assert_nothing_is_left, complete, host_of, numbered};
use super::*;
use crate::driver::{Extent, Space, code, host};
use crate::element::{Conversion, Element};
use crate::error::{Category, Result};
use crate::memory::{Allocation, Direction, Direction::*, Heap};
use crate::testing::*;
use proptest::prelude::*;
use std::sync::Arc;
use std::time::Duration;

const FRESH: u8 = 0xA5;

#[derive(Clone, Copy, Debug)]
enum Form {
    Linear,
    Rows,
    Transposed,
    Picked,
    /// Pieces of any size, from two buffers in turn.
    Listed,
}

/// One side of a copy, and the buffer and the offset of each of its bytes.
struct Memory {
    regions: Arc<Regions>,
    buffers: [Arc<Allocation>; 2],
    places: Vec<(usize, u64)>,
}

fn picks(rows: impl Iterator<Item = u64>) -> Picks {
    let mut rows: Vec<_> = rows.map(|row| row as i64).collect();
    Picks::pack(&mut rows);
    Picks::unpack(&rows).unwrap()
}

impl Memory {
    /// `rows` must not be a multiple of 7.
    fn new(
        heap: &Arc<Heap>,
        (form, spaces, start): (Form, [Space; 2], u64),
        size: u64,
        columns: u64,
        rows: u64,
    ) -> Self {
        let (row_bytes, bytes) = (columns * size, columns * size * rows);
        let (pitch, extent) = (row_bytes + 8, Extent { row_bytes, rows, layers: 1 });
        let buffers = spaces.map(|space| allocate(heap, space, start + pitch * rows));
        let (buffer, shuffled) = (|| buffers[0].clone(), |row| (row * 7 + 3) % rows);
        let all = |offset: &dyn Fn(u64) -> u64| (0..bytes).map(|at| (0, start + offset(at))).collect();
        let (regions, places) = match form {
            Form::Linear => (vec![Region::linear(buffer(), start, bytes)], all(&|at| at)),
            Form::Transposed if !spaces[0].is_page_locked() => (
                vec![Region::new(buffer(), start, extent, [pitch, 0], size)],
                all(&|at| at / size % rows * pitch + at / size / rows * size + at % size),
            ),
            Form::Rows | Form::Transposed => (
                vec![Region::new(buffer(), start, extent, [pitch, 0], 0)],
                all(&|at| at / row_bytes * pitch + at % row_bytes),
            ),
            Form::Picked => (
                vec![Region::picked(buffer(), start, row_bytes, pitch, picks((0..rows).map(shuffled)))],
                all(&|at| shuffled(at / row_bytes) * pitch + at % row_bytes),
            ),
            Form::Listed => {
                let cut = |row| row % (columns + 1) * size;
                let halves = |row| {
                    [(0, 0..cut(row)), (1, cut(row)..row_bytes)]
                        .map(|(of, part)| (of, start + row * pitch, part))
                };
                let pieces = || (0..rows).map(shuffled).flat_map(halves);
                let region = |(of, at, part): (usize, u64, std::ops::Range<u64>)| {
                    Region::linear(buffers[of].clone(), at + part.start, part.end - part.start)
                };
                (
                    pieces().map(region).collect(),
                    pieces().flat_map(|(of, at, part)| part.map(move |x| (of, at + x))).collect(),
                )
            }
        };
        Self { regions: Arc::new(Regions::new(regions).unwrap()), buffers, places }
    }

    fn holds(&self, bytes: &[u8]) -> bool {
        let mut expected = self.buffers.each_ref().map(|it| vec![FRESH; it.block().bytes as usize]);
        self.places.iter().zip(bytes).for_each(|(&(of, at), &byte)| expected[of][at as usize] = byte);
        bytes.len() == self.places.len() && expected == self.buffers.each_ref().map(|it| contents(it))
    }

    /// Tries the short way first, as Java does.
    fn exchange(
        &self,
        host: &mut [u8],
        direction: Direction,
        reach: Reach,
        conversion: Option<Conversion>,
    ) -> Result<()> {
        let (own, length) = (host.as_mut_ptr(), host.len());
        let begun = copy_short(&self.regions, direction, reach, conversion, |piece| {
            let other = piece.address as *mut u8;
            let (from, to) = if direction == Upload { (own, other) } else { (other, own) };
            assert_eq!(piece.bytes, length as u64);
            // SAFETY: the piece is for all of the host side.
            unsafe { move_bytes(from, to, length, piece.method.code()) };
            Ok(())
        })?;
        let mut transfer = || {
            let other = Other::Host { reach, view: None };
            let transfer =
                Transfer::queue(None, None, self.regions.clone(), direction, other, conversion, 2)?;
            complete(Arc::new(transfer), direction, host, 2)
        };
        if direction == Download && matches!(begun, Begun::Pending(_)) {
            transfer()?;
        }
        finish(begun, transfer)
    }

    fn copy_from(&self, source: &Self, conversion: Option<Conversion>) -> Result<()> {
        finish(copy_now(&source.regions, &self.regions, conversion)?, || self.relay_from(source, conversion))
    }

    fn relay_from(&self, source: &Self, conversion: Option<Conversion>) -> Result<()> {
        let other = Other::Regions(source.regions.clone());
        let transfer = Transfer::queue(None, None, self.regions.clone(), Upload, other, conversion, 2)?;
        complete(Arc::new(transfer), Upload, &mut [], 2)
    }
}

fn finish(begun: Begun, transfer: impl FnOnce() -> Result<()>) -> Result<()> {
    match begun {
        Begun::NeedsTransfer => return transfer(),
        Begun::Pending(pending) => while !pending.is_done(Duration::from_micros(20))? {},
        Begun::Done => {}
    }
    Ok(())
}

fn between(from: Element, to: Element) -> Option<Conversion> {
    Conversion::new(from, to).filter(|_| from != to)
}

fn converted(bytes: &[u8], conversion: Option<Conversion>) -> Vec<u8> {
    let Some(conversion) = conversion else { return bytes.to_vec() };
    let each = bytes.chunks(conversion.from().bytes() as usize).map(|element| {
        let bits = element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        convert_value(conversion, bits)
            .unwrap()
            .to_le_bytes()
            .into_iter()
            .take(conversion.to().bytes() as usize)
    });
    each.flatten().collect()
}

/// Integers among them fit in every type.
fn elements(element: Element, count: u64) -> Vec<u8> {
    match element.range() {
        Some(_) => converted(
            &numbered(count).iter().map(|it| it % 128).collect::<Vec<_>>(),
            between(Element::Int8, element),
        ),
        None => numbered(count * element.bytes()),
    }
}

fn places() -> impl Strategy<Value = (Form, [Space; 2], u64)> {
    let forms = [Form::Linear, Form::Rows, Form::Transposed, Form::Picked, Form::Listed];
    let spaces = prop::array::uniform2(prop::sample::select(&Space::ALL[..]));
    (prop::sample::select(forms.to_vec()), spaces, prop::sample::select(&[0, 0, 1, 8][..]))
}

/// Four types, each of which converts to the next.
fn types() -> impl Strategy<Value = [Element; 4]> {
    let any = prop::array::uniform4(prop::sample::select(&Element::ALL[..])).prop_map(|mut types| {
        types.sort_by_key(|it| it.range().is_none());
        types
    });
    prop_oneof![Just([Element::Int8; 4]), any.clone(), any]
}

fn rows() -> impl Strategy<Value = u64> {
    prop_oneof![1..4u64, (0..40u64).prop_map(|it| it * 7 + 4)]
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn elements_go_up_across_and_down_in_any_shape_and_type(
        (places, types) in ([places(), places()], types()),
        (columns, rows) in (1..9u64, rows()),
        reach in prop::sample::select(&[Reach::BulkMoves, Reach::Native][..]),
        route in 0..5,
    ) {
        let near = if route == 0 { heap_of(host::open(0, 1 << 40), MIB, false) } else { heap(MIB) };
        let far = if route == 1 { heap(MIB) } else { near.clone() };
        prop_assume!(route != 0 || places.iter().all(|it| !it.1.contains(&Space::Managed)));
        let [up, across, down] = [0, 1, 2].map(|at| between(types[at], types[at + 1]));
        let first = Memory::new(&near, places[0], types[1].bytes(), columns, rows);
        let second = Memory::new(&far, places[1], types[2].bytes(), columns, rows);

        let mut bytes = elements(types[0], columns * rows);
        first.exchange(&mut bytes, Upload, reach, up).unwrap();
        let bytes = converted(&bytes, up);
        prop_assert!(first.holds(&bytes));

        let is_refused = across.is_some_and(Conversion::can_fail);
        let two_boxes = across.is_none() && [&first, &second].iter().all(|it| it.regions.regular().is_some());
        let outcome = if route == 2 || two_boxes { second.relay_from(&first, across) } else { second.copy_from(&first, across) };
        prop_assert_eq!(outcome.err().map(|it| it.category()), is_refused.then_some(Category::Argument));
        if !is_refused {
            let bytes = converted(&bytes, across);
            prop_assert!(second.holds(&bytes));
            let mut result = vec![0; (columns * rows * types[3].bytes()) as usize];
            second.exchange(&mut result, Download, reach, down).unwrap();
            prop_assert!(result == converted(&bytes, down));
        }
    }

    #[test]
    fn the_first_integer_that_does_not_fit_is_named(place in places(), rows in rows(), first in 0..2000u64, gap in 0..99u64) {
        let (heap, count) = (heap(MIB), 8 * rows);
        let (first, narrowing) = (first % count, between(Element::Int32, Element::Uint8));
        let mut wide = elements(Element::Int32, count);
        [first, (first + gap).min(count - 1)].iter().for_each(|&index| wide[index as usize * 4 + 1] = 1);
        let stored = Memory::new(&heap, place, 4, 8, rows);
        stored.exchange(&mut wide, Upload, Reach::Native, None).unwrap();
        for outcome in [
            Memory::new(&heap, place, 1, 8, rows).exchange(&mut wide, Upload, Reach::Native, narrowing),
            stored.exchange(&mut vec![0; count as usize], Download, Reach::Native, narrowing),
        ] {
            prop_assert_eq!(outcome.unwrap_err().0.message, format!("Element {first} does not fit in UINT8, which holds 0 to 255"));
        }
    }
}

/// More bytes than scratch memory holds, more pieces than one table does, and pieces for the copy engines.
#[test]
fn large_selections_are_filled_copied_and_converted_in_steps() {
    for (columns, rows) in [(36, 30_001), (4096, 401), (MIB / 2 + 3, 3)] {
        let (heap, halving) = (heap(64 * MIB), between(Element::Float32, Element::Float16));
        let [pinned, device, halves] = [(Space::Pinned, 4), (Space::Device, 4), (Space::Device, 2)]
            .map(|(space, size)| Memory::new(&heap, (Form::Picked, [space; 2], 1), size, columns, rows));
        finish(fill_now(&device.regions, 0x0403_0201, 4).unwrap(), || unreachable!()).unwrap();
        assert!(device.holds(&[1, 2, 3, 4].repeat((columns * rows) as usize)));
        let mut bytes = numbered(columns * rows * 4);
        pinned.regions.runs(0..bytes.len() as u64).fold(bytes.as_mut_ptr(), |from, run| {
            // SAFETY: nothing else uses the runs, which are as long as the bytes.
            unsafe { (run.address.raw() as *mut u8).copy_from(from, run.bytes as usize) };
            from.wrapping_add(run.bytes as usize)
        });
        device.copy_from(&pinned, None).unwrap();
        assert!(device.holds(&bytes));
        halves.copy_from(&device, halving).unwrap();
        assert!(halves.holds(&converted(&bytes, halving)));
    }
}

#[test]
fn a_source_may_repeat_but_no_byte_is_written_twice_or_read_and_written() {
    let heap = heap(MIB);
    let buffer = allocate(&heap, Space::Device, 80);
    let pages =
        |rows: [u64; 3]| alone(Region::picked(buffer.clone(), 0, 8, 8, picks(rows.into_iter())).unwrap());
    let slices = |starts: [u64; 3]| {
        Arc::new(Regions::new(starts.map(|at| Region::linear(buffer.clone(), at, 8))).unwrap())
    };
    for (source, target, is_allowed) in [
        (pages([1, 1, 5]), pages([4, 0, 2]), true),
        (slices([8, 9, 40]), slices([32, 0, 17]), true),
        (pages([1, 3, 5]), pages([4, 0, 4]), false),
        (pages([1, 3, 5]), slices([48, 0, 55]), false),
        (pages([1, 3, 5]), pages([4, 0, 3]), false),
        (slices([8, 9, 40]), pages([4, 0, 2]), false),
    ] {
        let outcome = copy_now(&source, &target, None).and_then(|begun| finish(begun, || unreachable!()));
        assert_eq!(outcome.err().map(|it| it.category()), (!is_allowed).then_some(Category::Argument));
    }
}

#[test]
fn a_fault_at_any_call_gives_the_right_elements_or_an_error_and_leaves_nothing() {
    let widening = between(Element::Uint8, Element::Float32);
    let faults = [code::INVALID_VALUE, code::OUT_OF_MEMORY, code::ILLEGAL_ADDRESS];
    // The wider rows make a copy that is long enough for two lanes.
    for (fault, columns) in faults.into_iter().flat_map(|fault| [(fault, 2), (fault, 42)]) {
        let (mut errors, bytes) = (0, numbered(200 * columns));
        for call in 0.. {
            let heap = heap(MIB);
            let [device, pinned] = [Space::Device, Space::Pinned]
                .map(|it| Memory::new(&heap, (Form::Picked, [it; 2], 0), 4, columns, 200));
            let planned = host_of(&heap).calls_made() + call;
            host_of(&heap).fail_call(call, fault);
            let outcome = device
                .exchange(&mut bytes.clone(), Upload, Reach::Native, widening)
                .and_then(|()| pinned.copy_from(&device, None));
            let has_fired = host_of(&heap).calls_made() > planned;
            host_of(&heap).fail_call(0, 0);
            errors += u32::from(outcome.is_err());
            assert!(
                outcome.map_or_else(|it| it.code() == fault, |()| pinned.holds(&converted(&bytes, widening))),
                "call {call}"
            );
            drop((device, pinned));
            assert_nothing_is_left(&heap);
            if !has_fired {
                break;
            }
        }
        assert!(errors > 8, "only {errors} calls failed");
    }
}

#[test]
fn a_selection_has_work_only_if_its_own_pieces_do() {
    let heap = heap(MIB);
    let (buffer, stream) = (allocate(&heap, Space::Device, 80), heap.lanes().take().unwrap());
    let pages =
        |rows: [u64; 2]| alone(Region::picked(buffer.clone(), 0, 8, 8, picks(rows.into_iter())).unwrap());
    let held = hold(&stream);
    fill(&stream, &pages([1, 5]), 0, 1).unwrap();
    fill(&stream, &alone(Region::linear(buffer.clone(), 24, 8).unwrap()), 0, 1).unwrap();
    assert_eq!([[2, 7], [7, 5], [3, 0]].map(|rows| pages(rows).has_work()), [false, true, true]);
    stream.finish_task(held, None);
}

#[test]
fn kernels_leave_what_a_peer_has_borrowed_to_that_peer() {
    let (near, far) = (heap(MIB), heap(MIB));
    let [source, target] =
        [&far, &near].map(|it| Memory::new(it, (Form::Picked, [Space::Device; 2], 0), 4, 2, 9));
    let (mut bytes, block) = (numbered(72), source.buffers[0].block());
    source.exchange(&mut bytes, Upload, Reach::Native, None).unwrap();
    // SAFETY: `source` keeps the memory until the copy is done.
    let borrowed = Arc::new(unsafe { far.borrow(block.device, block.bytes) }.unwrap());
    let rows = alone(Region::picked(borrowed, 0, 8, 16, picks((0..9).map(|row| (row * 7 + 3) % 9))).unwrap());
    assert!(source.regions.is_mapped_for(near.context()) && rows.is_mapped_for(far.context()));
    assert!(!rows.is_mapped_for(near.context()));
    finish(copy_now(&rows, &target.regions, None).unwrap(), || unreachable!()).unwrap();
    assert!(target.holds(&bytes));
}

#[test]
fn the_pieces_of_a_target_that_overlap_are_named() {
    let buffer = allocate(&heap(MIB), Space::Device, 80);
    let pages = alone(Region::picked(buffer.clone(), 0, 8, 8, picks([2, 4, 0, 4].into_iter())).unwrap());
    let slices = Regions::new([0, 55, 8, 48].map(|at| Region::linear(buffer.clone(), at, 8))).unwrap();
    for target in [pages, Arc::new(slices)] {
        let message = fill_now(&target, 0, 1).err().unwrap().0.message;
        assert!(message.contains("positions 1 and 3"), "{message}");
    }
}
