//! What formulas give.

use gputally_core::{Event, Raw, ZeroDivision};
use proptest::prelude::*;

use crate::{compute, seeded, simulated};

/// `xN` is N, `B.N` is N times the instance's number, and `x4` and `B.7[50]` are missing.
fn value(formula: &str, zero: ZeroDivision) -> Raw {
    let mut catalog = simulated::catalog();
    catalog.define("test", &format!("counter it = {formula}\nunit items")).unwrap();
    compute(&catalog, "it", zero, |event| match event {
        Event::Driver(event) if event.id != 4 => Raw::Count(event.id),
        Event::Hardware(event) if (event.number, event.instance) != (7, 50) => {
            Raw::Count((event.number * event.instance).into())
        }
        _ => Raw::Missing("lost".into()),
    })
}

#[track_caller]
fn assert_gives(formula: &str, expected: f64) {
    assert_eq!(value(formula, ZeroDivision::Unavailable), Raw::Real(expected), "{formula}");
}

#[test]
fn operators_bind_as_in_arithmetic() {
    assert_gives("x1 + x2 * x3", 7.0);
    assert_gives("12 / x2 / x3 - x1 - 1", 0.0);
    assert_gives("-x2 * (x1 - -x2)", -6.0);
    assert_gives("x1 + x3 > x3", 1.0);
    assert_gives("x3 < 2", 0.0);
    assert_gives("1_000 * 2.5e-1 + .5 + \"x1\"", 251.5);
}

#[test]
fn functions_fold_instances_and_operators_pair_them() {
    assert_gives("sum(B.1)", 4950.0);
    assert_gives("avg(B.2) + min(B.1 + 3)", 102.0);
    assert_gives("MAX(B.3 - B.1)", 198.0);
    assert_gives("sum(if(B.1 > 97, B.2, 0))", 394.0);
    assert_gives("max(x1, x3, x2) + sum(min(B.1, 1))", 102.0);
}

#[test]
fn instances_are_picked_by_number_or_range() {
    assert_gives("B.2[7]", 14.0);
    assert_gives("sum(B.1[2..5]) + sum(B.1[..3]) + sum(B.1)", 9.0 + 3.0 + 4950.0);
    assert_gives("sum(B.1[98..500])", 197.0);
}

#[test]
fn a_division_by_zero_is_unavailable_unless_it_is_in_the_branch_not_taken() {
    let unavailable = Raw::Missing("its formula divides by zero".into());
    for formula in
        ["1 / 0", "max(1 / (x1 - 1), 5)", "0 * (x2 / 0)", "if(0 / 0, 1, 1)", "(1 / 0) > 2"]
    {
        assert_eq!(value(formula, ZeroDivision::Unavailable), unavailable, "{formula}");
    }
    assert_gives("if(x1 - 1, 1 / (x1 - 1), 9)", 9.0);
    assert_eq!(value("(1 - x2 / 0) * 100", ZeroDivision::Zero), Raw::Real(100.0));
}

#[test]
fn a_missing_input_is_never_taken_for_0() {
    for zero in [ZeroDivision::Unavailable, ZeroDivision::Zero] {
        for formula in ["x1 + x4", "min(x4, 1)", "max(B.7)", "min(B.7)", "x4 / 0", "x4 > 0"] {
            assert_eq!(value(formula, zero), Raw::Missing("lost".into()), "{formula}");
        }
    }
}

#[test]
fn a_result_that_its_type_cannot_hold_is_unavailable() {
    assert!(matches!(value("1e300 * 1e300", ZeroDivision::Zero), Raw::Missing(_)));
    assert!(matches!(value("x1 - x2\ntype uint64", ZeroDivision::Zero), Raw::Missing(_)));
}

fn formula() -> impl Strategy<Value = (String, Option<f64>)> {
    let leaf =
        (0..4_u8).prop_map(|n| (if n == 0 { "0".into() } else { format!("x{n}") }, Some(n.into())));
    leaf.prop_recursive(5, 40, 2, |inner| {
        (inner.clone(), 0..6, inner).prop_map(|((left, a), operator, (right, b))| {
            let both = |apply: fn(f64, f64) -> f64| Some(apply(a?, b?));
            match operator {
                0 => (format!("({left} + {right})"), both(|a, b| a + b)),
                1 => (format!("({left}-{right})"), both(|a, b| a - b)),
                2 => (format!("({left} * {right})"), both(|a, b| a * b)),
                3 => (format!("({left} / {right})"), both(|a, b| a / b).filter(|_| b != Some(0.0))),
                4 => (format!("min({left}, {right})"), both(f64::min)),
                _ => (
                    format!("if({left}, {right}, 7)"),
                    a.and_then(|a| if a == 0.0 { Some(7.0) } else { b }),
                ),
            }
        })
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_random_formula_gives_what_its_parts_do((text, expected) in formula()) {
        let number = value(&text, ZeroDivision::Unavailable).to_f64();
        prop_assert_eq!(Some(number).filter(|number| !number.is_nan()), expected);
    }
}

#[test]
fn a_formula_over_queries_is_written_out_and_reads_back_the_same() {
    use gputally_core::{CatalogFile, CounterRequest, QueryFormula};

    let text = "let per = CSINVOCATIONS / (time_ns - 2)\n\
                counter a = -per * 3 - if(1 < per, max(per, 5, 1e-7), 0)\n unit ratio\n\
                counter b = compute_invocations / 10\n unit items\n type uint64";
    let file = CatalogFile { name: "own".into(), text: text.into() };
    let (catalog, _) = CounterRequest::new([""; 0], vec![file]).query_catalog();
    let value = |name| {
        let text = QueryFormula::text_of(&catalog.find(name).unwrap()).unwrap();
        let formula = QueryFormula::parse(&text).unwrap();
        let input = |name: &&str| if *name == "time_ns" { 10.0 } else { 64.5 };
        formula.compute(&formula.inputs().iter().map(input).collect::<Vec<_>>())
    };
    assert_eq!((value("a"), value("b")), (-4.0 * 64.5 / 8.0, 6.0));
    assert_eq!(value("stream_written_primitives"), 4.0 * 64.5);
}
