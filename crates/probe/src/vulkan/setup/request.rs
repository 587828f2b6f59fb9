//! The program's request for a device, with the layer's needs added to a copy.

use std::ffi::{CStr, c_char};

use ash::vk::{self, TaggedStructure};
use ash::{ext, khr};

use super::{Abilities, Family, Instance};
use crate::vulkan::chain::{self, Patched};
use crate::vulkan::{loader, platform};

type ExecutableFeatures = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>;

pub const REFUSED: &str = "the driver refused a device with the layer's features added";

/// Every method needs the program's structures, and the physical device, to be live.
pub struct Request<'a> {
    instance: &'a Instance,
    physical: vk::PhysicalDevice,
    info: vk::DeviceCreateInfo<'a>,
    extensions: Vec<*const c_char>,
    features: Option<vk::PhysicalDeviceFeatures>,
    /// What the chain in `info` now begins with.
    patches: Vec<Patched>,
    /// The extensions that the program did not ask for.
    pub added: Vec<&'static CStr>,
    statistics: Result<(), &'static str>,
    occlusion: Result<(), &'static str>,
    /// The command that reads the device's clock, and whether it reads the host's too.
    calibration: Option<(&'static CStr, bool)>,
    executables: bool,
    host_reset: bool,
}

impl<'a> Request<'a> {
    /// What the program asked for, and no more.
    pub unsafe fn unchanged(
        instance: &'a Instance,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo<'a>,
    ) -> Self {
        // SAFETY: Vulkan's contract for `vkCreateDevice`.
        let (extensions, features) = unsafe {
            let names = chain::array(info.pp_enabled_extension_names, info.enabled_extension_count);
            (names.to_vec(), info.p_enabled_features.as_ref().copied())
        };
        Self {
            instance,
            physical,
            info: *info,
            extensions,
            features,
            patches: Vec::new(),
            added: Vec::new(),
            statistics: Err(REFUSED),
            occlusion: Err(REFUSED),
            calibration: None,
            executables: false,
            host_reset: false,
        }
    }

    /// Adds whatever the device has that the layer can use.
    pub unsafe fn extend(&mut self) {
        // SAFETY: the type's contract.
        unsafe {
            self.add_query_features();
            if self.instance.get_properties2.is_some() {
                let listed = self.instance.vk.enumerate_device_extension_properties(self.physical);
                let listed = listed.unwrap_or_default();
                let offered = |name: &CStr| {
                    listed.iter().any(|one| one.extension_name_as_c_str() == Ok(name))
                };
                self.add_calibration(offered);
                self.add_executables(offered);
                let needs_host =
                    |it: &Family| it.queues > 0 && it.timestamp_bits > 0 && !it.has_queries();
                if self.families().iter().any(needs_host) && offered(ext::host_query_reset::NAME) {
                    self.add_host_reset();
                }
            }
        }
    }

