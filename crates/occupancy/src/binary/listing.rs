//! From the images in a file to rows: names, an assumed launch, and the calculator's answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::image::{Found, Image};
use super::selection::{Wanted, processor};
use super::{Error, Listing, Options, parallel};
use crate::{Kernel, Row, Target, Vendor, WorkgroupSource, demangle};

const DEFAULT_WORKGROUP: u32 = 256;

/// Code for one target on one GPU. These sort by generation, which is not the order of names.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Placement<'a> {
    generation: usize,
    gpu: &'a str,
    built_for: &'a str,
}

type Placed<'a> = BTreeMap<Placement<'a>, (Vendor, Vec<&'a Found>)>;

pub fn build(compilations: &[Vec<Image>], options: &Options) -> Result<Listing, Error> {
    let targets: BTreeSet<&str> = compilations.iter().flat_map(|it| machine_targets(it)).collect();
    let mut targets: Vec<String> = targets.into_iter().map(String::from).collect();
    targets.sort_by_cached_key(|arch| generation(arch));
    let mut notes = unread(compilations, &targets, options);
    if targets.is_empty() {
        notes.extend(notes.is_empty().then(|| "it holds no code for AMD or NVIDIA GPUs".into()));
        return Err(Error::NoKernels(notes.join("; ")));
    }

    let wanted: Vec<Wanted> = options.wanted().collect();
    let placed = place(compilations, &targets, &wanted);
    let rows = rows(&placed, options, &mut notes)?;
    let is_served = |it: &&Wanted| targets.iter().any(|arch| it.suitability(arch).is_some());
    let served = wanted.iter().filter(is_served).map(|it| it.name.to_owned()).collect();
    Ok(Listing { rows, targets, served, notes })
}

fn machine_targets(images: &[Image]) -> impl Iterator<Item = &str> {
    images.iter().filter_map(|image| match image {
        Image::Machine { arch, .. } => Some(arch.as_str()),
        _ => None,
    })
}

/// The images that each wanted GPU would load; or every image, on its own target.
fn place<'a>(compilations: &'a [Vec<Image>], targets: &[String], wanted: &[Wanted]) -> Placed<'a> {
    let generations: FxHashMap<&str, usize> = (targets.iter().map(String::as_str))
        .chain(wanted.iter().filter_map(|it| Some(it.target?.name())))
        .map(|arch| (arch, generation(arch)))
        .collect();
    let mut placed = Placed::new();
    for images in compilations {
        let best =
            |it: &Wanted| machine_targets(images).filter_map(|arch| it.suitability(arch)).max();
        let best: Vec<Option<u32>> = wanted.iter().map(best).collect();
        for image in images {
            let Image::Machine { arch, vendor, kernels } = image else { continue };
            let loaders = wanted.iter().zip(&best).filter_map(|(it, best)| {
                let name =
                    it.target.filter(|_| !it.names(arch)).map_or(arch.as_str(), |it| it.name());
                (best.is_some() && it.suitability(arch) == *best).then_some(name)
            });
            let own = wanted.is_empty().then_some(arch.as_str());
            for gpu in loaders.chain(own).collect::<BTreeSet<_>>() {
                let placement = Placement { generation: generations[gpu], gpu, built_for: arch };
                placed.entry(placement).or_insert((*vendor, Vec::new())).1.extend(kernels);
            }
        }
    }
    placed
}

fn rows(placed: &Placed, options: &Options, notes: &mut Vec<String>) -> Result<Vec<Row>, Error> {
    let names = names(placed, options)?;
    let (mut rows, mut unlinked) = (Vec::new(), FxHashSet::default());
    for (&Placement { gpu, built_for, .. }, (vendor, kernels)) in placed {
        let (target, arch) = (Target::find(gpu).map_err(Arc::new), Arc::<str>::from(gpu));
        let built_for = (built_for != gpu).then(|| Arc::<str>::from(built_for));
        if let Err(error) = &target {
            notes.push(format!("no occupancy for {arch}: {error}"));
        }
        for found in kernels {
            let Some((symbol, name)) = names.get(&*found.symbol).cloned() else { continue };
            let (kernel, workgroup_source) = assume_launch(found, *vendor, options);
            let mut row = Row {
                name,
                symbol,
                built_for: built_for.clone(),
                workgroup_source,
                scratch_bytes: found.scratch_bytes,
                vgpr_spills: found.vgpr_spills,
                sgpr_spills: found.sgpr_spills,
                ..Row::new(arch.clone(), *vendor, &target, kernel)
            };
            if let Some(need) = &found.unlinked {
                row.occupancy = Err(Arc::new(crate::Error::Unlinked(need.clone())));
                unlinked.insert(&found.symbol);
            }
            rows.push(row);
        }
    }
    if !unlinked.is_empty() {
        notes.push(format!(
            "it is relocatable, and linking may give {} of its kernels more registers or shared \
             memory; list the linked program for their occupancy",
            unlinked.len()
        ));
    }
    Row::sort_worst_first(&mut rows);
    Ok(rows)
}

fn generation(arch: &str) -> usize {
    let bare = processor(arch);
    let is_same = |name| bare == name || bare.strip_suffix(['a', 'f']) == Some(name);
    Target::all().position(|target| is_same(target.name())).unwrap_or(usize::MAX)
}

/// Notes on what is not machine code, or is not read.
fn unread(compilations: &[Vec<Image>], targets: &[String], options: &Options) -> Vec<String> {
    let (mut portable, mut others) = (BTreeSet::new(), BTreeSet::new());
    for image in compilations.iter().flatten() {
        match image {
            Image::Portable { arch: Some(arch), .. }
                if targets.contains(arch) || !targets.is_empty() && !options.targets.is_empty() => {
            }
            Image::Portable { language, arch } => _ = portable.insert((*language, arch.clone())),
            Image::Unreadable(reason) => _ = others.insert(reason.clone()),
            Image::Machine { .. } => {}
        }
    }
    let compiled = options.wanted().filter_map(|wanted| compiled_at_load(compilations, &wanted));
    compiled.chain(portable.iter().map(portable_note)).chain(others).collect()
}

/// A note on the compilations that have PTX for this GPU, and no machine code.
fn compiled_at_load(compilations: &[Vec<Image>], wanted: &Wanted) -> Option<String> {
    let lacks_code = |images: &&Vec<Image>| {
        !machine_targets(images).any(|arch| wanted.suitability(arch).is_some())
    };
    let newest_ptx = compilations.iter().filter(lacks_code).filter_map(|images| {
        let ptx = images.iter().filter_map(|image| match image {
            Image::Portable { language: "PTX", arch: Some(arch) } => Some(arch.as_str()),
            _ => None,
        });
        ptx.filter(|arch| wanted.compiles_ptx(arch)).max_by_key(|arch| generation(arch))
    });
    let sources = Vec::from_iter(newest_ptx.collect::<BTreeSet<_>>()).join(" and ");
    let gpu = wanted.target.filter(|_| !sources.is_empty())?;
    Some(format!(
        "on {gpu} the driver would compile its PTX for {sources}, which has no register counts \
         until then; build with -arch={gpu} to list those kernels"
    ))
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
fn names<'a>(placed: &Placed<'a>, options: &Options) -> Result<Names<'a>, Error> {
    let found = placed.values().flat_map(|(_, kernels)| kernels);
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
        dynamic_shared_bytes: match options.dynamic_shared_bytes {
            0 => found.kernel.dynamic_shared_bytes,
            given => given,
        },
        carveout: options.carveout.filter(|_| vendor == Vendor::Nvidia),
        ..found.kernel
    };
    (kernel, source)
}
