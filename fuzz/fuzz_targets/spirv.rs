//! The readers of SPIR-V, one of which sees every shader of a profiled program.

#![no_main]

use gputally_vulkan::spirv;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let header = [0x0723_0203, 0, 0, 0, 0];
    let body = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let words: Vec<u32> = header.into_iter().chain(body).collect();
    for module in [&words[..], &words[header.len()..]] {
        spirv::Interface::read(module);
        spirv::Names::read(module).functions(b"main");
        spirv::Workgroups::read(module).threads(b"main", |id| id.checked_sub(1));
    }
});
