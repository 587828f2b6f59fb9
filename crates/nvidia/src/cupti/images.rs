//! Counter data images for ranges: making blank ones, and adding one to another.

use super::chip::pointers;
use super::{Blob, Config, Cupti, abi};
use crate::Result;
use crate::driver::Context;

/// The newer interface, used only to make blank images.
pub struct ImageMaker<'c> {
    config: &'c Config,
    object: abi::Object,
}

impl<'c> ImageMaker<'c> {
    pub fn open(config: &'c Config, ctx: Context) -> Result<Self> {
        // SAFETY: the block holds no pointers.
        let opened = unsafe { config.cupti.call(abi::RangesOpen { ctx, ..<_>::default() }) }?;
        Ok(Self { config, object: opened.pRangeProfilerObject })
    }

    pub fn image(&self, ranges: usize) -> Result<Blob> {
        let (cupti, names) = (self.config.cupti, pointers(&self.config.names));
        // SAFETY: the object and the names are live, and the image has the size that was given.
        unsafe {
            let sized = cupti.call(abi::RangeImageSize {
                pRangeProfilerObject: self.object,
                pMetricNames: names.as_ptr(),
                numMetrics: names.len(),
                maxNumOfRanges: ranges,
                maxNumRangeTreeNodes: ranges as u32,
                ..<_>::default()
            })?;
            let mut image = Blob::zeroed(sized.counterDataSize);
            cupti.call(abi::RangeImage {
                pRangeProfilerObject: self.object,
                counterDataSize: image.len,
                pCounterData: image.as_mut_ptr(),
                ..<_>::default()
            })?;
            Ok(image)
        }
    }
}

impl Drop for ImageMaker<'_> {
    fn drop(&mut self) {
        let close = abi::RangesClose { pRangeProfilerObject: self.object, ..<_>::default() };
        // SAFETY: the object is ours, and is not used again.
        let _ = unsafe { self.config.cupti.call(close) };
    }
}

/// Adds ranges of other images to one image.
pub struct Combiner<'i> {
    cupti: &'static Cupti,
    pub object: abi::Object,
    _image: &'i mut Blob,
}

impl<'i> Combiner<'i> {
    /// # Safety
    /// `image` is an initialised counter data image.
    pub unsafe fn open(cupti: &'static Cupti, image: &'i mut Blob) -> Result<Self> {
        let open = abi::CombinerOpen { pCounterDataDst: image.as_mut_ptr(), ..<_>::default() };
        // SAFETY: by the contract; the image is borrowed for as long as the combiner lives.
        let object = unsafe { cupti.call(open) }?.pCounterDataCombiner;
        Ok(Self { cupti, object, _image: image })
    }
}

impl Drop for Combiner<'_> {
    fn drop(&mut self) {
        let close = abi::CombinerClose { pCounterDataCombiner: self.object, ..<_>::default() };
        // SAFETY: the object is ours, and is not used again.
        let _ = unsafe { self.cupti.call(close) };
    }
}
