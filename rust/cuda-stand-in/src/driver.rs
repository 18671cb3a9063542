//! The driver. Its other settings: `version`, `attribute-N`, `free-bytes`; `hold`, while which
//! the kernels that are launched stay unfinished; `slow-download`, which has the next download held too;
//! and `guard`, for managed memory that the CPU must not touch.

use crate::{CONTEXT, FOLDER, exports, number, setting, text};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_char;
use std::ptr;
use std::sync::{Mutex, MutexGuard};

pub const INVALID_VALUE: i32 = 1;
pub const INVALID_CONTEXT: i32 = 201;
pub const INVALID_HANDLE: i32 = 400;
const NOT_READY: i32 = 600;
const NOT_REGISTERED: i32 = 713;
const NOT_SUPPORTED: i32 = 801;

const TOTAL_BYTES: usize = 4 << 30;

struct State {
    /// The context and the name of each stream, event, module and function. A handle is an index.
    objects: Vec<(u64, String)>,
    /// The streams and events that follow a held kernel.
    held: BTreeSet<usize>,
    /// Which call each block came from.
    blocks: BTreeMap<usize, &'static str>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: Mutex<State> =
        Mutex::new(State { objects: Vec::new(), held: BTreeSet::new(), blocks: BTreeMap::new() });
    STATE.lock().expect("a panic ends the process")
}

/// Lower handles have meanings of their own.
const FIRST_HANDLE: usize = 16;

fn create(name: String) -> usize {
    let objects = &mut state().objects;
    objects.push((CONTEXT.get(), name));
    FIRST_HANDLE + objects.len() - 1
}

pub fn name_of(handle: usize) -> Option<String> {
    let (context, name) = state().objects.get(handle.checked_sub(FIRST_HANDLE)?)?.clone();
    (context == CONTEXT.get()).then_some(name)
}

fn query(handle: usize) -> i32 {
    if setting("hold").is_some() && state().held.contains(&handle) { NOT_READY } else { 0 }
}

fn follow(follower: usize, leader: usize) {
    if query(leader) != 0 {
        state().held.insert(follower);
    }
}

unsafe fn allocate(address: *mut usize, bytes: usize, origin: &'static str) {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    *address = libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) as usize;
    state().blocks.insert(*address, origin);
}

/// The addresses and sizes of the managed blocks that only the driver's copies and fills can touch.
static GUARDED: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

unsafe fn unguarded(work: impl FnOnce()) {
    let blocks = GUARDED.lock().expect("a panic ends the process");
    let protect = |rights| blocks.iter().for_each(|&(at, bytes)| _ = libc::mprotect(at as _, bytes, rights));
    protect(libc::PROT_READ | libc::PROT_WRITE);
    work();
    protect(libc::PROT_NONE);
}

unsafe fn allocate_managed(address: *mut usize, bytes: usize) {
    allocate(address, bytes, "device");
    if setting("guard").is_some() {
        GUARDED.lock().expect("a panic ends the process").push((*address, bytes));
        unguarded(|| {});
    }
}

unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    unguarded(|| ptr::copy(from, to, bytes));
}

/// The pages stay mapped, since a test is short.
fn forget(address: usize, origin: &str, otherwise: i32) -> i32 {
    if state().blocks.remove(&address) == Some(origin) { 0 } else { otherwise }
}

fn attribute(which: u32) -> i32 {
    let usual = match which {
        11 => i32::MAX,               // the widest pitch
        16 | 40 => 2,                 // multiprocessors, copy engines
        19 | 83 | 89 | 99 | 113 => 1, // mapping, managed memory, concurrent access, registration
        75 => 9,                      // the compute capability's major number
        97 => 48 << 10,               // shared memory
        102 => 1,                     // virtual memory management
        _ => 0,
    };
    number(&format!("attribute-{which}")).map_or(usual, |value| value as i32)
}

exports! { || None;
    cuInit() {}
    cuDriverGetVersion(version: *mut i32) { *version = number("version").unwrap_or(13_000) as i32 }
    cuDeviceGetCount(count: *mut i32) { *count = 2 }
    cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetName(name: *mut c_char) { libc::strcpy(name, c"Stand-in".as_ptr()) }
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32) { *uuid = std::array::from_fn(|at| 0xF0 - 16 * device as u8 + at as u8) }
    cuDeviceGetPCIBusId() { return NOT_SUPPORTED }
    cuDeviceGetAttribute(value: *mut i32, which: u32) { *value = attribute(which) }
    cuDeviceTotalMem_v2(bytes: *mut usize) { *bytes = TOTAL_BYTES }
    cuDeviceCanAccessPeer(can: *mut i32) { *can = 1 }
    cuDevicePrimaryCtxRetain(context: *mut u64, device: i32) { *context = device as u64 + 1 }
    cuCtxGetCurrent(context: *mut u64) { *context = CONTEXT.get() }
    cuCtxSetCurrent(context: u64) { CONTEXT.set(context) }
    cuThreadExchangeStreamCaptureMode() {}
}

