//! Charts and the page.

use gputally_occupancy::chart::{self, Chart};
use gputally_occupancy::{Resource, Row};
use proptest::prelude::*;
use serde_json::json;

use crate::calculator::{any_answer, ask, seeded, set};

#[test]
fn only_the_limiters_charts_are_marked() {
    let answer = ask(json!({"arch": "gfx942", "workgroup": 256, "vgprs": 128, "lds": 16384}));
    let marked =
        |chart: &Chart| (chart.resource, chart.is_limiter, chart.svg().contains("a limiter"));
    assert_eq!(
        Chart::all(&answer).iter().map(marked).collect::<Vec<_>>(),
        [
            (Resource::Waves, false, false),
            (Resource::Vgprs, true, true),
            (Resource::Sgprs, false, false),
            (Resource::Lds, true, true)
        ]
    );
}

#[test]
fn a_step_that_another_limit_hides_is_drawn_dashed() {
    // The LDS holds one workgroup, where up to 64 VGPRs would allow two.
    let answer = ask(json!({"arch": "gfx942", "workgroup": 1024, "vgprs": 100, "lds": 40000}));
    let svg = Chart::all(&answer)[1].svg();
    assert!(
        svg.contains(
            r##"d="M34 58V58H114.5V139H195V220H356" fill="none" stroke="#3b82f6" stroke-dasharray"##
        ),
        "{svg}"
    );
}

#[test]
fn the_drawing_steps_where_the_answers_do() {
    // 1,024 threads: two workgroups up to 64 VGPRs, one up to 128, then none.
    let answer = ask(json!({"arch": "gfx942", "workgroup": 1024, "vgprs": 100}));
    let svg = Chart::all(&answer)[1].svg();
    // The plot spans 34 to 356 across, and 220 up to 58.
    assert!(svg.contains(r#"d="M34 58V58H114.5V139H195V220H356""#), "{svg}");
    assert!(svg.contains(r#"<circle cx="159.75" cy="139""#), "{svg}");
    assert!(svg.contains("Up to 128: 16 waves (50%)"), "{svg}");
}

#[test]
fn names_stay_text_and_the_page_loads_nothing() {
    let answer = ask(json!({"arch": "sm_90", "workgroup": 256, "registers": 64}));
    let mut row = Row::from(answer);
    row.name = "\"><script>alert(1)</script>\u{1b}\u{fffe}\u{ffff}".into();
    for text in [chart::page(&[row.clone()], &row.name), chart::sheet(&answer, &row.name)] {
        assert!(text.contains("&quot;&gt;&lt;script&gt;"));
        for forbidden in ["<script", "\u{1b}", "\u{fffe}", "\u{ffff}", "src=", "href=", "url("] {
            assert!(!text.contains(forbidden), "{forbidden}");
        }
    }
}

#[test]
fn the_page_counts_kernels_apart_from_targets_and_waves_in_one_unit() {
    let on = |arch| Row::from(ask(json!({"arch": arch, "workgroup": 256, "vgprs": 104})));
    let page = chart::page(&["gfx90a", "gfx942", "gfx950"].map(on), "k");
    assert!(page.contains("1 kernel on 3 targets."));
    assert!(page.contains("16 of 32 waves per CU") && page.contains("gives 20 waves per CU"));
    assert!(!page.contains("per SIMD"));
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn each_point_is_the_calculators_answer_there(answer in any_answer()) {
        for chart in Chart::all(&answer) {
            prop_assert!(chart.points.len() >= 16);
            prop_assert!(!chart.svg().contains("NaN"));
            for point in chart.points.iter().chain([&chart.own]) {
                let mut kernel = *answer.kernel();
                set(&mut kernel, chart.resource, point.input);
                prop_assert_eq!(point.waves, answer.target().occupancy(&kernel).unwrap().resident_waves());
            }
        }
    }
}
