//! Cases worked out by arithmetic, and properties of every answer.

use gputally_occupancy::{Kernel, Mode, Occupancy, Question, Resource, Target, Vendor};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

fn try_ask(question: Value) -> Result<Occupancy, String> {
    let row = serde_json::from_value::<Question>(question).unwrap().answer();
    Ok(row.map_err(|error| error.to_string())?.occupancy.unwrap())
}

pub fn ask(question: Value) -> Occupancy {
    try_ask(question).unwrap()
}

fn steps(question: Value) -> Vec<String> {
    ask(question).steps().iter().map(ToString::to_string).collect()
}

#[test]
fn workgroups_are_placed_whole() {
    // Five waves each: six fit in 32 slots.
    let answer = ask(json!({"arch": "gfx942", "workgroup": 320, "vgprs": 4}));
    assert_eq!((answer.resident_groups(), answer.resident_waves()), (6, 30));
    assert_eq!(answer.compiler_waves_per_simd(), Some(8));
    assert!(answer.limited_by().eq([Resource::Waves]));
}

#[test]
fn lds_is_charged_by_the_granule() {
    // 1,281 B take two granules of 1,280 B, and 160 KiB hold 64 of those.
    let answer = ask(json!({"arch": "gfx950", "workgroup": 64, "lds": 1281}));
    assert_eq!(answer.limit(Resource::Lds).unwrap().groups, Some(64));
    // 4,100 B take five of 1,024 B, and a WGP's 128 KiB hold 25.
    let answer = ask(json!({"arch": "gfx1100", "workgroup": 64, "lds": 4100}));
    assert_eq!((answer.resident_groups(), answer.mode()), (25, Some(Mode::Wgp)));
}

#[test]
fn wave64_halves_rdnas_register_file() {
    // 768 / 96 = 8 waves on each of 2 SIMDs.
    let question =
        json!({"arch": "gfx1100", "workgroup": 64, "vgprs": 96, "wave": 64, "mode": "cu"});
    assert_eq!(ask(question).resident_waves(), 16);
}

#[test]
fn the_pool_that_the_driver_chose_limits_shared_memory() {
    let mut kernel = Kernel::new(128);
    kernel.shared_bytes = 3072;
    kernel.shared_pool_bytes = Some(32 * 1024);
    let answer = Target::find("sm_90").unwrap().occupancy(&kernel).unwrap();
    assert_eq!(answer.resident_groups(), 32 * 1024 / (3072 + 1024));
}

#[test]
fn a_step_cuts_every_resource_that_binds() {
    // Four workgroups by each. Five need 512 / 5 -> 96 VGPRs and 64 KiB / 5 -> 12,800 B.
    assert_eq!(
        steps(json!({"arch": "gfx942", "workgroup": 256, "vgprs": 128, "lds": 16384})),
        ["32 fewer VGPRs and 3584 B less LDS give 20 waves per CU (62.5%)"]
    );
}

#[test]
fn a_step_resizes_a_workgroup_that_wastes_slots() {
    assert_eq!(
        steps(json!({"arch": "H100", "workgroup": 32, "registers": 32})),
        ["a block of 64 gives 64 warps per SM (100%)"]
    );
    assert!(steps(json!({"arch": "H100", "workgroup": 64, "registers": 32})).is_empty());
}

#[test]
fn a_kernel_that_cannot_launch_gets_zero_and_the_reason() {
    for (question, reason) in [
        (json!({"arch": "sm_90", "workgroup": 2048}), "2048 threads exceed the limit of 1024"),
        (
            json!({"arch": "sm_90", "workgroup": 1024, "registers": 65}),
            "65 registers exceed the limit of 64 for 1024 threads",
        ),
        (
            json!({"arch": "sm_90", "workgroup": 64, "dynamic_shared": 50000}),
            "50000 bytes of shared memory exceed the limit of 49152 without opting in",
        ),
        (
            json!({"arch": "gfx1100", "workgroup": 64, "lds": 65537}),
            "65537 bytes of LDS exceed the limit of 65536",
        ),
        (
            json!({"arch": "gfx942", "workgroup": 64, "vgprs": 300, "agprs": 4}),
            "300 VGPRs exceed the limit of 256 for 64 threads",
        ),
    ] {
        let answer = ask(question);
        assert_eq!((answer.resident_waves(), answer.fraction()), (0, 0.0));
        assert_eq!(answer.cannot_launch().as_deref(), Some(reason));
    }
}

