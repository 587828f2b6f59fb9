//! Devices as programs create them, and as layers and C programs name them.

use gputally_conformance::Rig;
use gputally_conformance::vulkan::VulkanRig;
use gputally_vulkan::ash::{self, ext, vk};
use gputally_vulkan::{Adapter, Context, Handles, Options, create_device};

use crate::harness::*;

#[test]
fn features_are_added_to_the_structures_that_a_program_chains() {
    validated(lavapipe, || {
        // SAFETY: every handle is this instance's, and the device is destroyed after its context.
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None).unwrap();
            let physical_device = instance.enumerate_physical_devices().unwrap()[0];

            let mut core = vk::PhysicalDeviceFeatures2::default();
            let mut newer = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let extensions = [ext::transform_feedback::NAME.as_ptr()];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(&mut core)
                .push_next(&mut newer);
            let device = create_device(&instance, physical_device, &info, None).unwrap();
            assert_eq!(core.features.pipeline_statistics_query, vk::TRUE);
            assert_eq!([newer.host_query_reset, newer.timeline_semaphore], [vk::TRUE; 2]);

            let options = Options::default().never_submit();
            let context =
                Context::open_with(&instance, physical_device, &device, &options).unwrap();
            let catalog = context.catalog().unwrap();
            assert_eq!(catalog.counters().len(), 29);
            let plan = context.plan(catalog.counters().iter().map(|it| it.name())).unwrap();
            drop(context.session(&plan).unwrap());
            drop(context);
            device.destroy_device(None);
        }
    });
}

#[test]
fn two_contexts_share_a_device_and_a_null_handle_is_refused() {
    validated(lavapipe, || {
        let gpu = Adapter::best().unwrap().open_plain().unwrap();
        let (instance, physical) = (gpu.adapter.system.instance.handle(), gpu.adapter.handle());
        let (handles, options) =
            (Handles::new(instance, physical, gpu.device.handle()), Options::default());
        let rig = VulkanRig::new(gpu, &options).unwrap();
        // SAFETY: the rig outlives the context, and a null handle is never used.
        let open = |handles| unsafe { Context::from_handles(&handles, &options) };
        assert!(open(Handles::new(instance, physical, vk::Device::null())).is_err());

        let other = open(handles).unwrap();
        let idle = other.session(&other.plan(["input_vertices"]).unwrap()).unwrap();
        let plan = rig.context().plan(["input_vertices"]).unwrap();
        assert_eq!(numbers(&measure(&rig, &plan, &[triangles(2)]), 0), [6.0]);
        assert!(matches!(other.session(&plan), Err(gputally_core::Error::ForeignPlan)));
        drop(idle);
    });
}
