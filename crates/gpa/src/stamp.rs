//! What makes one copy of the library differ from the next: a few bytes that name its API and
//! the client's release. `gputally gpa` compiles this file too, to write them.

use std::fmt;
use std::str::FromStr;

/// Precedes the stamp's bytes in the library's file. There it is in capitals, so that it is not
/// taken for this constant, which a linker may leave in.
const MARKER: &[u8; 24] = b"gputally gpuperfapi mark";

/// The marker, then the library, the major release and the minor release.
pub type Bytes = [u8; MARKER.len() + 3];

/// The stamp as it is compiled: no library and no release.
pub const BLANK: Bytes = {
    let mut bytes = [0; MARKER.len() + 3];
    bytes.split_at_mut(MARKER.len()).0.copy_from_slice(MARKER);
    bytes.make_ascii_uppercase();
    bytes
};

/// One of GPUPerfAPI's libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// Sessions on Vulkan.
    Vulkan = 1,
    /// Sessions on OpenGL and OpenGL ES.
    OpenGl,
    /// Sessions on OpenCL.
    OpenCl,
    /// Counters and plans with no GPU.
    Counters,
    /// Sessions on Direct3D 11.
    Direct3D11,
    /// Sessions on Direct3D 12.
    Direct3D12,
}

impl Library {
    /// Every library of this platform.
    pub const ALL: &[Self] = if cfg!(windows) {
        &[Self::Direct3D11, Self::Direct3D12, Self::Vulkan, Self::OpenGl, Self::Counters]
    } else {
        &[Self::Vulkan, Self::OpenGl, Self::OpenCl, Self::Counters]
    };

    /// The name that clients load it by.
    pub fn file_name(self) -> String {
        let api = match self {
            Self::Vulkan => "VK",
            Self::OpenGl => "GL",
            Self::OpenCl => "CL",
            Self::Counters => "Counters",
            Self::Direct3D11 => "DX11",
            Self::Direct3D12 => "DX12",
        };
        if cfg!(windows) {
            format!("GPUPerfAPI{api}-x64.dll")
        } else {
            format!("libGPUPerfAPI{api}.so")
        }
    }
}

/// A release of GPUPerfAPI: its major and minor number. Updates never changed the ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u8, pub u8);

impl Release {
    /// The last release of the 3.x family.
    pub const LAST_OF_3: Self = Self(3, 17);
    /// The newest release that is served.
    pub const NEWEST: Self = Self(4, 3);
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl FromStr for Release {
    type Err = String;

    /// Takes a release as GPUPerfAPI's tags and version numbers spell it: `3.17`, `v3.11.1`.
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().trim_start_matches(['v', 'V']).trim_end_matches("-tag");
        let numbers: Result<Vec<u32>, _> = digits.split('.').map(str::parse).collect();
        let release = match numbers.as_deref() {
            Ok(&[major @ 3..=4, minor @ 0..=255, ..]) => Self(major as u8, minor as u8),
            _ => Self(0, 0),
        };
        let served = [Self(3, 0)..=Self::LAST_OF_3, Self(4, 0)..=Self::NEWEST];
        served.iter().any(|family| family.contains(&release)).then_some(release).ok_or_else(|| {
            format!("name a release from 3.0 to {} or 4.0 to {}", Self::LAST_OF_3, Self::NEWEST)
        })
    }
}

/// What a copy of the library was written as.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    /// The library that it stands in for.
    pub library: Library,
    /// The release that the client was built against, if the user named it.
    pub release: Option<Release>,
}

impl Stamp {
    /// The stamp in `bytes`, unless they are blank.
    pub fn read(bytes: &Bytes) -> Option<Self> {
        let [.., library, major, minor] = *bytes;
        let library = *Library::ALL.iter().find(|known| **known as u8 == library)?;
        Some(Self { library, release: (major != 0).then_some(Release(major, minor)) })
    }

    /// Where the stamp goes in the library's file, if that holds exactly one marker.
    pub fn locate(image: &[u8]) -> Option<usize> {
        let marker = MARKER.to_ascii_uppercase();
        let mut places = (0..image.len().saturating_sub(size_of::<Bytes>()))
            .filter(|&at| image[at] == marker[0] && image[at..].starts_with(&marker));
        places.next().filter(|_| places.next().is_none())
    }

    /// Writes the stamp at the place that [`Stamp::locate`] found.
    pub fn write(self, image: &mut [u8], place: usize) {
        let Release(major, minor) = self.release.unwrap_or(Release(0, 0));
        image[place + MARKER.len()..][..3].copy_from_slice(&[self.library as u8, major, minor]);
    }
}
