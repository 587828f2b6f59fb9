//! Command buffers that run many times, at once, within others, or never.

use ash::vk;
use gputally_spool::WorkKind;

use crate::harness::profile;
use crate::program::*;

const GROUP: u64 = THREADS as u64;

#[test]
fn calls_are_executions_and_each_has_its_own_counts() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let counter = kit.counter(THREADS)?;
        let (groups, _) = kit.words(&[0, 1, 1])?;
        let reused = kit.primary(PLAIN, |on| {
            kit.bind(on, &counter);
            kit.labelled(on, c"reused", || kit.device.cmd_dispatch_indirect(on, groups, 0));
            kit.barrier(on);
        })?;
        kit.dispatcher(PLAIN, c"never submitted", 1)?;
        for count in 1..=3 {
            let set = kit.primary(PLAIN, |on| {
                kit.device.cmd_fill_buffer(on, groups, 0, 4, count);
                kit.barrier(on);
            })?;
            kit.run(&[set, reused])?;
        }
        Ok(())
    });
    assert_eq!(profile.names(WorkKind::Dispatch), ["reused"]);
    assert_eq!(
        profile.dispatch("reused").counts("compute_invocations"),
        [1, 2, 3].map(|n| Some(n * GROUP))
    );
}

#[test]
fn a_buffer_may_be_submitted_again_while_it_is_pending() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let commands = kit.dispatcher(SIMULTANEOUS, c"again", 3)?;
        let release = kit.submit_held(&[commands, commands])?;
        for _ in 0..300 {
            kit.submit(&[commands])?;
        }
        release()
    });
    let row = profile.dispatch("again");
    assert_eq!(row.counts("compute_invocations"), [Some(3 * GROUP); 302]);
    assert!(row.spans().is_sorted_by(|a, b| a.end_ns() <= b.start_ns + 100_000 && a != b));
}

#[test]
fn a_buffer_may_be_recorded_again_or_freed_before_its_results_are_read() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let (device, counter) = (&kit.device, kit.counter(THREADS)?);
        let pool = device.create_command_pool(&Default::default(), None)?;
        let fence = device.create_fence(&Default::default(), None)?;
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        for count in 1..=40 {
            let buffers = device.allocate_command_buffers(&info)?;
            for name in [c"discarded", c"kept"] {
                device.reset_command_pool(pool, Default::default())?;
                kit.record(buffers[0], PLAIN, || {
                    kit.bind(buffers[0], &counter);
                    kit.groups(buffers[0], name, count);
                })?;
            }
            device.queue_submit(
                kit.queue,
                &[vk::SubmitInfo::default().command_buffers(&buffers)],
                fence,
            )?;
            device.wait_for_fences(&[fence], true, u64::MAX)?;
            device.reset_fences(&[fence])?;
            device.free_command_buffers(pool, &buffers);
        }
        device.destroy_fence(fence, None);
        device.destroy_command_pool(pool, None);
        Ok(())
    });
    assert_eq!(profile.names(WorkKind::Dispatch), ["kept"]);
    let expected: Vec<_> = (1..=40).map(|count| Some(count * GROUP)).collect();
    assert_eq!(profile.dispatch("kept").counts("compute_invocations"), expected);
}

#[test]
fn threads_record_at_once_and_one_call_submits_several_batches() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let counter = kit.counter(THREADS)?;
        let record = |name, count| {
            kit.primary(PLAIN, |on| {
                kit.bind(on, &counter);
                (0..100).for_each(|_| kit.groups(on, name, count));
            })
        };
        let buffers = std::thread::scope(|scope| {
            [(c"one", 1), (c"two", 2), (c"three", 3)]
                .map(|(name, count)| scope.spawn(move || record(name, count).unwrap()))
                .map(|thread| {
                    [vk::CommandBufferSubmitInfo::default().command_buffer(thread.join().unwrap())]
                })
        });
        let batches =
            buffers.each_ref().map(|one| vk::SubmitInfo2::default().command_buffer_infos(one));
        kit.device.queue_submit2(kit.queue, &batches, vk::Fence::null())
    });
    for (name, count) in [("one", 1), ("two", 2), ("three", 3)] {
        assert_eq!(
            profile.dispatch(name).counts("compute_invocations"),
            [Some(count * GROUP); 100]
        );
    }
}

#[test]
fn a_batch_with_device_masks_gets_masks_for_the_layers_buffers() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let buffers = [kit.dispatcher(PLAIN, c"masked", 2)?];
        let mut masks = vk::DeviceGroupSubmitInfo::default().command_buffer_device_masks(&[1]);
        let batch = vk::SubmitInfo::default().command_buffers(&buffers).push_next(&mut masks);
        kit.device.queue_submit(kit.queue, &[batch], vk::Fence::null())
    });
    assert_eq!(profile.dispatch("masked").counts("compute_invocations"), [Some(2 * GROUP)]);
}

