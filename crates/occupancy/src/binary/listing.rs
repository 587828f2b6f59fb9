//! From the images in a file to rows: names, an assumed launch, and the calculator's answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::image::{Found, Image};
use super::{Error, Listing, Options, parallel};
use crate::{Kernel, Row, Target, Vendor, WorkgroupSource, demangle};

const DEFAULT_WORKGROUP: u32 = 256;

/// Targets in the order of their generations, which is not that of their names.
type ByTarget = BTreeMap<(usize, String), (Vendor, Vec<Found>)>;

pub fn build(images: Vec<Image>, options: &Options) -> Result<Listing, Error> {
    let (mut machine, mut portable, mut notes) =
        (ByTarget::new(), BTreeSet::new(), BTreeSet::new());
    for image in images {
        match image {
            Image::Machine { arch, vendor, kernels } => {
                let entry = machine.entry((generation(&arch), arch));
                entry.or_insert((vendor, Vec::new())).1.extend(kernels);
            }
            Image::Portable { language, arch } => _ = portable.insert((language, arch)),
            Image::Unreadable(reason) => _ = notes.insert(reason),
        }
    }
    let targets: Vec<String> = machine.keys().map(|(_, arch)| arch.clone()).collect();
    portable.retain(|(_, arch)| arch.as_ref().is_none_or(|arch| !targets.contains(arch)));
    let mut notes: Vec<String> = portable.iter().map(portable_note).chain(notes).collect();
    if targets.is_empty() {
        notes.extend(notes.is_empty().then(|| "it holds no code for AMD or NVIDIA GPUs".into()));
        return Err(Error::NoKernels(notes.join("; ")));
    }

    machine.retain(|(_, arch), _| options.keeps_target(arch));
    let names = names(&machine, options)?;
    let mut rows = Vec::new();
    for ((_, arch), (vendor, kernels)) in &machine {
        let (target, arch) = (Target::find(arch).map_err(Arc::new), Arc::<str>::from(&**arch));
        if let Err(error) = &target {
            notes.push(format!("no occupancy for {arch}: {error}"));
        }
        for found in kernels {
            let Some((symbol, name)) = names.get(&*found.symbol).cloned() else { continue };
            let (kernel, workgroup_source) = assume_launch(found, *vendor, options);
            rows.push(Row {
                name,
                symbol,
                workgroup_source,
                scratch_bytes: found.scratch_bytes,
                vgpr_spills: found.vgpr_spills,
                sgpr_spills: found.sgpr_spills,
                ..Row::new(arch.clone(), *vendor, &target, kernel)
            });
        }
    }
    Row::sort_worst_first(&mut rows);
    Ok(Listing { rows, targets, notes })
}

fn generation(arch: &str) -> usize {
    let bare = arch.split(':').next().unwrap_or_default();
    let is_same = |name| bare == name || bare.strip_suffix(['a', 'f']) == Some(name);
    Target::all().position(|target| is_same(target.name())).unwrap_or(usize::MAX)
}

fn portable_note((language, arch): &(&str, Option<String>)) -> String {
    let fix = match (*language, arch) {
        ("PTX", Some(arch)) => format!("build with -arch={arch} to get a cubin"),
        ("PTX", None) => "compile it first, as with `ptxas -arch=sm_90`".into(),
        _ => "list the program that it is compiled or linked into".into(),
    };
    let subject = arch.as_ref().map_or("it".into(), |arch| format!("for {arch} it"));
    format!(
        "{subject} holds only {language}, which has no register counts until it is compiled for a \
         GPU; {fix}"
    )
}

type Names<'a> = FxHashMap<&'a str, (Arc<str>, Arc<str>)>;

/// The symbol and name of each kernel that is kept, made once for all targets.
fn names<'a>(machine: &'a ByTarget, options: &Options) -> Result<Names<'a>, Error> {
    let found = machine.values().flat_map(|(_, kernels)| kernels);
    let symbols: FxHashSet<&str> = found.map(|found| found.symbol.as_str()).collect();
    let named = parallel::try_map(&Vec::from_iter(symbols), |&symbol| {
        let name = demangle(symbol);
        let is_kept = options.keeps_kernel(&name) || options.keeps_kernel(symbol);
        Ok(is_kept.then(|| (symbol, (symbol.into(), name.into()))))
    })?;
    Ok(named.into_iter().flatten().collect())
}

fn assume_launch(found: &Found, vendor: Vendor, options: &Options) -> (Kernel, WorkgroupSource) {
    let bound = found.kernel.launch_bound;
    let (workgroup, source) = match (found.required_workgroup, options.workgroup, bound) {
        (Some(required), ..) => (required, WorkgroupSource::Required),
        (_, Some(given), _) if bound.is_none_or(|bound| given <= bound) => {
            (given, WorkgroupSource::Given)
        }
        (.., Some(bound)) => (bound, WorkgroupSource::LaunchBound),
        _ => (DEFAULT_WORKGROUP, WorkgroupSource::Default),
    };
    let kernel = Kernel {
        workgroup,
        launch_bound: found.required_workgroup.or(bound),
        dynamic_shared_bytes: options.dynamic_shared_bytes,
        carveout: options.carveout.filter(|_| vendor == Vendor::Nvidia),
        ..found.kernel
    };
    (kernel, source)
}
