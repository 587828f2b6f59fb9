//! What each program was built from, as a hash that is the same in every process. It tells apart
//! kernels of one name.

use std::hash::{BuildHasher, Hash};

use gputally_opencl::cl::{self, Handle, Object, Program};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

const SOURCE: u32 = 0x1164;
const INTERMEDIATE_LANGUAGE: u32 = 0x1169;

#[derive(Default)]
pub struct Builds {
    /// The binaries or the programs that a program was made of. To ask a driver for a binary can
    /// make it compile.
    origins: Mutex<FxHashMap<Handle, u64>>,
    codes: Mutex<FxHashMap<Handle, FxHashMap<Handle, Option<u64>>>>,
}

impl Builds {
    /// Notes what a new program that has no source was made of.
    pub fn made_of(&self, program: Handle, origin: impl Hash) {
        self.origins.lock().insert(program, FxBuildHasher.hash_one(origin));
        self.forget(program);
    }

    pub fn forget(&self, program: Handle) {
        self.codes.lock().remove(&program);
    }

    pub fn code(&self, program: Object<Program>, on: Object<cl::Device>) -> Option<u64> {
        let known =
            self.codes.lock().get(&program.handle()).and_then(|it| it.get(&on.handle()).copied());
        known.unwrap_or_else(|| {
            let options = program.options(on).unwrap_or_default();
            let code = self.origin(program).map(|origin| FxBuildHasher.hash_one((origin, options)));
            self.codes.lock().entry(program.handle()).or_default().insert(on.handle(), code);
            code
        })
    }

    fn origin(&self, program: Object<Program>) -> Option<u64> {
        let text =
            |name| program.list::<u8>(name).ok().filter(|it| it.iter().any(|&byte| byte != 0));
        let text = text(SOURCE).or_else(|| text(INTERMEDIATE_LANGUAGE));
        let made_of = || self.origins.lock().get(&program.handle()).copied();
        text.map(|text| FxBuildHasher.hash_one(text)).or_else(made_of)
    }
}
