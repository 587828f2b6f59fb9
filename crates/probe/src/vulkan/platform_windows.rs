//! What the layer needs from Windows.

use std::io;

use ash::vk;

unsafe extern "system" {
    fn QueryPerformanceCounter(ticks: *mut u64) -> i32;
    fn QueryPerformanceFrequency(hertz: *mut u64) -> i32;
    fn ReadProcessMemory(
        process: isize,
        from: usize,
        to: *mut u8,
        bytes: usize,
        read: *mut usize,
    ) -> i32;
}

/// The host's clock that drivers can read together with their own.
pub const HOST_DOMAIN: vk::TimeDomainKHR = vk::TimeDomainKHR::QUERY_PERFORMANCE_COUNTER;

/// How long ago [`HOST_DOMAIN`] had this reading, in nanoseconds.
pub fn age_ns(reading: u64) -> u64 {
    let (mut now, mut hertz) = (0, 1);
    // SAFETY: both pointers are to locals.
    unsafe {
        QueryPerformanceCounter(&mut now);
        QueryPerformanceFrequency(&mut hertz);
    }
    (i128::from(now.wrapping_sub(reading) as i64) * 1_000_000_000 / i128::from(hertz)) as u64
}

/// Fills `bytes` from this process's memory as far as that is mapped, and returns how far.
pub fn read_own_memory(address: usize, bytes: &mut [u8]) -> io::Result<usize> {
    const THIS_PROCESS: isize = -1;
    const PAGE: usize = 4096;
    let mut done = 0;
    // A read fails whole if any of it is unmapped, so each takes one page.
    while done < bytes.len() {
        let (from, rest) = (address + done, &mut bytes[done..]);
        let length = rest.len().min(PAGE - from % PAGE);
        // SAFETY: `rest` has room, and the system checks the source.
        if unsafe { ReadProcessMemory(THIS_PROCESS, from, rest.as_mut_ptr(), length, &mut 0) } == 0
        {
            return if done == 0 { Err(io::Error::last_os_error()) } else { Ok(done) };
        }
        done += length;
    }
    Ok(done)
}
