use super::*;
use crate::driver::Space;
use crate::order::Stream;
use crate::testing::*;
use crate::transfer::{Region, fill};
use std::sync::Arc;

fn budget(heap: &Arc<Heap>, limit: u64) -> Arc<Budget> {
    Arc::new(Budget::new(heap.clone(), "tenant".into(), limit))
}

fn being_filled(budget: &Arc<Budget>, stream: &Arc<Stream>) -> Arc<Allocation> {
    let buffer = Arc::new(budget.clone().try_allocate(MIB).unwrap().unwrap());
    fill(stream, &alone(Region::linear(buffer.clone(), 0, MIB).unwrap()), 1, 1).unwrap();
    buffer
}

#[test]
fn a_closed_allocation_is_charged_until_its_work_is_done() {
    let heap = heap(4 * MIB);
    let (budget, stream) = (budget(&heap, MIB), heap.new_stream().unwrap());
    let gate = hold(&stream);
    drop(being_filled(&budget, &stream));
    assert_eq!((budget.in_use(), budget.taken()), (0, MIB));
    let error = budget.clone().charge(1, |heap| heap.allocate(Space::Device, 1)).err().unwrap();
    assert!(error.to_string().contains("queued work") && error.0.budget == "tenant", "{error}");
    stream.finish_task(gate, None);
    eventually(|| budget.taken() == 0);
}

#[test]
fn threads_together_never_pass_the_limit() {
    let heap = heap(4 * MIB);
    let budget = budget(&heap, 1000);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5000).for_each(|_| drop(budget.clone().try_allocate(400).unwrap())));
        }
    });
    assert!([400, 800].contains(&budget.peak()));
    assert_eq!((budget.in_use(), budget.taken()), (0, 0));
}

#[test]
fn trying_finds_a_gap_when_no_slab_can_be_had() {
    let heap = heap(MIB);
    let attempt = |bytes| heap.clone().try_allocate(bytes).unwrap();
    let mut live: Vec<_> = std::iter::from_fn(|| attempt(4096)).collect();
    assert_eq!(live.len() as u64, MIB / 4096);
    // Two gaps apart, and then one between them.
    drop((live.remove(10), live.remove(11)));
    assert!(attempt(8192).is_none() && attempt(8192).is_none());
    live.remove(10);
    assert!(attempt(3 * 4096).is_some());
    assert!(attempt(u64::MAX).is_none());
    assert_eq!(heap.peak(Space::Device), MIB);
}

#[test]
fn a_refusal_for_cached_memory_earns_another_try_however_soon_that_is_freed() {
    let heap = heap(8 * MIB);
    drop(heap.clone().try_allocate(8 * MIB).unwrap().unwrap());
    assert!(heap.clone().try_allocate(5 * MIB).unwrap().is_none());
    eventually(|| heap.accounts()[Space::Device as usize].in_transit == 0);
    assert!(heap.awaits_cache(5 * MIB));
    let _most = heap.clone().try_allocate(5 * MIB).unwrap().unwrap();
    assert!(!heap.awaits_cache(5 * MIB));
}

#[test]
fn a_discharge_waits_for_queued_work_and_gives_back_once() {
    let heap = heap(4 * MIB);
    let (budget, stream) = (budget(&heap, MIB), heap.new_stream().unwrap());
    let gate = hold(&stream);
    let buffer = being_filled(&budget, &stream);
    buffer.discharge();
    assert_eq!((budget.in_use(), budget.taken()), (0, MIB));
    stream.finish_task(gate, None);
    eventually(|| budget.taken() == 0);
    drop(buffer);
    eventually(|| heap.accounts()[Space::Device as usize].awaiting_work == 0);
    assert_eq!((budget.in_use(), budget.taken()), (0, 0));
}
