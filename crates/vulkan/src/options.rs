//! What a program can tell a context about its device.

use ash::vk;

/// How a [`Context`](crate::Context) uses its device. The defaults suit most programs.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) queue_family: Option<u32>,
    pub(crate) views: u32,
    pub(crate) features: Option<vk::PhysicalDeviceFeatures>,
    pub(crate) reset_queue: Option<u32>,
    pub(crate) resubmitted: bool,
    pub(crate) secondaries_run_once: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            queue_family: None,
            views: 8,
            features: None,
            reset_queue: Some(0),
            resubmitted: false,
            secondaries_run_once: false,
        }
    }
}

impl Options {
    /// The family that sampled command buffers are submitted to, which decides what can be counted.
    /// By default it is the first with graphics, or else the first with compute.
    #[must_use]
    pub fn queue_family(self, family: u32) -> Self {
        Self { queue_family: Some(family), ..self }
    }

    /// The most views of any render pass that holds a sample, from 1 to 32; 8 by default.
    /// Each sample takes this many queries, so 1 saves memory in a program without multiview.
    #[must_use]
    pub fn max_views(self, views: u32) -> Self {
        Self { views, ..self }
    }

    /// The features that the device was created with. Vulkan cannot be asked, so by default every
    /// feature that the device has and counters need is taken to be enabled.
    #[must_use]
    pub fn enabled_features(self, features: &vk::PhysicalDeviceFeatures) -> Self {
        Self { features: Some(*features), ..self }
    }

    /// Which of the family's queues resets queries on a device without `VK_EXT_host_query_reset`.
    /// By default it is queue 0.
    #[must_use]
    pub fn reset_queue(self, index: u32) -> Self {
        Self { reset_queue: Some(index), ..self }
    }

    /// Says that each sampled secondary list is executed once. Copying its samples then records no
    /// query commands, so it may be done inside a render pass. A second copy is refused.
    #[must_use]
    pub fn secondaries_run_once(self) -> Self {
        Self { secondaries_run_once: true, ..self }
    }

    /// Lets a primary list's recorder be read once after each execution, which readies it for the
    /// next. The caller reads it and drops it only while the list is not pending. It forbids
    /// submissions too.
    #[doc(hidden)]
    #[must_use]
    pub fn resubmitted(self) -> Self {
        Self { resubmitted: true, ..self.never_submit() }
    }

    /// Forbids submissions. A device without `VK_EXT_host_query_reset` then has no query counters.
    #[must_use]
    pub fn never_submit(self) -> Self {
        Self { reset_queue: None, ..self }
    }
}
