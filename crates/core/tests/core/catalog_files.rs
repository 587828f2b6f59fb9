//! Reading users' catalog files.

use gputally_core::{Catalog, DataType, Error, Source, Unit};
use proptest::prelude::*;

use crate::{seeded, simulated};

const FILE: &str = "\
# Bytes of mine
group My traffic

counter per_item = bytes / x1   # named before it is defined
    unit bytes
    about Bytes for each item,
    about as in issue #1.
counter bytes = max(sum(B.READS),
                    1)
        * line
    unit bytes
    type uint64
    uuid 01234567-89ab-cdef-0123-456789abcdef
let line = 64
event B.READS = 3

when gfx12
counter elsewhere = NO.SUCH
    unit items
";

fn defined(text: &str) -> Result<Catalog, Error> {
    let mut catalog = simulated::catalog();
    catalog.define("mine.counters", text).map(|()| catalog)
}

fn summary(text: &str) -> Vec<String> {
    let catalog = defined(text).unwrap();
    let derived = catalog.with_source(Source::Derived);
    derived
        .map(|it| {
            format!("{} {} {} {:?}", it.name(), it.unit(), it.description(), catalog.inputs(&it))
                .to_lowercase()
        })
        .collect()
}

#[track_caller]
fn assert_fault(text: &str, expected_line: usize, expected: &str) {
    let Err(Error::BadCatalog { file, line, cause }) = defined(text) else { panic!("{text}") };
    assert_eq!((file.as_str(), line), ("mine.counters", expected_line), "{cause}");
    assert!(cause.contains(expected), "{cause}");
}

#[test]
fn a_file_adds_counters_with_all_that_it_says_of_them() {
    let catalog = defined(FILE).unwrap();
    let [per_item, bytes] = ["PER_ITEM", "bytes"].map(|name| catalog.find(name).unwrap());
    assert_eq!(
        (per_item.group(), per_item.description()),
        ("My traffic", "Bytes for each item, as in issue #1.")
    );
    assert_eq!(catalog.inputs(&per_item), ["B.READS", "x1"]);
    assert_eq!((bytes.unit(), bytes.data_type()), (Unit::Bytes, DataType::Uint64));
    assert_eq!(bytes.uuid().to_string(), "01234567-89ab-cdef-0123-456789abcdef");
    assert!(catalog.find("elsewhere").is_err() && catalog.find("line").is_err());
}

#[test]
fn a_file_as_editors_save_it_reads_the_same() {
    let variants = [
        FILE.replace('\n', "\r\n"),
        FILE.replace('\n', "\r"),
        FILE.replace('\n', " \t\n\n"),
        FILE.replace("    ", "\t").replace(" = ", "="),
        FILE.replace("    ", "").replace(" = ", "\u{a0}=\u{a0}"),
        format!("\u{feff}{}", FILE.trim_end()),
        FILE.to_uppercase(),
    ];
    for variant in variants {
        assert_eq!(summary(&variant), summary(FILE), "{variant:?}");
    }
}

#[test]
fn a_section_applies_on_the_devices_that_it_names() {
    let mut catalog = simulated::catalog();
    catalog.add_tag("gfx11");
    let text = "counter it = k\nunit items\nwhen gfx10\nlet k = x1\nwhen GFX11, gfx12\nlet k = x2";
    catalog.define("mine", text).unwrap();
    assert_eq!(catalog.inputs(&catalog.find("it").unwrap()), ["x2"]);
}

#[test]
fn each_fault_gets_its_line_and_cause() {
    assert_fault(
        "\ncounter a = b\nunit items\nlet b = B.NOPE",
        4,
        "no event or counter named \"B.NOPE\"",
    );
    assert_fault("let total = 1\nlet a = totl", 2, "did you mean total?");
    assert_fault("let a = B.8", 1, "B has 8 events");
    assert_fault("let a = B.1[100]", 1, "instances 0 to 99");
    assert_fault("let a = b\nlet b = c + 1\nlet c = a", 3, "cycle: a -> b -> c -> a");
    assert_fault("let a = a", 1, "cycle: a -> a");
    assert_fault("let a = (x1 +\n x2", 1, "ends where \")\" should follow");
    assert_fault("let a = x1 x2", 1, "expected an operator at \"x2\"");
    assert_fault("let a = 1,5 * x1", 1, "expected an operator at \",5");
    assert_fault("let a = sqrt(x1)", 1, "no function sqrt()");
    assert_fault("let a = B.1 + B.2[..3]", 1, "100 and 3 instances");
    assert_fault("counter a = B.1\nunit items", 1, "put sum(), avg() or max()");
    assert_fault("counter a = x1", 1, "a has no unit");
    assert_fault("counter a = x1\nunit furlongs", 2, "not a unit");
    assert_fault("counter a = x1\nunit items\nunit bytes", 3, "`unit` twice");
    assert_fault("let a = 1\nlet A = 2", 2, "defined on line 1 already");
    assert_fault("counter X1 = 1\nunit items", 1, "has X1 already");
    assert_fault("My counters\n", 1, "a comment begins with #");
    assert_fault("unit bytes", 1, "must follow the line of a `counter`");
    assert_fault("event C.X = 1", 1, "no block C");
}

#[test]
fn a_faulty_file_adds_nothing() {
    let mut catalog = simulated::catalog();
    assert!(
        catalog
            .define("mine", "event B.NEW = 1\ncounter good = x1\nunit items\nlet bad = ?")
            .is_err()
    );
    assert!(catalog.find("good").is_err() && catalog.find("B.NEW").is_err());
}

#[test]
fn what_is_past_a_limit_is_refused_and_what_is_below_it_is_not() {
    let nested = |depth| format!("let a = {}1{}", "(".repeat(depth), ")".repeat(depth));
    assert!(defined(&nested(99)).is_ok());
    assert_fault(&nested(100_000), 1, "nests over 100 deep");
    assert_fault(&format!("let a = {}1", "-".repeat(100_000)), 1, "nests over 100 deep");
    let lines = |count: usize, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    assert_fault(&lines(5000, |n| format!("let a{n} = a{}\n", n + 1)), 101, "nests over 100 deep");
    let doubling = lines(60, |n| format!("let a{} = a{n} + a{n}\n", n + 1));
    assert_fault(&format!("let a0 = x1\n{doubling}"), 17, "over 100000 operations");
    let large = format!("let big = 1{}\n", " + 1".repeat(45_000));
    let many = lines(200, |n| format!("counter c{n} = big\nunit items\n"));
    assert_fault(&(large + &many), 224, "over 10000000 operations");
    assert!(defined(&format!("let a = 1{}", " + x1".repeat(10_000))).is_ok());
    assert!(defined(&lines(5000, |n| format!("counter c{n} = {n} * x1\nunit items\n"))).is_ok());
    assert_fault(&"#".repeat((4 << 20) + 1), 1, "over 4 MiB");
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_one_of_its_lines(
        at in 0..FILE.len(),
        cut in 0..6_usize,
        inserted in "[-+*/()\\[\\].,=\"#<\n é0-9a-x]{0,4}",
    ) {
        let text = [&FILE[..at], &inserted, &FILE[(at + cut).min(FILE.len())..]].concat();
        if let Err(error) = defined(&text) {
            let lines = 1..=text.lines().count();
            prop_assert!(matches!(error, Error::BadCatalog { line, .. } if lines.contains(&line)), "{error}");
        }
    }
}
