//! Tells a run's observers its news, and takes their results into its windows.

use gputally_spool::{Record, Writer};

use crate::engine::Engine;
use crate::sampling::Observer;
use crate::source::{OBSERVERS_STEM, Source};

/// An observer's results for one window. They are also written to a file, which only a recovery
/// reads: what a checkpoint does not hold yet must outlast a kill too.
struct Results {
    source: usize,
    copy: Option<Writer>,
}

#[derive(Default)]
pub(crate) struct Observers(Vec<(Box<dyn Observer>, Option<Results>)>);

impl Observers {
    pub fn new(observers: Vec<Box<dyn Observer>>, engine: &mut Engine) -> Self {
        engine.flow.news = (!observers.is_empty()).then(Vec::new);
        Self(observers.into_iter().map(|observer| (observer, None)).collect())
    }

    pub fn tell(&mut self, engine: &mut Engine) {
        if let Some(news) = engine.flow.news.as_mut().filter(|news| !news.is_empty()) {
            self.0.iter_mut().for_each(|(observer, _)| observer.hear(news));
            news.clear();
        }
    }

    pub fn collect(&mut self, engine: &mut Engine) {
        for (observer, results) in &mut self.0 {
            take(observer.results(), results, engine);
        }
    }

    /// Whether each has made the last results of a window that has closed.
    pub fn are_settled(&self) -> bool {
        self.0.iter().all(|(observer, _)| observer.is_settled())
    }

    /// Takes those results. Later ones replace none of them.
    pub fn end_window(&mut self, engine: &mut Engine) {
        self.collect(engine);
        self.0.iter_mut().for_each(|(_, results)| end(results, engine));
    }

    /// Ends them all, and takes their last results.
    pub fn finish(&mut self, engine: &mut Engine) {
        self.tell(engine);
        engine.flow.news = None;
        for (observer, mut results) in self.0.drain(..) {
            take(observer.finish(), &mut results, engine);
            end(&mut results, engine);
        }
    }
}

fn end(results: &mut Option<Results>, engine: &mut Engine) {
    if results.is_some() {
        take(vec![Record::End], results, engine);
        *results = None;
    }
}

fn take(records: Vec<Record>, results: &mut Option<Results>, engine: &mut Engine) {
    if records.is_empty() {
        return;
    }
    let results = results.get_or_insert_with(|| begin(engine));
    let Some(source) = engine.sources.iter_mut().find(|it| it.number() == results.source) else {
        return;
    };
    for record in records {
        results.copy.iter_mut().for_each(|copy| copy.append(&record));
        source.take(record, &mut engine.flow);
    }
    // A checkpoint then knows that it holds them.
    source.reader.iter_mut().for_each(|reader| while let Ok(Some(_)) = reader.next_record() {});
}

fn begin(engine: &mut Engine) -> Results {
    let (source, copy) = (engine.files, Writer::create(&engine.spool, OBSERVERS_STEM).ok());
    if copy.as_ref().and_then(|copy| engine.open_file(copy.path())).is_none() {
        engine.sources.push(Source::new(OBSERVERS_STEM.into(), source));
        engine.files += 1;
    }
    engine.sources.last_mut().into_iter().for_each(|source| source.is_fed = true);
    Results { source, copy }
}
