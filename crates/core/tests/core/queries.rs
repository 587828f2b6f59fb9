//! The counters of the graphics APIs' queries.

use gputally_core::{Catalog, Error, Event, Query, Raw, ZeroDivision};

use crate::{compute, plan};

fn catalog(has: impl Fn(Query) -> bool) -> Catalog {
    let mut catalog = Catalog::new();
    catalog.add_queries(|query| has(query).then_some(()).ok_or_else(|| format!("no {query:?}")));
    catalog
}

fn count(catalog: &Catalog, name: &str, raw: impl Fn(Query) -> u64) -> Raw {
    compute(catalog, name, ZeroDivision::Unavailable, |event| match event {
        Event::Query(query) => Raw::Count(raw(*query)),
        other => panic!("{other:?}"),
    })
}

#[test]
fn all_29_have_gpas_names_and_fit_one_pass() {
    let mut names: Vec<String> = "GPUTIME OCCLUSION OCCLUSIONPREDICATE IAVERTICES IAPRIMITIVES VSINVOCATIONS \
        HSINVOCATIONS DSINVOCATIONS GSINVOCATIONS GSPRIMITIVES CINVOCATIONS CPRIMITIVES PSINVOCATIONS \
        CSINVOCATIONS SOPRIMSWRITTEN SOPRIMSSTORAGENEED SOOVERFLOWPRED".split(' ').map(String::from).collect();
    for stream in 0..4 {
        names.extend(
            ["PRIMSWRITTEN", "PRIMSSTORAGENEED", "OVERFLOWPRED"]
                .map(|name| format!("{name}_S{stream}")),
        );
    }
    let catalog = catalog(|_| true);
    assert_eq!(
        catalog.counters().iter().map(|counter| counter.gpa_name().unwrap()).collect::<Vec<_>>(),
        names
    );
    assert_eq!(
        plan(&catalog, &names.iter().map(String::as_str).collect::<Vec<_>>()).passes().len(),
        1
    );
}

#[test]
fn ids_are_distinct_and_do_not_change() {
    let catalog = catalog(|_| true);
    let ids: std::collections::HashSet<_> =
        catalog.counters().iter().map(|counter| counter.uuid()).collect();
    assert_eq!(ids.len(), 29);
    let id = |name| catalog.find(name).unwrap().uuid().to_string();
    assert_eq!(id("time_ns"), "cbd338f2-de6c-7b14-92ad-ba724ca2e501");
    assert_eq!(id("input_vertices"), "991c11c2-e426-8e31-90bc-50b4e177eacb");
}

#[test]
fn stream_totals_add_up_and_any_stream_overflows_the_whole() {
    let raw = |query| match query {
        Query::StreamOverflow(stream) => (stream == 2).into(),
        Query::StreamWritten(stream) => 10 + u64::from(stream),
        Query::StreamNeeded(2) => 50,
        Query::StreamNeeded(stream) => 10 + u64::from(stream),
        other => panic!("{other:?}"),
    };
    let names = [
        "SOPRIMSWRITTEN",
        "SOPRIMSSTORAGENEED",
        "SOOVERFLOWPRED",
        "OVERFLOWPRED_S1",
        "OVERFLOWPRED_S2",
    ];
    for tells_overflow in [true, false] {
        let catalog = catalog(|query| tells_overflow || !matches!(query, Query::StreamOverflow(_)));
        assert_eq!(names.map(|name| count(&catalog, name, raw)), [46, 84, 1, 0, 1].map(Raw::Count));
    }
}

#[test]
fn a_predicate_is_0_or_1_from_whichever_query_the_driver_has() {
    for lacking in [Query::SamplesPassed, Query::AnySamplesPassed] {
        let catalog = catalog(|query| query != lacking);
        assert_eq!(
            [0, 7].map(|passed| count(&catalog, "any_samples_passed", |_| passed)),
            [0, 1].map(Raw::Count)
        );
    }
}

#[test]
fn a_counter_that_the_driver_lacks_is_not_listed_and_says_why() {
    let catalog = catalog(|query| matches!(query, Query::TimeNs | Query::StreamWritten(0)));
    let listed: Vec<_> = catalog.counters().iter().map(|counter| counter.name()).collect();
    assert_eq!(listed, ["time_ns", "stream_written_primitives", "stream0_written_primitives"]);
    assert_eq!(catalog.missing().len(), 26);
    let refusal =
        Error::CounterUnavailable { name: "occlusion".into(), reason: "no SamplesPassed".into() };
    assert_eq!(catalog.find("occlusion").err(), Some(refusal));
}
