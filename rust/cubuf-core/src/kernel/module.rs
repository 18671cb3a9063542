//! Loaded device code, which is unloaded when it is dropped and its queued work is done.

use super::compile::{self, Signatures};
use super::signature::{self, Parameter, Values};
use crate::driver::{Context, Function, Handle, Object, code};
use crate::error::{Error, Result};
use crate::memory::{Allocation, Heap, Owner};
use crate::order::{self, Resource};
use std::ffi::{CStr, CString};
use std::sync::Arc;

pub struct Module {
    heap: Arc<Heap>,
    handle: Handle,
    signatures: Signatures,
    /// Launches read it; work on a variable writes it.
    resource: Resource,
    /// Through which its kernels can pass one another data that no argument shows.
    pub(crate) may_have_variables: bool,
}

pub struct Kernel {
    pub(crate) module: Arc<Module>,
    pub(crate) name: String,
    pub(super) function: Function,
    /// One for each of the function's sizes.
    pub(super) parameters: Vec<Parameter>,
    /// What each parameter takes, worked out once.
    pub(super) takes: Vec<Values>,
    /// The same for arrays, and whether it may write them.
    pub(super) takes_arrays: Vec<(Values, bool)>,
    /// Which words of a launch's values are pointers to `const`.
    pub(super) const_words: Vec<usize>,
}

/// No driver call lists them. PTX declares them by `.global`, and a cubin has `.nv.global` sections.
fn may_have_variables(image: &[u8]) -> bool {
    const FATBIN: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
    let mut words = image.split(|byte| !byte.is_ascii_alphanumeric() && !b"._".contains(byte));
    let declares = |word: &[u8]| word.starts_with(b".") && word.windows(7).any(|it| it == b".global");
    // That may be compressed.
    image.starts_with(&FATBIN) || words.any(declares)
}

impl Module {
    /// # Safety
    /// A binary image must be well formed: drivers trust the sizes in it.
    pub unsafe fn load(heap: &Arc<Heap>, image: Vec<u8>) -> Result<Arc<Self>> {
        let (signatures, mut image) = compile::unpack(image);
        // PTX ends in a NUL, and the driver reads a whole header before it knows that it has text.
        image.resize(image.len().max(64) + 1, 0);
        let mut log = String::new();
        let loaded = heap.context().call("load the module", |driver| driver.load_module(&image, &mut log));
        let handle = loaded.map_err(|error| error.with_note(format!("\n{log}").trim_end()))?;
        let (resource, may_have_variables) = (Resource::new("module", 0), may_have_variables(&image));
        Ok(Arc::new(Self { heap: heap.clone(), handle, signatures, resource, may_have_variables }))
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        self.heap.context()
    }

    pub fn kernel(self: &Arc<Self>, name: &str) -> Result<Kernel> {
        let function = self.find("kernel", name, |name| {
            self.context().call("find a kernel", |driver| driver.function(self.handle, name))
        })?;
        let count = function.parameter_sizes.as_ref().map_or(0, Vec::len);
        let stated = self.signatures.get(name).filter(|it| it.len() == count);
        let mut parameters = stated.cloned().unwrap_or_else(|| vec![Parameter::default(); count]);
        signature::add_types(&mut parameters, name);
        let takes = parameters.iter().map(Parameter::takes).collect();
        let takes_arrays =
            parameters.iter().map(|it| (it.takes_arrays_of(), !it.is_const_pointer())).collect();
        let words = function
            .parameter_sizes
            .iter()
            .flatten()
            .scan(0, |next, bytes| Some(std::mem::replace(next, *next + bytes.div_ceil(8))));
        let const_words =
            words.zip(&parameters).filter(|it| it.1.is_const_pointer()).map(|it| it.0).collect();
        Ok(Kernel {
            module: self.clone(),
            name: name.into(),
            function,
            parameters,
            takes,
            takes_arrays,
            const_words,
        })
    }

    pub fn variable(self: &Arc<Self>, name: &str) -> Result<Allocation> {
        let block = self.find("variable", name, |name| {
            self.context().call("find a variable", |driver| driver.variable(self.handle, name))
        })?;
        // SAFETY: the variable lasts until the module is unloaded, which waits for the work on its resource.
        Ok(unsafe { self.heap.owned_by(self.clone(), block) })
    }

    fn find<T>(&self, what: &str, name: &str, look_up: impl FnOnce(&CStr) -> Result<T>) -> Result<T> {
        self.resource.require_open()?;
        let missing = || format!("The module has no {what} named {name:?}; in C++, declare it extern \"C\"");
        let name = CString::new(name).map_err(|_| Error::argument(missing()))?;
        look_up(&name).map_err(|error| error.blame_argument(&[code::NOT_FOUND, code::INVALID_VALUE], missing))
    }

    pub fn close(&self) {
        self.resource.close();
    }
}

impl Owner for Module {
    fn resource(&self) -> &Resource {
        &self.resource
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let (context, module) = (self.context().clone(), Object::Module(self.handle));
        order::after(self.resource.outstanding(), move || {
            // SAFETY: its kernels and variables are gone, and their work is done or will never run.
            context.clone().in_background(move || unsafe { context.release(module) });
        });
    }
}

#[cfg(test)]
mod tests {
    use super::may_have_variables;

    #[test]
    fn variables_are_found_in_every_kind_of_image_and_global_loads_are_none() {
        assert!(may_have_variables(b"}\n.visible .global .align 4 .u32 level;"));
        assert!(may_have_variables(b"};.global.u32 level;"));
        assert!(may_have_variables(b"\x7fELF\0.nv.info\0.nv.global.init\0"));
        assert!(may_have_variables(b"\x50\xed\x55\xba"));
        assert!(!may_have_variables(
            b".const .u32 a;\ncvta.to.global.u64 %rd1, %rd0; ld.global.u32 %r1, [%rd1];"
        ));
        assert!(!may_have_variables(b"\x7fELF\0.nv.info\0.nv.constant3\0.text.scale\0"));
    }
}
