//! Names return addresses, from a binary's symbols and its debug information.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use addr2line::Loader;
use gputally_profile::{Frame, NoLine, Origin};
use gputally_spool::Module;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache, SymbolKind};

use super::{names, origin};

/// It reads only the parts that are asked for, which matters in a library of a gigabyte.
type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

/// For each of the addresses, which are in order: its frames, outermost first, and at least one.
pub fn frames_at(module: &Module, addresses: &[u64]) -> Vec<Vec<Frame>> {
    // A return address is just after its call, and may be of the next line or function.
    let calls: Vec<_> = addresses.iter().map(|address| address.saturating_sub(1)).collect();
    let (origin, path) = (origin::of_module(&module.path), Arc::from(module.path.as_str()));
    let of_module = Frame { origin, module: Some(path), ..Frame::default() };
    let (symbols, debug) = match read(module, origin, &calls) {
        Ok((symbols, debug)) => (symbols, debug.ok_or(NoLine::NoDebugInformation)),
        Err(why) => (vec![None; calls.len()], Err(why)),
    };
    let why = debug.as_ref().err().copied().unwrap_or(NoLine::NoDebugInformation);
    let frames = |((&address, call), symbol): ((&u64, u64), Option<Arc<str>>)| {
        let inlined = debug.as_ref().ok().and_then(|debug| inlined_at(debug, call, &of_module));
        let mut frames = inlined.unwrap_or_else(|| vec![of_module.clone()]);
        frames[0].function = frames[0].function.take().or(symbol);
        for frame in &mut frames {
            frame.origin = origin::of_native(frame);
            frame.no_line = frame.line.is_none().then_some(why);
            frame.address =
                (frame.line.is_none() && frame.origin == Origin::User).then_some(address);
        }
        frames
    };
    addresses.iter().zip(calls).zip(symbols).map(frames).collect()
}

/// The function of each call, and the debug information.
type Found = (Vec<Option<Arc<str>>>, Option<Loader>);

fn read(module: &Module, origin: Origin, calls: &[u64]) -> Result<Found, NoLine> {
    let path = Path::new(&module.path);
    let file = open(path).ok_or(NoLine::FileUnreadable)?;
    let elf = Elf::parse(&file).map_err(|_| NoLine::FileUnreadable)?;
    let is_same = match module.build_id.as_slice() {
        [] => module.modified_ns.is_some() && modified_ns(path) == module.modified_ns,
        id => elf.build_id() == Ok(Some(id)),
    };
    if !is_same {
        return Err(NoLine::FileChanged);
    }
    // Unpacking the system's own debug files would take long, and give no line of the user's.
    let apart = || (origin == Origin::User).then(|| debug_file(path, &elf, &module.build_id))?;
    let debug = has_debug_information(&elf).then(|| path.to_owned()).or_else(apart);
    Ok((symbols_at(&elf, calls), debug.and_then(|path| Loader::new(path).ok())))
}

/// Opening a pipe would block.
fn open(path: &Path) -> Option<ReadCache<File>> {
    path.is_file().then(|| File::open(path).ok())?.map(ReadCache::new)
}

fn modified_ns(path: &Path) -> Option<u64> {
    let modified = fs::metadata(path).ok()?.modified().ok()?;
    Some(modified.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64)
}

fn has_debug_information(elf: &Elf) -> bool {
    [".debug_info", ".zdebug_info"].iter().any(|name| elf.section_by_name(name).is_some())
}

/// The file that its debug information was moved to, in the places where GDB looks.
fn debug_file(path: &Path, elf: &Elf, build_id: &[u8]) -> Option<PathBuf> {
    let hex: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (first, rest) = hex.split_at_checked(2)?;
    let mut places = vec![PathBuf::from(format!("/usr/lib/debug/.build-id/{first}/{rest}.debug"))];
    if let Ok(Some((name, _))) = elf.gnu_debuglink() {
        let (folder, name) = (path.parent()?, str::from_utf8(name).ok()?);
        places.extend([folder.join(name), folder.join(".debug").join(name)]);
    }
    places.into_iter().find(|place| {
        let Some(file) = open(place) else { return false };
        Elf::parse(&file).is_ok_and(|it| it.build_id() == Ok(Some(build_id)))
    })
}

/// Only a symbol that spans an address names it: in a stripped file the nearest one is another's.
fn symbols_at(elf: &Elf, calls: &[u64]) -> Vec<Option<Arc<str>>> {
    let mut functions = vec![None; calls.len()];
    let symbols =
        if elf.symbols().next().is_some() { elf.symbols() } else { elf.dynamic_symbols() };
    for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let (start, end) = (symbol.address(), symbol.address().saturating_add(symbol.size()));
        let first = calls.partition_point(|&call| call < start);
        let within = calls[first..].iter().take_while(|&&call| call < end).count();
        if within > 0 && functions[first].is_none() && symbol.is_definition() {
            functions[first..first + within].fill(symbol.name().ok().map(names::function));
        }
    }
    functions
}

fn inlined_at(debug: &Loader, call: u64, of_module: &Frame) -> Option<Vec<Frame>> {
    let (mut found, mut frames) = (debug.find_frames(call).ok()?, Vec::new());
    while let Some(frame) = found.next().ok()? {
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        let place = frame.location.and_then(|it| it.file.zip(it.line)).filter(|it| it.1 > 0);
        frames.push(Frame {
            function: name.as_deref().map(names::function),
            file: place.map(|(file, _)| names::path(file)),
            line: place.map(|(_, line)| line),
            ..of_module.clone()
        });
    }
    frames.reverse();
    (!frames.is_empty()).then_some(frames)
}