exports! { || (CONTEXT.get() == 0).then_some(INVALID_CONTEXT);
    cuCtxSynchronize() {}
    cuCtxEnablePeerAccess() {}

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize) {
        (*free, *total) = (number("free-bytes").map_or(TOTAL_BYTES, |bytes| bytes as usize), TOTAL_BYTES)
    }
    cuMemAlloc_v2(address: *mut usize, bytes: usize) { allocate(address, bytes, "device") }
    cuMemAllocManaged(address: *mut usize, bytes: usize) { allocate_managed(address, bytes) }
    cuMemFree_v2(address: usize) { return forget(address, "device", INVALID_VALUE) }
    cuMemHostAlloc(address: *mut usize, bytes: usize) { allocate(address, bytes, "host") }
    cuMemFreeHost(address: usize) { return forget(address, "host", INVALID_VALUE) }
    cuMemHostRegister_v2(address: usize) { state().blocks.insert(address, "registered") }
    cuMemHostUnregister(address: usize) { return forget(address, "registered", NOT_REGISTERED) }
    cuMemHostGetDevicePointer_v2(device: *mut usize, host: usize) { *device = host }

    cuMemPrefetchAsync(_: usize, bytes: usize, device: i32) [details] { *details = format!("{bytes} to {device}") }

    cuMemcpyAsync(to: *mut u8, from: *const u8, bytes: usize) { copy(from, to, bytes) }
    cuMemcpyHtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize) { copy(from, to, bytes) }
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: *const u8, bytes: usize, stream: usize) {
        if std::fs::remove_file(FOLDER.join("slow-download")).is_ok() {
            state().held.insert(stream);
        }
        copy(from, to, bytes)
    }
    cuMemsetD8Async(to: *mut u8, value: u8, count: usize) { unguarded(|| to.write_bytes(value, count)) }
    cuMemsetD32Async(to: *mut u32, value: u32, count: usize) {
        unguarded(|| (0..count).for_each(|at| *to.add(at) = value))
    }

    cuStreamCreate(stream: *mut usize) { *stream = create(String::new()) }
    cuStreamDestroy_v2() {}
    cuStreamQuery(stream: usize) { return query(stream) }
    cuStreamWaitEvent(stream: usize, event: usize) { follow(stream, event) }
    cuStreamWriteValue32_v2(stream: usize, word: *mut u32, value: u32) { if query(stream) == 0 { *word = value } }
    cuEventCreate(event: *mut usize) { *event = create(String::new()) }
    cuEventDestroy_v2() {}
    cuEventRecord(event: usize, stream: usize) {
        if name_of(event).and(name_of(stream)).is_none() {
            return INVALID_HANDLE;
        }
        state().held.remove(&event);
        follow(event, stream)
    }
    cuEventQuery(event: usize) { return query(event) }

    cuModuleLoadDataEx(module: *mut usize) { *module = create(String::new()) }
    cuModuleUnload() {}
    cuModuleGetFunction(function: *mut usize, _: usize, name: *const c_char) [details] {
        *details = text(name);
        *function = create(text(name))
    }
    cuFuncGetAttribute(value: *mut i32, which: u32) { *value = if which == 0 { 1024 } else { 0 } }
    cuFuncSetAttribute() {}
    cuOccupancyMaxPotentialBlockSize(_: usize, threads: *mut i32) { *threads = 256 }
    cuLaunchKernel(function: usize, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, stream: usize) [details] {
        let Some(name) = name_of(stream).and(name_of(function)) else { return INVALID_HANDLE };
        *details = name;
        if setting("hold").is_some() {
            state().held.insert(stream);
        }
    }
}

// No test needs these yet.
exports! { || Some(NOT_SUPPORTED);
    cuMemGetAddressRange_v2() {}
    cuIpcGetMemHandle() {}
    cuIpcOpenMemHandle_v2() {}
    cuIpcCloseMemHandle() {}
    cuMemAdvise() {}
    cuMemRangeGetAttribute() {}
    cuMemcpy2DAsync_v2() {}
    cuMemcpy3DAsync_v2() {}
    cuEventElapsedTime() {}
    cuModuleGetGlobal_v2() {}
}
