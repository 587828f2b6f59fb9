//! The host's calls, and the work that each leads to.

use ash::vk;
use gputally_spool::CallKind;

use crate::harness::profile;
use crate::program::*;

#[test]
fn a_submission_is_a_call_that_promises_its_dispatches_and_is_settled_after_them() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let buffers = [kit.dispatcher(PLAIN, c"one", 1)?, kit.dispatcher(PLAIN, c"two", 1)?];
        kit.run(&buffers)
    });
    let submissions = profile.calls.iter().filter(|it| matches!(it.kind, CallKind::Timed(_)));
    let [submission] = Vec::from_iter(submissions)[..] else { panic!("{:?}", profile.calls) };
    assert_eq!(submission.kind, CallKind::Timed(Some(2)));
    let [one, two] = ["one", "two"].map(|name| &profile.dispatch(name).calls[0]);
    assert_eq!([one.call, two.call], [Some(submission.id); 2]);
    assert!(one.stack.is_some() && one.stack != two.stack, "they are recorded at two places");
    assert_eq!(profile.count_of(CallKind::Load), 2);
    assert!(profile.settled_ns > submission.span.start_ns);
}

#[test]
fn memory_in_use_follows_the_programs_own_allocations() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let allocate = |bytes| {
            kit.device
                .allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(bytes), None)
        };
        let (first, second) = (allocate(4096)?, allocate(8192)?);
        [first, second].into_iter().for_each(|memory| kit.device.free_memory(memory, None));
        Ok(())
    });
    assert_eq!(profile.memory, [4096, 12288, 8192, 0]);
    assert_eq!(profile.count_of(CallKind::Allocate), 4);
}
