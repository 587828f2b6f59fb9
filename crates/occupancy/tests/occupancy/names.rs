//! Symbols that Clang 22 made, against the declarations that it made them from.

use gputally_occupancy::demangle;

#[track_caller]
fn assert_names(pairs: &[(&str, &str)]) {
    pairs.iter().for_each(|(symbol, name)| assert_eq!(demangle(symbol), *name, "{symbol}"));
}

#[test]
fn a_constraint_is_left_out_and_later_references_still_count_its_parts() {
    assert_names(&[
        ("_Z5scaleITk4WidefEvPT_", "void scale<float>(float*)"),
        ("_ZL1sITk4WideiLb1EEvPT_", "void s<int, true>(int*)"),
        ("_Z1eITkN3ops3NumEiEvPT_NS0_4HalfEPS3_", "void e<int>(int*, ops::Half, ops::Half*)"),
        (
            "_Z1fITkSt8integraliTkNSt3__18floatingEfEvPT_PT0_S4_",
            "void f<int, float>(int*, float*, float*)",
        ),
        ("_Z1gITkSt7same_asIfEfEvPT_S2_", "void g<float>(float*, float*)"),
        ("_Z1iITk5CallsIiN3ops4HalfEEiEvPT_S2_S4_", "void i<int>(int*, ops::Half, int*)"),
        ("_Z1jITk5SizedILi4EEiLi128EEvPT_S2_", "void j<int, 128>(int*, int*)"),
        (
            "_ZN3ops1cITkNS_2in2ToIPNS_4HalfEEENS_3BoxIiEEEEvPT_S8_S4_S3_",
            "void ops::c<ops::Box<int> >(ops::Box<int>*, ops::Box<int>*, ops::Half*, ops::Half)",
        ),
        (
            "_ZN3ops1dILNS_4ModeE1ETkNS_3NumEiTkNS_3NumENS_4HalfEEEvPT0_PT1_S4_",
            "void ops::d<(ops::Mode)1, int, ops::Half>(int*, ops::Half*, int*)",
        ),
    ]);
}

#[test]
fn a_requires_clause_never_keeps_a_name_mangled() {
    assert_names(&[
        ("_Z5shiftIdQ4WideIT_EEvPS0_", "void shift<double>(double*)"),
        ("_Z1nIiEvPT_QrQS0__Xplfp_fp_E", "void n<int>(int*)"),
        ("_Z1mIiQrQT__XplfL0p_fL0p_EEvPS0_S1_", "m<int>(…)"),
    ]);
}

#[test]
fn an_empty_pack_leaves_no_comma() {
    assert_names(&[("_Z4fillIfJEEvlDpT0_", "void fill<float>(long)")]);
}

#[test]
fn a_pointer_to_a_member_type_has_its_declarators_at_the_end() {
    assert_names(&[
        (
            "_ZN3ops4moveINS_4HalfEEEvPKNT_4ElemEPS3_RKNS2_2In1EEPNS2_1RIPKS1_EE",
            "void ops::move<ops::Half>(ops::Half::Elem const*, ops::Half::Elem*, \
             ops::Half::In::E const&, ops::Half::R<ops::Half const*>*)",
        ),
        (
            "_ZN3ops5boxedINS_3BoxINS_4HalfEEEEEvPKPKNT_4ElemENS1_IPS5_EE",
            "void ops::boxed<ops::Box<ops::Half> >(ops::Box<ops::Half>::Elem const* const*, \
             ops::Box<ops::Box<ops::Half>::Elem*>)",
        ),
    ]);
}

#[test]
fn a_sycl_kernel_is_named_by_its_class() {
    assert_names(&[(
        "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_E6Reduce",
        "main::{lambda(sycl::_V1::handler&)#2}::operator()(sycl::_V1::handler&) const::Reduce",
    )]);
}
