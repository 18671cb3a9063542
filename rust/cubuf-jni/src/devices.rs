//! Finding, opening and watching devices.

use crate::bridge::natives;
use crate::convert::{LongBinaryOperator, Longs};
use crate::handles::DEVICES;
use crate::wire::{Account, Attributes, Limits, NONE, malformed};
use cubuf_core::driver::host::{self, HostDriver};
use cubuf_core::driver::{Capabilities, Context, Space, cuda};
use cubuf_core::memory::{self, Direction, Heap, Settings};
use cubuf_core::order::{Pending, dispatcher};
use cubuf_core::{Error, Result, os, transfer};
use std::sync::Arc;

/// With no device, those of the GPU that the ordinal names, which need not be open.
fn capabilities(device: i64, ordinal: i32) -> Result<Capabilities> {
    if device == NONE {
        cuda::capabilities(ordinal)
    } else {
        Ok(DEVICES.get(device)?.context().capabilities().clone())
    }
}

fn open(context: Arc<Context>, limits: Limits) -> Result<Arc<Heap>> {
    let settings = Settings {
        pinned_limit: limits.pinned as u64,
        device_limit: limits.device.try_into().ok(),
        managed_limit: limits.managed.try_into().ok(),
        mapped_managed_limit: limits.mapped_managed as u64,
        cache_limit: limits.cache as u64,
        oversubscription: limits.oversubscription != 0,
        exclusive_managed_access: limits.exclusive_managed_access != 0,
        places_managed: limits.places_managed != 0,
        zeroes: limits.zeroes != 0,
        staging_cell_bytes: memory::CELL_BYTES,
    };
    context.check().map(|()| Heap::new(context, settings))
}

fn host_of(device: &Heap) -> Result<&HostDriver> {
    device.context().as_host().ok_or_else(malformed)
}

natives! {
    fn gpuCount() -> i32 { cuda::gpu_count() }

    fn name(device: i64, ordinal: i32) -> String { Ok(capabilities(device, ordinal)?.name) }

    fn attributes(device: i64, ordinal: i32) -> Attributes {
        let open = (device != NONE).then(|| DEVICES.get(device)).transpose()?;
        capabilities(device, ordinal).map(|it| Attributes {
            features: it.features.into(),
            total_memory: it.total_memory as i64,
            compute_capability: it.compute_capability.into(),
            multiprocessors: it.multiprocessors.into(),
            copy_engines: it.copy_engines.into(),
            driver_version: it.driver_version.into(),
            numa_node: it.numa_node.into(),
            maps_managed: open.map_or(it.maps_managed(), |heap| heap.maps_managed()).into(),
            uuid_high: (it.uuid >> 64) as i64,
            uuid_low: it.uuid as i64,
        })
    }

    fn freeMemory(device: i64, ordinal: i32) -> u64 {
        let context = if device == NONE { cuda::open(ordinal)? } else { DEVICES.get(device)?.context().clone() };
        context.free_memory()
    }

    fn machineMemory() -> u64 { Ok(os::machine_memory()) }

    fn stagingBytes() -> u64 { Ok(memory::staging_bytes()) }

    fn openGpu(ordinal: i32, limits: Limits) -> Arc<Heap> {
        open(cuda::open(ordinal)?, limits).inspect(|heap| transfer::prepare(heap))
    }

    fn openHost(features: i32, memory_bytes: u64, limits: Limits) -> Arc<Heap> {
        open(host::open(features as u32, memory_bytes), limits)
    }

    /// Frees what is idle, and keeps nothing idle from now on. The handle stays valid.
    fn closeDevice(device: Arc<Heap>) -> () {
        device.close();
        Ok(())
    }

    fn releaseDevice(device: i64) -> () {
        DEVICES.remove(device).inspect(Heap::close);
        Ok(())
    }

    /// Throws if the device is lost.
    fn checkDevice(device: Arc<Heap>) -> () { device.context().check() }

    fn isLost(device: Arc<Heap>) -> bool { Ok(device.context().is_lost()) }

    /// Calls `body` with the device's context current. This frame keeps a virtual thread on its carrier.
    fn inContext[env](device: Arc<Heap>, body: LongBinaryOperator) -> () {
        device.context().make_current().and_then(|()| body.apply(env, 0, 0))
    }

    /// What the driver has been given on the device's hidden streams.
    fn hiddenWork(device: Arc<Heap>) -> Option<Pending> { Pending::of(device.lanes().issued(), None) }

    /// An account for each space.
    fn usage(device: Arc<Heap>) -> Longs {
        let accounts = Space::ALL.into_iter().zip(device.accounts()).map(|(space, it)| Account {
            in_use: it.in_use as i64,
            reserved: it.reserved as i64,
            limit: device.limit(space) as i64,
            awaiting_work: it.awaiting_work as i64,
            in_transit: it.in_transit as i64,
            peak: device.peak(space) as i64,
        });
        Ok(accounts.flat_map(Account::longs).collect())
    }

    fn bytesCopied(device: Arc<Heap>, direction: Direction) -> u64 { Ok(device.traffic.bytes(direction)) }

    /// Gives back the closed memory whose work is done, which the dispatcher may not have seen yet.
    fn releaseFinished() -> () {
        dispatcher::catch_up();
        Ok(())
    }

    fn trim(device: Arc<Heap>) -> () {
        device.trim();
        Ok(())
    }

    fn failCalls(device: Arc<Heap>, calls_from_now: i64, count: i64, code: i32) -> () {
        if calls_from_now < 0 || count < 0 || code < 0 {
            return Err(Error::argument(format!("Cannot fail {count} from call {calls_from_now} with code {code}")));
        }
        host_of(&device).map(|host| host.fail_calls(calls_from_now as u64, count as u64, code))
    }

    fn panicInCall(device: Arc<Heap>, calls_from_now: i64) -> () {
        let calls = calls_from_now.try_into().map_err(|_| Error::argument(format!("Cannot fail call {calls_from_now}")))?;
        host_of(&device).map(|host| host.panic_in_call(calls))
    }

    fn driverCalls(device: Arc<Heap>) -> u64 { host_of(&device).map(HostDriver::calls_made) }

    fn liveObjects(device: Arc<Heap>) -> u64 { host_of(&device).map(HostDriver::live_objects) }

    fn declareHostVariable(device: Arc<Heap>, name: String, bytes: u64) -> () {
        host_of(&device).map(|host| host.declare_variable(name, bytes))
    }
}
