//! Of a process's windows, finds the one whose swaps end its frames.

/// Past so many windows between two frames, the next one's swap ends a frame.
const MOST_WINDOWS: usize = 64;

/// Those that have been swapped since a frame ended, after the one that ended it.
#[derive(Default)]
pub struct Windows(Vec<usize>);

impl Windows {
    /// A frame has passed when any of them comes round again, and that window then leads.
    pub fn ends_frame(&mut self, window: usize) -> bool {
        let ends = self.0.is_empty() || self.0.len() == MOST_WINDOWS || self.0.contains(&window);
        if ends {
            self.0.clear();
        }
        self.0.push(window);
        ends
    }
}
