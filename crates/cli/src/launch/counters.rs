//! The counters that were asked for by name, as the profile lists them.

use gputally_core::{CounterRequest, NameKind, QueryFormula};
use gputally_spool::{Metric, MetricId, Mode, Record, Settings};

/// The names as they were typed.
pub fn names(request: &CounterRequest) -> Vec<String> {
    request.names.iter().map(|asked| asked.name.clone()).collect()
}

/// The records that list each in the profile, even if no device measures it, and those that have the
/// profile compute the formulas over queries, whatever API counts their inputs.
pub fn listed(settings: &Settings) -> Vec<Record> {
    let request = &settings.counters;
    // A group is no counter.
    let single = request.names.iter().filter(|asked| asked.kind != NameKind::Group);
    let mut records: Vec<_> = (single.zip(0..))
        .map(|(asked, id)| {
            let (name, (unit, description)) = (asked.name.clone(), Default::default());
            let (id, additive, follows_time) = (MetricId(id), false, false);
            let metric = Metric { id, name, unit, description, additive, follows_time };
            Record::Metric(Box::new(metric))
        })
        .collect();

    let (queries, users) = request.query_catalog();
    // Light mode counts nothing unasked.
    let has_users = settings.mode != Mode::Light || !request.names.is_empty();
    for name in request.spell_out(&queries, users.names.into_iter().filter(|_| has_users)) {
        let is_query =
            QueryFormula::query_named(&name).is_some_and(|it| it.eq_ignore_ascii_case(&name));
        let counter =
            queries.kind_of(&name).filter(|_| !is_query).and_then(|_| queries.find(&name).ok());
        if let Some((text, counter)) =
            counter.and_then(|it| Some((QueryFormula::text_of(&it)?, it)))
        {
            let id = MetricId(records.len() as u32);
            records.push(Record::Metric(Box::new(Metric::of(id, &name, &counter))));
            records.push(Record::Formula(id, text));
        }
    }
    records
}
