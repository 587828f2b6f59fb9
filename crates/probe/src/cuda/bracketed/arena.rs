//! Shares out the words of one allocation, since allocating while the program runs may make it wait.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

pub struct Arena {
    whole: Range<usize>,
    /// In order.
    taken: Arc<Mutex<Vec<Range<usize>>>>,
}

/// Words that are given back when this is dropped.
pub struct Lease {
    pub words: Range<usize>,
    taken: Arc<Mutex<Vec<Range<usize>>>>,
}

impl Arena {
    pub fn new(whole: Range<usize>) -> Self {
        Self { whole, taken: Arc::default() }
    }

    pub fn lease(&self, count: usize) -> Option<Lease> {
        let mut taken = self.taken.lock();
        let starts = [self.whole.start].into_iter().chain(taken.iter().map(|it| it.end));
        let ends = taken.iter().map(|it| it.start).chain([self.whole.end]);
        let mut holes = starts.zip(ends).enumerate();
        let (place, (start, _)) = holes.find(|(_, (start, end))| end - start >= count)?;
        taken.insert(place, start..start + count);
        Some(Lease { words: start..start + count, taken: Arc::clone(&self.taken) })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.taken.lock().retain(|words| *words != self.words);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_that_were_given_back_are_leased_again_and_no_others() {
        let arena = Arena::new(2..12);
        let [first, second] = [4, 5].map(|count| arena.lease(count).unwrap());
        assert!(second.words == (6..11) && arena.lease(2).is_none());
        drop(first);
        assert!(arena.lease(5).is_none());
        assert_eq!(arena.lease(3).unwrap().words, 2..5);
    }
}
