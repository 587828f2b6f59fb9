//! What stays bounded however long a run is: its file, and its metrics.

use gputally_capture::Follower;
use gputally_capture::prometheus::{Board, RunMetrics};
use gputally_profile::{LackCause, Part};

use crate::*;

/// Follows so many rounds of events, each of a simulated second.
fn follow(
    settings: &Settings,
    seconds: u32,
    events: impl Fn(u32) -> Vec<Record>,
) -> (Spool, Follower, Board) {
    let (spool, board) = (Spool::of([run(Mode::Sampled, &[])]), Board::default());
    let mut follower = Follower::new(&spool.folder(), settings, Vec::new()).unwrap();
    follower.count_for(RunMetrics::new(board.clone(), |name, _, _| name.into()));
    let mut writer = spool.writer("probe");
    writer.write(head(41, Api::Cuda)).unwrap();
    for second in 0..seconds {
        let end_ns = u64::from(second + 1) * 1000 * MS;
        writer.write(events(second).into_iter().chain([settled(end_ns)])).unwrap();
        follower.catch_up(START_NS + end_ns + 50 * MS);
    }
    writer.write([Record::End]).unwrap();
    (spool, follower, board)
}

fn value(board: &Board, series: &str) -> f64 {
    let page = board.text();
    let line = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    line.unwrap_or_else(|| panic!("{series} in {page}")).parse().unwrap()
}

#[test]
fn past_its_size_a_profile_keeps_exact_totals_and_its_latest_launches_and_says_so() {
    let settings = Settings { max_bytes: Some(1_000_000), ..Settings::default() };
    let second = |n: u32| {
        (n * 2000..(n + 1) * 2000)
            .flat_map(|id| timed(id, 0, u64::from(id) * 500_000, 700))
            .collect()
    };
    let (spool, follower, _) = follow(&settings, 40, second);
    let recovered = spool.build();
    for profile in [recovered, Profile::open(&follower.finish().unwrap()).unwrap()] {
        let (summary, kept) = (profile.summary(), launches(&profile));
        assert!(profile.path().metadata().unwrap().len() < 1_300_000);
        assert_eq!((summary.rows[0].calls, summary.total_time_ns()), (80_000, 56e6));
        assert!((15_000..30_000).contains(&kept.len()), "{}", kept.len());
        let latest = (80_000 - kept.len() as u64..80_000).map(|n| Some(START_NS + n * 500_000));
        assert!(kept.iter().map(|launch| launch.issued_ns).eq(latest));
        assert!(summary.coverage.is_whole() && summary.coverage.has(LackCause::Trimmed));
        assert!(summary.notices[0].cause.contains("were dropped to bound the file"));

        let refusal = Profile::open(profile.path()).unwrap().cut(Part::Between(Some(MS), None));
        let refusal = refusal.unwrap_err().to_string();
        let advised = refusal.split_once("--from ").unwrap().1.split_once("ms").unwrap().0;
        let from_ms: u64 = advised.parse().unwrap();
        let part = profile.cut(Part::Between(Some(from_ms * MS), None)).unwrap();
        assert_eq!(part.summary().rows[0].calls, 80_000 - 2 * from_ms);
    }
}

#[test]
fn series_are_bounded_and_a_name_stays_text() {
    let name = |id| if id == 0 { "a\"} 9\n\\".into() } else { format!("k{id}") };
    let events = |_| {
        (0..700)
            .flat_map(|id| {
                [work(id, WorkKind::Draw, &name(id)), launch(id, u64::from(id) * MS, 2 * MS)]
            })
            .collect()
    };
    let (_spool, _, board) = follow(&Settings::default(), 1, events);
    assert_eq!(board.text().matches("\ngputally_calls_total").count(), 501);
    assert_eq!(
        value(&board, r#"gputally_calls_total{name="(other)",kind="draw",device="0"}"#),
        200.0
    );
    assert_eq!(
        value(&board, r#"gputally_time_seconds_total{name="a\"} 9\n\\",kind="draw",device="0"}"#),
        0.002
    );
    assert_eq!(value(&board, r#"gputally_device_busy_seconds_total{device="0"}"#), 0.701);
}

#[test]
fn a_step_is_counted_whether_or_not_it_was_timed() {
    let step = |n: u32| {
        (0..3).flat_map(move |it| {
            let (id, at_ns) = (n * 3 + it, u64::from(n * 20 + it) * MS);
            if n.is_multiple_of(2) {
                timed(id, it, at_ns, 1000).to_vec()
            } else {
                vec![untimed(Issued::Work(WorkId(it)), id, at_ns)]
            }
        })
    };
    let second = |n: u32| (n * 50..(n + 1) * 50).flat_map(step).collect();
    let (_spool, _, board) = follow(&Settings::default(), 12, second);
    let count = value(&board, "gputally_step_seconds_count");
    assert!((450.0..=600.0).contains(&count), "{count}");
}

#[test]
fn steps_are_counted_from_frames_or_else_from_repetition() {
    let step = |n: u32| {
        (0..3).flat_map(move |it| timed(n * 3 + it, it, u64::from(n * 20 + it) * MS, 1000))
    };
    let frame = |n: u32| {
        Record::Mark(Mark {
            kind: MarkKind::Frame,
            at_ns: START_NS + u64::from(n) * 40 * MS,
            done_ns: None,
        })
    };
    for (has_frames, seconds) in [(false, 0.02), (true, 0.04)] {
        let second = |n: u32| {
            let frames = (n * 25..(n + 1) * 25).map(frame).filter(|_| has_frames);
            (n * 50..(n + 1) * 50).flat_map(step).chain(frames).collect()
        };
        let (_spool, _, board) = follow(&Settings::default(), 12, second);
        let (count, sum) = (
            value(&board, "gputally_step_seconds_count"),
            value(&board, "gputally_step_seconds_sum"),
        );
        assert!(
            sum > 9.0 && sum <= 12.0 && (sum / count / seconds - 1.0).abs() < 0.01,
            "{count} {sum}"
        );
        assert_eq!(value(&board, r#"gputally_step_seconds_bucket{le="0.05"}"#), count);
    }
}
