//! The device commands that the layer intercepts.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;

use super::device::Device;
use super::objects::CommandBuffer;
use super::record::BufferRecorder;

/// Declares hooks, as `fn [names](parameters) = (|on, next| body);`.
///
/// The first parameter gives `on`: a [`Commands`] for a command buffer, and otherwise the
/// [`Device`]. `next` is the next layer's command of the same name, so an alias is passed on as
/// itself. A body is unsafe code that may rely on Vulkan's rules for the command's parameters.
/// While a command buffer is recorded with a twin, each hook runs again for that.
macro_rules! hooks {
    ($table:ident; $(fn [$($name:ident),+ $(,)?] $parameters:tt $(-> $result:ty)? = $body:tt;)*) => {
        hooks!(@table $($($name)+)*);
        #[cfg(test)]
        pub const SIGNATURES: &[super::Signature] =
            &[$((&[$(stringify!($name)),+], hooks!(@types $parameters))),*];
        $(hooks!(@each $table [$($name)+] $parameters ($($result)?) $body);)*
    };
    (@types ($($parameter:ident: $type:ty),* $(,)?)) => {
        &[$((stringify!($type), size_of::<$type>())),*]
    };
    (@table $($name:ident)*) => {
        #[allow(non_snake_case, reason = "the names are Vulkan's")]
        pub struct Next {
            $($name: vk::PFN_vkVoidFunction,)*
        }

        impl Next {
            pub fn load(next: &dyn Fn(&std::ffi::CStr) -> vk::PFN_vkVoidFunction) -> Self {
                let next = |name: &str| next(&std::ffi::CString::new(name).ok()?);
                Self { $($name: next(stringify!($name)),)* }
            }
        }

        pub fn find(name: &str) -> vk::PFN_vkVoidFunction {
            let hook = match name {
                $(stringify!($name) => $name as *const (),)*
                _ => return None,
            };
            // SAFETY: it is a function.
            unsafe { crate::vulkan::loader::erase(hook) }
        }
    };
    (@each $table:ident [$($name:ident)+] $parameters:tt $result:tt $body:tt) => {
        $(hooks!(@one $table $name $parameters $result $body);)+
    };
    (@one $table:ident $name:ident
        ($first:ident: $first_type:ty $(, $parameter:ident: $type:ty)* $(,)?) ($($result:ty)?)
        (|$on:ident, $next:ident| $body:expr)
    ) => {
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are Vulkan's")]
        #[allow(clippy::let_unit_value, reason = "most commands have no result")]
        unsafe extern "system" fn $name($first: $first_type, $($parameter: $type),*) $(-> $result)? {
            type Function = unsafe extern "system" fn($first_type, $($type),*) $(-> $result)?;
            // SAFETY: Vulkan's contract for this command, whose signature this is.
            unsafe {
                let Some($on) = super::Dispatchable::target($first) else {
                    return super::Unreachable::VALUE;
                };
                let Some(command) = $on.next.$table.$name else {
                    return super::Unreachable::VALUE;
                };
                let command = std::mem::transmute::<unsafe extern "system" fn(), Function>(command);
                let $next = super::Call { command, unchanged: || command($first, $($parameter),*) };
                let twin = <$first_type as super::Dispatchable>::twin(&$on);
                let result = $body;
                if let Some(twin) = twin {
                    let _ = $name(twin, $($parameter),*);
                }
                result
            }
        }
    };
}

mod commands;
mod display;
mod labels;
mod memory;
mod other_work;
mod passes;
mod pipelines;
mod queues;
#[cfg(test)]
mod registry_test;
mod state;
mod transfers;
mod waits;
mod work;

/// A parameter that is passed on unread.
type Pointer = *const std::ffi::c_void;

/// A hook's names, and each parameter's type and size.
#[cfg(test)]
type Signature = (&'static [&'static str], &'static [(&'static str, usize)]);

macro_rules! tables {
    ($($table:ident),*) => {
        /// The next layer's forms of the commands that are intercepted.
        pub struct Next {
            $($table: $table::Next,)*
        }

        impl Next {
            pub fn load(next: &dyn Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
                Self { $($table: $table::Next::load(next),)* }
            }
        }

        /// The layer's form of a command, if it has one.
        pub fn find(name: &CStr) -> vk::PFN_vkVoidFunction {
            let name = name.to_str().ok()?;
            [$($table::find),*].into_iter().find_map(|find| find(name))
        }

        #[cfg(test)]
        const TABLES: &[(&str, &[Signature])] = &[$((stringify!($table), $table::SIGNATURES)),*];
    };
}

tables!(
    commands, display, labels, memory, other_work, passes, pipelines, queues, state, transfers,
    waits, work
);

/// The next layer's command.
struct Call<C, U> {
    command: C,
    unchanged: U,
}

impl<C, R, U: Fn() -> R> Call<C, U> {
    /// Calls it with the program's own arguments.
    fn pass_on(&self) -> R {
        (self.unchanged)()
    }
}

impl<C, U: Fn() -> vk::Result> Call<C, U> {
    /// Passes the call on, and runs `then` if it succeeds.
    fn pass_on_then<T>(&self, then: impl FnOnce() -> T) -> vk::Result {
        let result = self.pass_on();
        (result == vk::Result::SUCCESS).then(then);
        result
    }
}

/// What a hook returns for a device or a command that does not exist.
trait Unreachable {
    const VALUE: Self;
}

impl Unreachable for () {
    const VALUE: Self = ();
}

impl Unreachable for vk::Result {
    const VALUE: Self = Self::ERROR_UNKNOWN;
}

trait Dispatchable: vk::Handle + Sized {
    type Target;

    /// The object must stay live while the target does.
    unsafe fn target(self) -> Option<Self::Target>;

    fn twin(_: &Self::Target) -> Option<Self> {
        None
    }
}

impl Dispatchable for vk::Device {
    type Target = Arc<Device>;

    unsafe fn target(self) -> Option<Arc<Device>> {
        // SAFETY: the caller's contract.
        unsafe { Device::of(self) }
    }
}

impl Dispatchable for vk::Queue {
    type Target = Arc<Device>;

    unsafe fn target(self) -> Option<Arc<Device>> {
        // SAFETY: the caller's contract.
        unsafe { Device::of(self) }
    }
}

impl Dispatchable for vk::CommandBuffer {
    type Target = Commands;

    unsafe fn target(self) -> Option<Commands> {
        // SAFETY: the caller's contract.
        unsafe {
            let followed = CommandBuffer::of(self).map(Commands::Followed);
            followed.or_else(|| Device::of(self).map(Commands::Unknown))
        }
    }

    fn twin(commands: &Commands) -> Option<Self> {
        commands.buffer()?.twin_in_recording()
    }
}

/// A command buffer, for the length of one hook.
enum Commands {
    Followed(&'static CommandBuffer),
    Unknown(Arc<Device>),
}

impl Commands {
    fn buffer(&self) -> Option<&CommandBuffer> {
        if let Self::Followed(buffer) = self { Some(buffer) } else { None }
    }

    fn record<T>(&self, work: impl FnOnce(&mut BufferRecorder) -> T) -> Option<T> {
        self.buffer()?.record(work)
    }
}

impl std::ops::Deref for Commands {
    type Target = Device;

    fn deref(&self) -> &Device {
        match self {
            Self::Followed(buffer) => &buffer.device,
            Self::Unknown(device) => device,
        }
    }
}
