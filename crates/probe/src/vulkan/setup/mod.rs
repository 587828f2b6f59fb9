//! Creates and destroys instances and devices, with what the layer needs added.

mod abilities;
mod describe;
mod device;
mod hardware;
mod instance;
mod request;

pub use abilities::{Abilities, Family, extension_of};
pub use device::{create_device, destroy_device};
pub use instance::{Instance, create_instance, destroy_instance};
