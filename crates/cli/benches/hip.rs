//! What `run` adds to a HIP launch on the launching thread, on the real runtimes over the tests'
//! simulated driver. `scripts/test --heavy` installs them.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/hip/machine.rs"]
mod machine;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn main() {}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn main() {
    use machine::{MI300X, Machine};

    const RUNS: usize = 5;
    const BATCHES: &str = "200";
    let alone = || {
        let machine = Machine::with(MI300X, 1);
        gputally_testkit::run(machine.command("./program").args(["benchmark", BATCHES]))
    };
    let under = |flags: &[&str]| {
        Machine::with(MI300X, 1).profile(flags, &format!("./program benchmark {BATCHES}")).stdout
    };
    let ways: [(&str, &dyn Fn() -> String); 4] = [
        ("alone", &alone),
        ("default", &|| under(&[])),
        ("--light", &|| under(&["--light"])),
        ("--armed", &|| under(&["--armed"])),
    ];
    println!("CPU time for a launch in ns, the median of {RUNS} runs: the call; with the wait");
    for (name, way) in ways {
        let printed: Vec<String> = (0..RUNS).map(|_| way()).collect();
        let median = |column| {
            let number = |text: &String| text.split_whitespace().nth(column)?.parse::<u32>().ok();
            let mut times: Vec<_> = printed.iter().filter_map(number).collect();
            times.sort_unstable();
            times[RUNS / 2]
        };
        println!("{name:8} {:6} {:6}", median(0), median(1));
    }
}
