//! Where a device's frames end, and which fences are the display's.

use ash::vk::{self, Handle};
use parking_lot::Mutex;

/// A program has a fence for each image of each window, at most.
const MOST_FENCES: usize = 64;
/// No frame has more.
const MOST_SUBMISSIONS: u32 = 256;

#[derive(Default)]
pub struct Frames(Mutex<State>);

#[derive(Default)]
struct State {
    has_presented: bool,
    /// Since the last present.
    submissions: u32,
    /// Of several windows, the one whose presents end frames.
    main: vk::SwapchainKHR,
    /// The others that have been presented since it was.
    others: Vec<vk::SwapchainKHR>,
    display_fences: Vec<vk::Fence>,
}

impl Frames {
    /// Whether this present ends a frame. A window that outruns the main one takes its place.
    pub fn present(&self, swapchains: &[vk::SwapchainKHR]) -> bool {
        let State { has_presented, submissions, main, others, .. } = &mut *self.0.lock();
        (*has_presented, *submissions) = (true, 0);
        let leads = |one: &&vk::SwapchainKHR| main.is_null() || others.contains(one);
        let own = swapchains.iter().find(|one| **one == *main);
        let Some(&leader) = own.or_else(|| swapchains.iter().find(leads)) else {
            others.extend(swapchains);
            return false;
        };
        *main = leader;
        others.clear();
        true
    }

    /// Once a program presents, its own frame boundaries would only say the same again.
    pub fn has_presented(&self) -> bool {
        self.0.lock().has_presented
    }

    /// Counts a submission. Returns whether it stands for a frame, since nothing is being presented.
    pub fn submit(&self) -> bool {
        let State { has_presented, submissions, .. } = &mut *self.0.lock();
        *submissions = submissions.saturating_add(1);
        !*has_presented || *submissions > MOST_SUBMISSIONS
    }

    pub fn retire(&self, swapchain: vk::SwapchainKHR) {
        let main = &mut self.0.lock().main;
        if *main == swapchain {
            *main = vk::SwapchainKHR::null();
        }
    }

    /// The display is to signal this fence.
    pub fn give_to_display(&self, fence: vk::Fence) {
        let fences = &mut self.0.lock().display_fences;
        if !fence.is_null() && !fences.contains(&fence) {
            fences.insert(0, fence);
            fences.truncate(MOST_FENCES);
        }
    }

    /// A queue is to signal this fence.
    pub fn give_to_queue(&self, fence: vk::Fence) {
        self.0.lock().display_fences.retain(|other| *other != fence);
    }

    pub fn are_displays(&self, fences: &[vk::Fence]) -> bool {
        let state = self.0.lock();
        fences.iter().all(|fence| state.display_fences.contains(fence))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_windows_make_one_frame_and_either_may_stop() {
        let frames = Frames::default();
        let ends = [1, 2, 1, 2, 2, 2, 1, 2].map(|n| frames.present(&[Handle::from_raw(n)]));
        assert_eq!(ends, [true, false, true, false, true, true, false, true]);
        frames.retire(Handle::from_raw(2));
        assert!(frames.present(&[Handle::from_raw(3)]));
    }
}
