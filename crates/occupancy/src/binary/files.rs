//! What holds whole files: a folder, a thin archive, or a zip file such as a Python wheel.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use object::archive::THIN_MAGIC;
use object::read::archive::ArchiveFile;

use super::{Error, Listing, Options, host, triton};
use crate::Row;

pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// A member of a zip file is held in memory.
const LARGEST_MEMBER: u64 = 4 << 30;
/// GPU code shrinks by far less, even with its padding.
const MOST_GROWTH: u64 = 200;
const SMALL_MEMBER: u64 = 1 << 20;
const HEAD: u64 = 64;

pub fn read(path: &Path, options: &Options) -> Result<Listing, Error> {
    if path.is_dir() {
        let mut paths = Vec::new();
        add_files_under(path, &mut paths)?;
        return read_each(&paths, options);
    }
    let bytes = map(path)?;
    if !bytes.starts_with(&THIN_MAGIC) {
        return super::list(&bytes, triton::TritonLaunch::beside(path)?.as_ref(), options);
    }
    let members = ArchiveFile::parse(&*bytes).map_err(Error::corrupt)?.members();
    let paths = members.map(|member| {
        let name = String::from_utf8_lossy(member.map_err(Error::corrupt)?.name());
        Ok(path.with_file_name("").join(&*name))
    });
    read_each(&paths.collect::<Result<Vec<_>, Error>>()?, options)
}

fn map(path: &Path) -> Result<memmap2::Mmap, Error> {
    // Opening a pipe would wait for its writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file; name the binary itself").into());
    }
    // SAFETY: the mapping is read-only and ends with the listing. As with any mapped input, another
    // process must not rewrite the file meanwhile.
    Ok(unsafe { memmap2::Mmap::map(&File::open(path)?)? })
}

/// A link to a folder is not followed, and a file with several names is taken once.
fn add_files_under(folder: &Path, paths: &mut Vec<PathBuf>) -> Result<(), Error> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|cause| Error::from(cause).within(folder.display()))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let real_folder = folder.canonicalize()?;
    for entry in entries {
        let (path, kind) = (entry.path(), entry.file_type()?);
        let is_alias = || path.canonicalize().is_ok_and(|real| real.starts_with(&real_folder));
        if kind.is_dir() {
            add_files_under(&path, paths)?;
        } else if path.is_file() && !(kind.is_symlink() && is_alias()) {
            paths.push(path);
        }
    }
    Ok(())
}

fn read_each(paths: &[PathBuf], options: &Options) -> Result<Listing, Error> {
    let read = |path: &Path| match map(path)? {
        bytes if host::may_hold_code(&bytes) => {
            super::list(&bytes, triton::TritonLaunch::beside(path)?.as_ref(), options)
        }
        _ => Err(Error::UnknownFormat),
    };
    join(paths.iter().map(|path| (path.display().to_string(), read(path))))
}

pub fn parse_zip(bytes: &[u8], options: &Options) -> Result<Listing, Error> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(Error::corrupt)?;
    let mut allowed = (bytes.len() as u64).saturating_mul(MOST_GROWTH) + SMALL_MEMBER;
    join((0..archive.len()).map(|index| {
        let name = archive.name_for_index(index).unwrap_or_default().to_owned();
        let listing = archive.by_index(index).map_err(Error::corrupt).and_then(|mut member| {
            let (size, mut bytes) = (member.size(), Vec::new());
            (&mut member).take(HEAD).read_to_end(&mut bytes).map_err(Error::corrupt)?;
            if !host::may_hold_code(&bytes) {
                return Err(Error::UnknownFormat);
            } else if size > allowed.min(LARGEST_MEMBER) {
                let cause = format!("it expands to {size} bytes; unpack it, and name the folder");
                return Err(io::Error::other(cause).into());
            }
            allowed -= size;
            member.take(size).read_to_end(&mut bytes).map_err(Error::corrupt)?;
            super::list(&bytes, None, options)
        });
        (name, listing)
    }))
}

/// One listing of several files, which passes over those without machine code for a GPU.
fn join(files: impl Iterator<Item = (String, Result<Listing, Error>)>) -> Result<Listing, Error> {
    let mut all = Listing::default();
    for (name, listing) in files {
        match listing {
            Ok(listing) => all.add(&name, listing),
            Err(Error::UnknownFormat | Error::NoKernels(_)) => {}
            Err(error) => return Err(error.within(name)),
        }
    }
    if all.targets.is_empty() {
        return Err(Error::NoKernels(
            "no file in it has machine code for AMD or NVIDIA GPUs".into(),
        ));
    }
    Row::sort_worst_first(&mut all.rows);
    Ok(all)
}
