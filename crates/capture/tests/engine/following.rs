//! A spool that is followed as it grows: checkpoints, a kill, and what observers hear.

use std::fs;
use std::sync::{Arc, Mutex};

use gputally_capture::Follower;
use gputally_capture::sampling::{News, Observer};

use crate::*;

/// Keeps its news, and gives these results once.
struct Listener(Arc<Mutex<Vec<News>>>, Vec<Record>);

impl Observer for Listener {
    fn hear(&mut self, news: &[News]) {
        self.0.lock().unwrap().extend_from_slice(news);
    }

    fn results(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.1)
    }
}

/// A second of launches, a third of them timed. Its last call is answered in the next second.
fn second(n: u32) -> Vec<Record> {
    let calls = (n * 9000..(n + 1) * 9000).flat_map(|id| match (id % 3, u64::from(id) * 111_111) {
        (0, after_ns) => timed(id + 100, id % 2, after_ns, 1000 + u64::from(id % 7)).to_vec(),
        (_, after_ns) => vec![untimed(Issued::Work(WorkId(id % 2)), id + 100, after_ns)],
    });
    let end_ns = u64::from(n + 1) * 1000 * MS;
    let answer = n.checked_sub(1).map(|id| ran(id, 2, 8, u64::from(n) * 1000 * MS - 30_000, 900));
    answer
        .into_iter()
        .chain(calls)
        .chain([settled(end_ns - MS), timed_call(n, end_ns - 40_000)])
        .collect()
}

fn results() -> Vec<Record> {
    vec![
        gpu(Api::Cuda, 1),
        metric(0, "instructions", "count"),
        kernel(0, "a", 1),
        estimate(0, 0, sampled(7.0), 3),
    ]
}

/// What a kill would leave: the files as they are, with no one's destructor run.
fn snapshot(spool: &Spool) -> Spool {
    let copy = Spool::new();
    for entry in fs::read_dir(spool.folder()).unwrap().flatten() {
        fs::copy(entry.path(), copy.folder().join(entry.file_name())).unwrap();
    }
    copy
}

#[test]
fn a_killed_run_is_recovered_whole_though_its_early_segments_are_gone() {
    let (spool, plain) = (Spool::of([run(Mode::Sampled, &[])]), spool_of((0..3).flat_map(second)));
    plain.file("sampler", results());
    let observer = Box::new(Listener(Arc::default(), results()));
    let mut follower =
        Follower::new(&spool.folder(), &Settings::default(), vec![observer]).unwrap();
    let mut writer = spool.writer("worker");
    writer.write(head(41, Api::Cuda)).unwrap();
    let first_segment = segments(writer.path()).unwrap().remove(0);
    for n in 0..3 {
        writer.write(second(n)).unwrap();
        follower.catch_up(START_NS + u64::from(n + 1) * 1000 * MS);
        if n == 1 {
            assert_eq!(
                gputally_capture::open(&spool.folder()).unwrap().summary().rows[0].calls,
                9000
            );
            follower.checkpoint();
        }
    }
    writer.write([Record::End]).unwrap();
    assert!(!first_segment.exists());

    let (expected, killed) = (plain.build(), snapshot(&spool));
    let followed = Profile::open(&follower.finish().unwrap()).unwrap();
    for profile in [killed.build(), followed, spool.build()] {
        assert_eq!(profile.summary(), expected.summary());
        assert!(launches(&profile) == launches(&expected));
    }
    assert_eq!(expected.summary().number(&expected.summary().rows[0], "instructions"), Some(7.0));
}

#[test]
fn sampled_results_outlast_a_kill_before_any_checkpoint() {
    let spool = spool_of(timed(1, 0, 0, 10));
    let observer = Box::new(Listener(Arc::default(), results()));
    let mut follower =
        Follower::new(&spool.folder(), &Settings::default(), vec![observer]).unwrap();
    follower.catch_up(START_NS + MS);
    let profile = snapshot(&spool).build();
    assert_eq!(profile.summary().number(&profile.summary().rows[0], "instructions"), Some(7.0));
    assert!(profile.summary().coverage.is_whole());
}

#[test]
fn observers_hear_every_launch_and_only_stretches_without_untimed_work_are_complete() {
    let (spool, news) = (Spool::new(), Arc::<Mutex<Vec<News>>>::default());
    let mut follower = Follower::new(
        &spool.folder(),
        &Settings::default(),
        vec![Box::new(Listener(news.clone(), vec![]))],
    )
    .unwrap();
    let mut writer = spool.writer("probe");
    let counted = vec![untimed(Issued::Work(WorkId(0)), 2, 10 * MS)];
    let events = [timed(1, 0, 0, MS).to_vec(), counted, timed(3, 0, 11 * MS + 500, MS).to_vec()];
    let unfinished = vec![settled(50 * MS), timed_call(4, 60 * MS)];
    writer.write([head(41, Api::Cuda), events.concat(), unfinished].concat()).unwrap();
    follower.catch_up(START_NS + 900 * MS);

    let (mut timed, mut complete, mut settled_ns) = (Vec::new(), Vec::new(), 0);
    for news in news.lock().unwrap().iter() {
        match news {
            News::Launch(launch) => timed.push(launch.timed),
            News::Complete(_, span) => complete.push((span.start_ns, span.end_ns())),
            News::Settled(ns) => settled_ns = *ns,
            _ => {}
        }
    }
    assert_eq!((timed, settled_ns), (vec![true, false, true], START_NS + 49 * MS));
    assert_eq!(complete, [(0, START_NS + 10 * MS + 2000), (START_NS + 11 * MS + 2500, settled_ns)]);
}
