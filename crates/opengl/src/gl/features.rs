//! What a context's version and extensions promise.

use rustc_hash::FxHashSet;

/// A context's API, version and extensions.
#[derive(Default)]
pub struct Features {
    embedded: bool,
    version: (u32, u32),
    extensions: FxHashSet<String>,
}

impl Features {
    /// Reads `4.6.0 NVIDIA 580.1` or `OpenGL ES 3.2 Mesa 25.0`.
    pub fn of_version(text: &str) -> Self {
        let mut numbers =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
        let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        Self { embedded: text.starts_with("OpenGL ES"), version, ..Self::default() }
    }

    /// Adds extensions, by their full names.
    pub fn with(mut self, extensions: impl Iterator<Item = String>) -> Self {
        self.extensions.extend(extensions.filter_map(|it| Some(it.strip_prefix("GL_")?.into())));
        self
    }

    /// Whether this is OpenGL ES.
    pub fn is_embedded(&self) -> bool {
        self.embedded
    }

    /// Whether this is OpenGL of at least this version.
    pub fn desktop(&self, major: u32, minor: u32) -> bool {
        !self.embedded && self.version >= (major, minor)
    }

    /// Whether this is OpenGL ES of at least this version.
    pub fn embedded(&self, major: u32, minor: u32) -> bool {
        self.embedded && self.version >= (major, minor)
    }

    /// Whether the extension is there. Its name is given without `GL_`.
    pub fn has(&self, extension: &str) -> bool {
        self.extensions.contains(extension)
    }

    /// Whether the feature is there, by the version of OpenGL that took it in or as an extension.
    pub fn since(&self, major: u32, minor: u32, extension: &str) -> bool {
        self.desktop(major, minor) || self.has(extension)
    }

    /// Like [`Self::since`], with what is lacking as the error.
    pub fn require(&self, major: u32, minor: u32, extension: &str) -> Result<(), String> {
        match self.since(major, minor, extension) {
            true => Ok(()),
            false if self.embedded => {
                Err("OpenGL ES has no such query: use OpenGL or Vulkan".into())
            }
            false => Err(format!("it needs OpenGL {major}.{minor} or GL_{extension}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_drivers_word_them() {
        for (text, embedded, version) in [
            ("4.6.0 NVIDIA 580.65.06", false, (4, 6)),
            ("4.5 (Core Profile) Mesa 22.3.6", false, (4, 5)),
            ("OpenGL ES 3.2 Mesa 22.3.6", true, (3, 2)),
            ("OpenGL ES-CM 1.1", true, (1, 1)),
            ("", false, (0, 0)),
        ] {
            let features = Features::of_version(text);
            assert_eq!((features.embedded, features.version), (embedded, version), "{text}");
        }
    }
}