    /// The structure to pass down. It points into this request, which must stay where it is.
    pub fn info(&mut self) -> vk::DeviceCreateInfo<'a> {
        let mut info = self.info;
        info.pp_enabled_extension_names = self.extensions.as_ptr();
        info.enabled_extension_count = self.extensions.len() as u32;
        if let Some(features) = &self.features {
            info.p_enabled_features = features;
        }
        info
    }

    /// What a device that was created from this request can do. `next` finds its commands.
    pub unsafe fn abilities(
        &self,
        next: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
        isolate: bool,
    ) -> Abilities {
        // SAFETY: the type's contract, and each command has the type that its name gives it.
        unsafe {
            let properties = self.instance.vk.get_physical_device_properties(self.physical);
            let group = chain::find::<vk::DeviceGroupDeviceCreateInfo>(self.info.p_next);
            let calibration = self.calibration.and_then(|(name, host)| {
                let read: vk::PFN_vkGetCalibratedTimestampsKHR = std::mem::transmute(next(name)?);
                Some((read, host))
            });
            let host_reset: Option<vk::PFN_vkResetQueryPool> = std::mem::transmute(
                self.host_reset.then(|| next(c"vkResetQueryPoolEXT")).flatten(),
            );
            let load = |name: &CStr| loader::address(next(name));
            Abilities {
                families: self.families(),
                statistics: self.statistics,
                occlusion: self.occlusion,
                calibration,
                host_reset,
                executables: self
                    .executables
                    .then(|| khr::pipeline_executable_properties::DeviceFn::load(load)),
                tick_ns: properties.limits.timestamp_period.into(),
                memory: self.instance.vk.get_physical_device_memory_properties(self.physical),
                serial: properties.device_type == vk::PhysicalDeviceType::CPU,
                group: group.is_some_and(|group| group.physical_device_count > 1),
                dynamic_rendering: self.has_dynamic_rendering(),
                isolate,
            }
        }
    }

    unsafe fn has_dynamic_rendering(&self) -> bool {
        let chain = self.info.p_next;
        // SAFETY: the type's contract.
        unsafe {
            chain::find::<vk::PhysicalDeviceVulkan13Features>(chain)
                .is_some_and(|features| features.dynamic_rendering != vk::FALSE)
                || chain::find::<vk::PhysicalDeviceDynamicRenderingFeatures>(chain).is_some()
        }
    }

    unsafe fn families(&self) -> Vec<Family> {
        // SAFETY: the type's contract.
        let (families, created) = unsafe {
            (
                self.instance.vk.get_physical_device_queue_family_properties(self.physical),
                chain::array(self.info.p_queue_create_infos, self.info.queue_create_info_count),
            )
        };
        let family = |(index, properties): (u32, vk::QueueFamilyProperties)| {
            let own = created.iter().filter(|queues| queues.queue_family_index == index);
            Family {
                index,
                flags: properties.queue_flags,
                timestamp_bits: properties.timestamp_valid_bits,
                queues: own.map(|queues| queues.queue_count).sum(),
            }
        };
        (0..).zip(families).map(family).collect()
    }

    unsafe fn add_query_features(&mut self) {
        // SAFETY: the type's contract.
        let offered = unsafe { self.instance.vk.get_physical_device_features(self.physical) };
        let enable = |features: &mut vk::PhysicalDeviceFeatures| {
            features.pipeline_statistics_query |= offered.pipeline_statistics_query;
            features.occlusion_query_precise |= offered.occlusion_query_precise;
        };
        // SAFETY: the type's contract.
        let enabled = unsafe {
            if chain::find::<vk::PhysicalDeviceFeatures2>(self.info.p_next).is_some() {
                self.change(|all: &mut vk::PhysicalDeviceFeatures2| enable(&mut all.features))
            } else {
                enable(self.features.get_or_insert_default());
                true
            }
        };
        let outcome = |offered: vk::Bool32, lack| match (offered, enabled) {
            (vk::FALSE, _) => Err(lack),
            (_, false) => Err("the program's list of device features could not be copied"),
            _ => Ok(()),
        };
        self.statistics =
            outcome(offered.pipeline_statistics_query, "this device has no pipeline statistics");
        self.occlusion = outcome(
            offered.occlusion_query_precise,
            "this device has no precise occlusion queries",
        );
    }

    unsafe fn add_calibration(&mut self, offered: impl Fn(&CStr) -> bool) {
        let forms = [
            (
                ext::calibrated_timestamps::NAME,
                c"vkGetPhysicalDeviceCalibrateableTimeDomainsEXT",
                c"vkGetCalibratedTimestampsEXT",
            ),
            (
                khr::calibrated_timestamps::NAME,
                c"vkGetPhysicalDeviceCalibrateableTimeDomainsKHR",
                c"vkGetCalibratedTimestampsKHR",
            ),
        ];
        let usable = forms
            .into_iter()
            .filter(|(extension, ..)| offered(extension))
            .find_map(|(extension, list, read)| Some((extension, self.instance.next(list)?, read)));
        let Some((extension, list, read)) = usable else { return };
        let mut domains = [vk::TimeDomainKHR::from_raw(-1); 16];
        // SAFETY: the command has this type, and writes no more domains than it is told to.
        unsafe {
            let list: vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR =
                std::mem::transmute(list);
            let _ = list(self.physical, &mut (domains.len() as u32), domains.as_mut_ptr());
        }
        if domains.contains(&vk::TimeDomainKHR::DEVICE) {
            self.add_extension(extension);
            self.calibration = Some((read, domains.contains(&platform::HOST_DOMAIN)));
        }
    }

    unsafe fn add_executables(&mut self, offered: impl Fn(&CStr) -> bool) {
        let extension = khr::pipeline_executable_properties::NAME;
        // A driver that has the extension must have the feature.
        let features = ExecutableFeatures::default().pipeline_executable_info(true);
        // SAFETY: the type's contract.
        if offered(extension) && unsafe { self.set(features) } {
            self.add_extension(extension);
            self.executables = true;
        }
    }

    /// The device must have the extension.
    pub unsafe fn add_host_reset(&mut self) {
        type All<'a> = vk::PhysicalDeviceVulkan12Features<'a>;
        let own = vk::PhysicalDeviceHostQueryResetFeatures::default().host_query_reset(true);
        // SAFETY: the type's contract.
        self.host_reset = unsafe {
            match chain::find::<All>(self.info.p_next) {
                Some(_) => self.change(|all: &mut All| all.host_query_reset = vk::TRUE),
                None => self.set(own),
            }
        };
        self.add_extension(ext::host_query_reset::NAME);
    }

    /// Changes the chain's `T`. False if it has none, or that cannot be copied.
    pub unsafe fn change<T: TaggedStructure + Copy>(
        &mut self,
        change: impl FnOnce(&mut T),
    ) -> bool {
        // SAFETY: the type's contract.
        unsafe { Patched::new(self.info.p_next, change) }.map(|patch| self.apply(patch)).is_some()
    }

    /// Puts a structure in the chain, in place of any of its type.
    pub unsafe fn set<T: TaggedStructure + Copy>(&mut self, structure: T) -> bool {
        // SAFETY: the type's contract.
        unsafe { Patched::with(self.info.p_next, structure) }
            .map(|patch| self.apply(patch))
            .is_some()
    }

    fn apply(&mut self, mut patch: Patched) {
        self.info.p_next = patch.head();
        self.patches.push(patch);
    }

    pub fn has_extension(&self, name: &CStr) -> bool {
        // SAFETY: each is one of the program's names or one of ours.
        self.extensions.iter().any(|&listed| unsafe { chain::text(listed) } == name)
    }

    pub fn add_extension(&mut self, name: &'static CStr) {
        if !self.has_extension(name) {
            self.extensions.push(name.as_ptr());
            self.added.push(name);
        }
    }
}
