//! A device on each adapter, for `gputally devices`.

use gputally_core::{Device, Error, Result};
use windows::Win32::Graphics::Direct3D::{D3D_DRIVER_TYPE_UNKNOWN, D3D_FEATURE_LEVEL_11_0};
use windows::Win32::Graphics::Direct3D11::{D3D11_SDK_VERSION, D3D11CreateDevice};
use windows::Win32::Graphics::Direct3D12::{D3D12CreateDevice, ID3D12Device};
use windows::Win32::Graphics::Dxgi::*;
use windows::core::Interface;

use crate::com::failed;
use crate::{DeviceInfo, d3d11, d3d12};

/// An adapter, and what it counts through one version of Direct3D.
pub struct Listed {
    /// The adapter.
    pub info: DeviceInfo,
    /// Its driver's version, such as `32.0.15.6094`.
    pub driver: Option<String>,
    /// Whether it is Windows' own renderer on the CPU.
    pub is_software: bool,
    /// For catalogs and plans.
    pub device: Device,
}

/// Each adapter as a Direct3D 11 device, or why it is none.
pub fn devices_11() -> Result<Vec<Result<Listed>>> {
    list(|adapter| {
        let (kind, sdk, mut device) = (D3D_DRIVER_TYPE_UNKNOWN, D3D11_SDK_VERSION, None);
        let (module, flags) = Default::default();
        let out = Some(&raw mut device);
        // SAFETY: the adapter is live, and nothing else has the new device or its context.
        unsafe {
            D3D11CreateDevice(adapter, kind, module, flags, None, sdk, out, None, None)
                .map_err(failed("D3D11CreateDevice"))?;
            Ok(d3d11::Context::open(created(&device)?.as_raw())?.device().clone())
        }
    })
}

/// Each adapter as a Direct3D 12 device, or why it is none.
pub fn devices_12() -> Result<Vec<Result<Listed>>> {
    list(|adapter| {
        let mut device = None::<ID3D12Device>;
        // SAFETY: the adapter is live, and no session is begun on the new device.
        unsafe {
            D3D12CreateDevice(adapter, D3D_FEATURE_LEVEL_11_0, &mut device)
                .map_err(failed("D3D12CreateDevice"))?;
            Ok(d3d12::Context::open(created(&device)?.as_raw())?.device().clone())
        }
    })
}

fn created<T>(device: &Option<T>) -> Result<&T> {
    device.as_ref().ok_or_else(|| Error::Driver("Direct3D gave no device".into()))
}

fn list(open: impl Fn(&IDXGIAdapter1) -> Result<Device>) -> Result<Vec<Result<Listed>>> {
    // SAFETY: this call has no preconditions.
    let factory: IDXGIFactory1 =
        unsafe { CreateDXGIFactory1() }.map_err(failed("CreateDXGIFactory1"))?;
    // SAFETY: the factory is live.
    let adapters = (0..).map_while(|index| unsafe { factory.EnumAdapters1(index) }.ok());
    Ok(adapters.map(|adapter| describe(&adapter, open(&adapter)?)).collect())
}

fn describe(adapter: &IDXGIAdapter1, device: Device) -> Result<Listed> {
    // SAFETY: the adapter is live.
    let (description, version) =
        unsafe { (adapter.GetDesc1(), adapter.CheckInterfaceSupport(&IDXGIDevice::IID)) };
    let flags = description.map_err(failed("GetDesc1"))?.Flags;
    let dotted = |version: i64| [48, 32, 16, 0].map(|at| ((version >> at) as u16).to_string());
    Ok(Listed {
        info: DeviceInfo::of(adapter).map_err(failed("GetDesc"))?,
        driver: version.ok().map(|version| dotted(version).join(".")),
        is_software: flags & DXGI_ADAPTER_FLAG_SOFTWARE.0 as u32 != 0,
        device,
    })
}
