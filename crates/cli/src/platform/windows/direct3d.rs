//! A Direct3D device on each adapter. Only the command creates devices, so that the libraries load
//! neither version of Direct3D into a program.

use gputally_core::{Device, Error, Result};
use gputally_d3d::{NO_HARDWARE_COUNTERS, d3d11, d3d12};
use windows::Win32::Graphics::Direct3D::{D3D_DRIVER_TYPE_UNKNOWN, D3D_FEATURE_LEVEL_11_0};
use windows::Win32::Graphics::Direct3D11::{D3D11_SDK_VERSION, D3D11CreateDevice};
use windows::Win32::Graphics::Direct3D12::{D3D12CreateDevice, ID3D12Device};
use windows::Win32::Graphics::Dxgi::*;
use windows::core::Interface;

use crate::platform::Direct3dDevice;

/// Whether to look for Direct3D's devices.
pub const HAS_DIRECT3D: bool = true;

/// Each adapter under Direct3D 11 or 12, or why it does not open.
pub fn direct3d_devices(version: u8) -> Result<Vec<Result<Direct3dDevice>>> {
    // SAFETY: this call has no preconditions.
    let factory: IDXGIFactory1 = unsafe { CreateDXGIFactory1() }.map_err(refusal)?;
    // SAFETY: the factory is live.
    let adapters = (0..).map_while(|index| unsafe { factory.EnumAdapters1(index) }.ok());
    Ok(adapters.map(|adapter| describe(&adapter, version)).collect())
}

fn describe(adapter: &IDXGIAdapter1, version: u8) -> Result<Direct3dDevice> {
    let (name, device) = if version == 11 { open_11(adapter) } else { open_12(adapter) }?;
    // SAFETY: the adapter is live.
    let (description, driver) =
        unsafe { (adapter.GetDesc1(), adapter.CheckInterfaceSupport(&IDXGIDevice::IID)) };
    let driver = driver.map(|packed| {
        let parts = [48, 32, 16, 0].map(|shift| ((packed >> shift) as u16).to_string());
        format!(" with driver {}", parts.join("."))
    });
    Ok(Direct3dDevice {
        name,
        driver: format!("Direct3D {version}{}", driver.unwrap_or_default()),
        is_software: description
            .is_ok_and(|it| it.Flags & DXGI_ADAPTER_FLAG_SOFTWARE.0 as u32 != 0),
        no_hardware_counters: NO_HARDWARE_COUNTERS,
        device,
    })
}

fn open_11(adapter: &IDXGIAdapter1) -> Result<(String, Device)> {
    let (kind, sdk, mut device) = (D3D_DRIVER_TYPE_UNKNOWN, D3D11_SDK_VERSION, None);
    let (module, flags) = Default::default();
    // SAFETY: the adapter is live, and nothing else has the new device or its context.
    let context = unsafe {
        D3D11CreateDevice(adapter, kind, module, flags, None, sdk, Some(&mut device), None, None)
            .map_err(refusal)?;
        d3d11::Context::open(device.as_ref().map(Interface::as_raw).unwrap_or_default())
    }?;
    Ok((context.info().name.clone(), context.device().clone()))
}

fn open_12(adapter: &IDXGIAdapter1) -> Result<(String, Device)> {
    let mut device = None::<ID3D12Device>;
    // SAFETY: the adapter is live, and no session is begun on the new device.
    let context = unsafe {
        D3D12CreateDevice(adapter, D3D_FEATURE_LEVEL_11_0, &mut device).map_err(refusal)?;
        d3d12::Context::open(device.as_ref().map(Interface::as_raw).unwrap_or_default())
    }?;
    Ok((context.info().name.clone(), context.device().clone()))
}

fn refusal(error: windows::core::Error) -> Error {
    Error::Driver(format!("Direct3D gave no device ({error}): install or update the GPU's driver"))
}
