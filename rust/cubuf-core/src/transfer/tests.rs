use super::*;
use crate::driver::{Extent, Space, code};

use crate::testing::*;
use proptest::prelude::*;

fn near_an_edge() -> impl Strategy<Value = u64> {
    let edges = prop::sample::select(vec![0u64, 0, 0, 8, 4096, 1 << 31, 1 << 32, i64::MAX as u64]);
    (edges, -2..3i64).prop_map(|(edge, step)| edge.wrapping_add_signed(step))
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn a_region_is_accepted_only_within_its_allocation(numbers in prop::array::uniform6(near_an_edge())) {
        static BUFFER: std::sync::OnceLock<std::sync::Arc<crate::memory::Allocation>> = std::sync::OnceLock::new();
        let buffer = BUFFER.get_or_init(|| allocate(&heap(MIB), Space::Device, 4096));
        let [offset, row_bytes, rows, layers, pitch, layer_pitch] = numbers;
        let wide = u128::from;
        let span = match row_bytes.min(rows).min(layers) {
            0 => 0,
            _ => (wide(layers - 1) * wide(layer_pitch)).saturating_add(wide(rows - 1) * wide(pitch) + wide(row_bytes)),
        };
        let inside = span.saturating_add(wide(offset)) <= 4096;
        match Region::new(buffer.clone(), offset, Extent { row_bytes, rows, layers }, [pitch, layer_pitch], 0) {
            Ok(region) => prop_assert!(inside && wide(region.span()) == span && wide(region.bytes()) <= span),
            Err(error) => prop_assert_eq!(error.category() == crate::error::Category::Bounds, !inside),
        }
    }
}

#[test]
fn rows_are_copied_one_by_one_if_the_driver_refuses_their_pitch() {
    let heap = heap(8 * MIB);
    let stream = heap.new_stream().unwrap();
    let (source, target) = (allocate(&heap, Space::Device, 6), allocate(&heap, Space::Device, 9));
    let source = alone(Region::linear(source, 0, 6).unwrap());
    fill(&stream, &source, 0x0201, 2).unwrap();
    fill(&stream, &alone(Region::linear(target.clone(), 0, 9).unwrap()), 0, 1).unwrap();
    drain(&stream);
    let rows = alone(
        Region::new(target.clone(), 0, Extent { row_bytes: 2, rows: 3, layers: 1 }, [3, 0], 0).unwrap(),
    );
    heap.context().as_host().unwrap().fail_call(0, code::INVALID_VALUE);
    copy(&stream, &source, &rows, None).unwrap();
    drain(&stream);
    assert_eq!(contents(&target), [1, 2, 0, 1, 2, 0, 1, 2, 0]);
}

#[test]
fn a_download_of_borrowed_memory_never_takes_the_way_that_could_leave_a_read_behind() {
    let heap = heap(8 * MIB);
    let owner = allocate(&heap, Space::Device, 8);
    // SAFETY: the owner outlasts it.
    let borrowed = std::sync::Arc::new(unsafe { heap.borrow(owner.block().device, 8) }.unwrap());
    let region = alone(Region::linear(borrowed, 0, 8).unwrap());
    let begun = copy_short(&region, crate::memory::Direction::Download, Reach::Native, None, |_| Ok(()));
    assert!(matches!(begun, Ok(Begun::NeedsTransfer)));
}

#[test]
fn a_queued_download_that_was_skipped_gives_its_cause_and_no_bytes() {
    use crate::order::{Failure, Mode, Task, Witness};
    let heap = heap(8 * MIB);
    let (source, stream) = (allocate(&heap, Space::Device, 8), heap.new_stream().unwrap());
    let task = Task { token: None, foreign: false };
    let writer = stream.queue_task(&[source.access(0, 8, Mode::Overwrite).unwrap()], task).unwrap();
    let (region, down) = (alone(Region::linear(source, 0, 8).unwrap()), crate::memory::Direction::Download);
    let queued = QueuedShort::queue(stream.clone(), &region, down, Reach::Native, |_| unreachable!());
    let (queued, failure) =
        (queued.unwrap().unwrap(), Failure::new(crate::Error::argument("planted"), false));
    stream.finish_task(writer, Some(failure.clone()));
    eventually(|| stream.has_passed(stream.last_queued(), std::time::Duration::ZERO).unwrap());
    failure.tell(Witness::Caller);
    let refusal = queued.drain(|_| panic!("the slot holds another copy's bytes")).unwrap_err();
    assert!(Failure::behind(&refusal) == Some(failure));
}