#[test]
fn an_input_without_meaning_is_refused_with_the_fix() {
    for (question, message) in [
        (json!({"arch": "sm_90", "workgroup": 0}), "at least one thread"),
        (json!({"arch": "sm_90", "workgroup": 64, "vgprs": 8}), "use `registers`"),
        (json!({"arch": "sm_90", "workgroup": 64, "carveout": 101}), "from 0 to 100"),
        (json!({"arch": "gfx942", "workgroup": 64, "shared": 8}), "use `lds`"),
        (json!({"arch": "gfx942", "workgroup": 64, "wave": 32}), "only waves of 64"),
        (json!({"arch": "gfx942", "workgroup": 64, "mode": "wgp"}), "no WGP mode"),
        (json!({"arch": "gfx1100", "workgroup": 64, "agprs": 4}), "no AGPRs"),
        (json!({"arch": "gfx924", "workgroup": 64}), "gfx942"),
        (json!({"arch": "MI30X", "workgroup": 64}), "MI300"),
    ] {
        let error = try_ask(question).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn targets_are_found_as_people_and_drivers_spell_them() {
    for (name, expected) in [
        ("GFX90A:xnack+", "gfx90a"),
        ("sm90a", "sm_90"),
        ("8.6", "sm_86"),
        ("mi300x", "gfx942"),
        ("AMD Instinct MI250X", "gfx90a"),
        ("RX 7900 XTX", "gfx1100"),
        ("rx7900xtx", "gfx1100"),
        ("AMD Radeon RX 7700S", "gfx1102"),
        ("AMD Radeon Graphics (RADV NAVI21)", "gfx1030"),
        ("NVIDIA H100 80GB HBM3", "sm_90"),
        ("NVIDIA A100-SXM4-40GB", "sm_80"),
        ("A10G", "sm_86"),
        ("NVIDIA GeForce RTX 4070 Ti", "sm_89"),
    ] {
        assert_eq!(Target::find(name).map(Target::name), Ok(expected), "{name}");
    }
    for unknown in ["", "gfx1250", "A1000", "Intel(R) Arc(TM) A770", "llvmpipe (LLVM 15.0.6)"] {
        assert!(Target::find(unknown).is_err(), "{unknown}");
    }
}

prop_compose! {
    pub fn any_answer()(
        target in prop::sample::select(Target::all().collect::<Vec<_>>()),
        workgroup in prop_oneof![9 => 1..=1024u32, 1 => 1..=u32::MAX],
        registers in prop_oneof![9 => 0..=256u32, 1 => any::<u32>()],
        agprs in prop_oneof![5 => Just(0), 4 => 0..=256u32, 1 => any::<u32>()],
        sgprs in prop_oneof![9 => 0..=108u32, 1 => any::<u32>()],
        shared in prop_oneof![Just(0), 0..=8192u32, 0..=70_000u32, any::<u32>()],
        barriers in 0..=17u32,
        carveout in prop::option::of(0..=100u32),
    ) -> Occupancy {
        let mut kernel = Kernel::new(workgroup);
        (kernel.registers, kernel.shared_bytes) = (registers, shared);
        if target.vendor() == Vendor::Amd {
            kernel.sgprs = sgprs;
            kernel.agprs = if target.family().starts_with("CDNA") { agprs } else { 0 };
        } else {
            (kernel.barriers, kernel.carveout) = (barriers, carveout);
        }
        target.occupancy(&kernel).unwrap()
    }
}

pub fn set(kernel: &mut Kernel, resource: Resource, value: u32) {
    *match resource {
        Resource::Vgprs | Resource::Registers => &mut kernel.registers,
        Resource::Agprs => &mut kernel.agprs,
        Resource::Sgprs => &mut kernel.sgprs,
        Resource::Lds | Resource::Shared => &mut kernel.shared_bytes,
        Resource::Barriers => &mut kernel.barriers,
        _ => &mut kernel.workgroup,
    } = value;
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_kernel_gets_a_fraction_and_a_limiter(answer in any_answer()) {
        prop_assert!((0.0..=1.0).contains(&answer.fraction()));
        prop_assert!(answer.limited_by().count() > 0);
        prop_assert_eq!(answer.cannot_launch().is_some(), answer.resident_groups() == 0);
        prop_assert_ne!(answer.compiler_waves_per_simd(), Some(0));
    }

    #[test]
    fn a_step_gives_what_it_says_and_no_smaller_cut_does(answer in any_answer()) {
        for step in answer.steps() {
            let mut kernel = *answer.kernel();
            step.changes.iter().for_each(|change| set(&mut kernel, change.resource, change.to));
            let waves = |kernel: &Kernel| answer.target().occupancy(kernel).unwrap().resident_waves();
            prop_assert_eq!(waves(&kernel), step.result.resident_waves());
            prop_assert!(waves(&kernel) > answer.resident_waves());
            for change in &step.changes {
                if !matches!(change.resource, Resource::Waves | Resource::Warps) {
                    let mut smaller_cut = kernel;
                    set(&mut smaller_cut, change.resource, change.to + 1);
                    prop_assert_eq!(waves(&smaller_cut), answer.resident_waves());
                }
            }
        }
    }
}
