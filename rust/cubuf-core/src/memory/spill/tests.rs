use crate::driver::Space;
use crate::memory::{Allocation, Heap};
use crate::order::{Mode, Stream, Task};
use crate::testing::{MIB, eventually, heap};
use std::sync::Arc;
use std::time::Duration;

const PAGE: u64 = 2 * MIB;

/// Has the buffer on the device for a moment, as work in this mode would.
fn touch(stream: &Arc<Stream>, buffer: &Arc<Allocation>, mode: Mode) {
    let task = Task { token: None, foreign: false };
    let sequence = stream.queue_task(&[buffer.access(0, 1, mode).unwrap()], task).unwrap();
    eventually(|| stream.is_task_ready(sequence, Duration::ZERO).unwrap());
    stream.finish_task(sequence, None);
}

fn allocate(heap: &Arc<Heap>) -> Arc<Allocation> {
    let room = heap
        .allocate_spillable(PAGE)
        .is_err()
        .then(|| heap.make_room(Space::Device, PAGE, "", true).unwrap());
    eventually(|| room.iter().all(|it| it.is_done().unwrap()));
    eventually(|| heap.accounts()[Space::Device as usize].in_transit == 0);
    Arc::new(heap.allocate_spillable(PAGE).unwrap())
}

#[test]
fn the_least_recently_used_goes_and_is_copied_only_if_it_was_written() {
    let heap = heap(3 * PAGE);
    let stream = heap.new_stream().unwrap();
    let moves = || (heap.spill_totals().copied_out / PAGE, heap.spill_totals().copied_back / PAGE);
    let [first, second, third] = [(); 3].map(|()| allocate(&heap));
    touch(&stream, &second, Mode::Overwrite);
    touch(&stream, &third, Mode::Read);
    touch(&stream, &first, Mode::Read);
    let fourth = allocate(&heap);
    assert_eq!((moves(), heap.spill_totals().away), ((1, 0), PAGE));

    let read_all = || [&second, &third, &first, &fourth].map(|it| touch(&stream, it, Mode::Read));
    read_all();
    read_all();
    assert_eq!(moves(), (1, 2));
    touch(&stream, &second, Mode::Modify);
    read_all();
    assert_eq!(moves(), (2, 3));
    drop((first, second, third, fourth));
    assert_eq!(heap.spill_totals().away, 0);
    eventually(|| heap.accounts().iter().all(|account| account.in_use == 0));
}
