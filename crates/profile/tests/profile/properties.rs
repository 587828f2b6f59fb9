//! What holds for any launches, and for a spool that is cut or damaged anywhere.

use std::fs;

use gputally_profile::Profile;
use gputally_spool::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::common::*;

const KERNELS: u32 = 3;

fn any_launch() -> impl Strategy<Value = Ran> {
    let span = proptest::option::of((0..1_u64 << 62, 0..1_u64 << 40));
    let counts = proptest::collection::btree_map(0..4_u32, 0..1_u64 << 40, 0..3);
    (0..KERNELS, any::<u32>(), span, any::<bool>(), counts).prop_map(
        |(work, queue, span, overlapped, counts)| Ran {
            work: WorkId(work),
            queue,
            call: None,
            stack: None,
            scope: None,
            span: span.map(|(start_ns, duration_ns)| Span { start_ns, duration_ns }),
            overlapped,
            counts: counts.into_iter().map(|(metric, count)| (MetricId(metric), count)).collect(),
        },
    )
}

/// A spool with a frame for each launch.
fn spool_of(launches: &[Ran]) -> Spool {
    let spool = Spool::new();
    let mut writer = spool.writer("probe");
    let metrics = (0..4).map(|id| metric(id, &id.to_string(), "count"));
    let kernels = (0..KERNELS).map(|id| kernel(id, &id.to_string(), 1));
    writer.write([gpu(Api::Cuda, 1)].into_iter().chain(metrics).chain(kernels)).unwrap();
    launches.iter().for_each(|launch| writer.write([Record::Ran(launch.clone())]).unwrap());
    writer.write([Record::End]).unwrap();
    spool
}

/// A profile's launches, with the ids that their spool gave them.
fn launches_of(profile: &Profile) -> Vec<Ran> {
    let summary = profile.summary();
    let restore = |launch: gputally_profile::Launch| {
        let id = |metric: usize| MetricId(summary.metrics[metric].name.parse().unwrap());
        let mut counts: Vec<_> = launch.counts.iter().map(|&(metric, n)| (id(metric), n)).collect();
        counts.sort();
        let work = WorkId(summary.rows[launch.row].name.parse().unwrap());
        let (queue, span, overlapped) = (launch.queue, launch.span, launch.overlapped);
        Ran { work, queue, call: None, stack: None, scope: None, span, overlapped, counts }
    };
    in_order(profile.launches().map(|launch| restore(launch.unwrap())).collect())
}

fn in_order(mut launches: Vec<Ran>) -> Vec<Ran> {
    launches.sort_by_key(|launch| (launch.queue, launch.work));
    launches
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn launches_read_back_and_rows_hold_their_means(launches in vec(any_launch(), 0..600)) {
        let spool = spool_of(&launches);
        let profile = spool.build();
        prop_assert_eq!(launches_of(&profile), in_order(launches.clone()));
        for row in &profile.summary().rows {
            let own = || launches.iter().filter(|it| it.work.0.to_string() == *row.name);
            let times: Vec<_> = own().filter_map(|it| Some(it.span?.duration_ns)).collect();
            let mean = times.iter().sum::<u64>() as f64 / times.len() as f64;
            prop_assert_eq!(row.calls, own().count() as u64);
            if times.is_empty() || times.len() == own().count() {
                prop_assert_eq!(row.time_ns(), Some(mean).filter(|mean| mean.is_finite()));
            } else {
                let (least, most) = row.time_range_ns.unwrap();
                prop_assert!((least - 1.0..=most + 1.0).contains(&row.time_ns().unwrap()));
            }
        }
    }

    #[test]
    fn a_spool_cut_or_damaged_anywhere_keeps_its_beginning_and_says_so(
        launches in vec(any_launch(), 20..60),
        place: Index,
        flipped_bit in proptest::option::of(0..8_u8),
    ) {
        let spool = spool_of(&launches);
        spool.file("launcher", [run(Mode::Sampled, &[])]);
        let file = spool.folder().join("probe-0.0.segment");
        let mut bytes = fs::read(&file).unwrap();
        let place = place.index(bytes.iter().rposition(|&byte| byte != 0).unwrap());
        // Frames are at most 70 bytes long, after 400 of declarations.
        let whole_frames = place.saturating_sub(400) / 70;
        match flipped_bit {
            Some(bit) => bytes[place] ^= 1_u8 << bit,
            None => bytes.truncate(place),
        }
        fs::write(&file, bytes).unwrap();
        let profile = spool.build();
        let kept = launches_of(&profile);
        prop_assert!(kept == in_order(launches[..kept.len()].to_vec()) && kept.len() >= whole_frames);
        prop_assert_eq!(profile.summary().notices.len(), 1);
    }
}
