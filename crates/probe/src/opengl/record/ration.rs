//! Spends the budget on whole frames. Its credit comes as the program waits, so call by call it
//! would go to each frame's first draws, which say little of the rest.

/// A frame with more calls than this is taken in parts.
const MOST_CALLS: u32 = 20_000;

#[derive(Default)]
pub struct Ration {
    /// Whether this frame is counted, and how many more calls that holds for.
    chosen: Option<(bool, u32)>,
    has_swaps: bool,
}

impl Ration {
    /// Whether to count a call, given whether the budget has room now.
    #[inline]
    pub fn allows(&mut self, has_room: bool) -> bool {
        let (is_counted, left) = self.chosen.unwrap_or((has_room, MOST_CALLS));
        self.chosen = (left > 1).then(|| (is_counted, left - 1));
        is_counted
    }

    /// In a context that never swaps, a wait stands for the end of a frame.
    pub fn waited(&mut self, is_swap: bool) {
        self.has_swaps |= is_swap;
        self.chosen.take_if(|_| is_swap || !self.has_swaps);
    }
}