#[test]
fn secondary_buffers_are_measured_without_inherited_queries() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let target = kit.target(SIDE, 1)?;
        let pipeline = kit.tiles(&target, 2)?;
        let first =
            kit.secondary(PLAIN, Some(&target), |on| kit.quads(on, pipeline, c"first", 1))?;
        let second =
            kit.secondary(PLAIN, Some(&target), |on| kit.quads(on, pipeline, c"second", 3))?;
        let contents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
        let commands = kit.primary(PLAIN, |on| {
            let execute = || kit.device.cmd_execute_commands(on, &[first, second]);
            kit.labelled(on, c"scene", || kit.render(on, &target, contents, execute));
            kit.barrier(on);
        })?;
        kit.run(&[commands])?;
        kit.run(&[commands])
    });
    assert_eq!(profile.draw("scene/first").counts("samples_passed"), [Some(PIXELS / 4); 2]);
    assert_eq!(profile.draw("scene/second").counts("input_vertices"), [Some(18); 2]);
    assert_eq!(profile.region("scene").counts("input_vertices"), [Some(24); 2]);
}

#[test]
fn a_secondary_buffer_that_runs_twice_counts_twice() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let (target, counter) = (kit.target(SIDE, 1)?, kit.counter(THREADS)?);
        let pipeline = kit.tiles(&target, 1)?;
        let draws =
            kit.secondary(SIMULTANEOUS, Some(&target), |on| kit.quads(on, pipeline, c"draw", 1))?;
        let dispatches = kit.secondary(SIMULTANEOUS, None, |on| {
            kit.bind(on, &counter);
            kit.groups(on, c"dispatch", 2);
        })?;
        kit.once(|on| {
            let contents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
            kit.render(on, &target, contents, || {
                kit.device.cmd_execute_commands(on, &[draws, draws])
            });
            kit.device.cmd_execute_commands(on, &[dispatches, dispatches]);
        })
    });
    assert_eq!(profile.dispatch("dispatch").counts("compute_invocations"), [Some(2 * GROUP), None]);
    assert_eq!(profile.draw("draw").counts("input_vertices"), [Some(6), None]);
    assert!(profile.draw("draw").reason("input_vertices").contains("SIMULTANEOUS_USE"));
    let pass = profile.region("render pass 64x64");
    assert_eq!((pass.spans().len(), pass.counts("input_vertices")), (1, vec![None]));
}

#[test]
fn a_secondary_buffer_has_values_in_each_primary_that_runs_it() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let target = kit.target(SIDE, 1)?;
        let pipeline = kit.tiles(&target, 2)?;
        let draws =
            kit.secondary(SIMULTANEOUS, Some(&target), |on| kit.quads(on, pipeline, c"draw", 1))?;
        let primary = || {
            kit.primary(SIMULTANEOUS, |on| {
                let contents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
                kit.render(on, &target, contents, || kit.device.cmd_execute_commands(on, &[draws]));
                kit.barrier(on);
            })
        };
        let [first, second] = [primary()?, primary()?];
        kit.run(&[first, second, first])?;
        kit.run(&[second])
    });
    assert_eq!(profile.draw("draw").counts("samples_passed"), [Some(PIXELS / 4); 4]);
}

#[test]
fn a_twin_does_what_its_buffer_does_each_time_that_is_recorded() {
    profile(|| unsafe {
        let kit = plain()?;
        let (device, counter) = (&kit.device, kit.counter(THREADS)?);
        let pool = device.create_command_pool(&Default::default(), None)?;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).level(SECONDARY);
        let own = device.allocate_command_buffers(&info.command_buffer_count(1))?[0];
        let inherited = vk::CommandBufferInheritanceInfo::default();
        let begin = vk::CommandBufferBeginInfo::default().inheritance_info(&inherited);
        for groups in [1, 10] {
            device.reset_command_pool(pool, Default::default())?;
            device.begin_command_buffer(own, &begin.flags(SIMULTANEOUS))?;
            kit.bind(own, &counter);
            kit.groups(own, c"thrice", groups);
            device.end_command_buffer(own)?;
            kit.once(|on| device.cmd_execute_commands(on, &[own; 3]))?;
        }
        assert_eq!(kit.total(&counter)?, 33 * THREADS);
        device.free_command_buffers(pool, &[own]);
        device.destroy_command_pool(pool, None);
        Ok(())
    });
}

#[test]
fn thousands_of_small_buffers_may_be_recorded_at_once() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let counter = kit.counter(THREADS)?;
        let record = |_| {
            kit.primary(PLAIN, |commands| {
                kit.bind(commands, &counter);
                kit.groups(commands, c"small", 1);
            })
        };
        let buffers: Vec<_> = (0..5000).map(record).collect::<Result<_, _>>()?;
        kit.run(&buffers[4990..])
    });
    assert_eq!(profile.dispatch("small").counts("compute_invocations"), [Some(GROUP); 10]);
}
