//! Short names for kernels. A C++ name is mostly namespaces, parameters and plumbing; what tells
//! one kernel from another is the function's own name and the functor in its template arguments.

mod distinct;
mod frameworks;
mod signature;

use std::borrow::Cow;

use gputally_profile::Row;

pub use self::distinct::{Identity, LiveNames, ShortNames, fitted_apart};
use self::signature::Signature;
use crate::text::{fit, printable, width};

/// No short name is wider.
const MAX_COLUMNS: usize = 120;
/// Template arguments up to this length are kept as they are.
const BRIEF_ARGUMENTS: usize = 32;

/// Kernels that do nothing but call their template argument.
const LAUNCHERS: [&str; 4] = ["Kernel", "Kernel2", "device_kernel", "kernel_wrapper"];

const NUMBER_TYPES: &str = "\
    BFloat16 Half __half __nv_bfloat16 bfloat16_t half_t complex double float int long short";

/// Words that libraries use in most kernels' template arguments.
const PLUMBING: &str = "\
    bool char const false signed true unsigned void anonymous auto lambda namespace operator \
    type unnamed Array array C Layout integral_constant pair tuple AUnaryFunctor BUnaryFunctor \
    BinaryFunctor LoadWithCast LoadWithoutCast OffsetCalculator OpaqueType ReduceOp Scalar \
    StoreWithCast StoreWithoutCast Tensor TensorIterator TensorIteratorBase TensorListMetadata \
    TensorListScalarListMetadata FusedOptimizerTensorListMetadata TrivialOffsetCalculator \
    func_wrapper_t gpu_kernel_impl gpu_kernel_impl_nocast __nv_dl_tag __nv_dl_wrapper_t \
    __nv_hdl_wrapper_t";

/// A row's short name, which other kernels may have too. To show one, use [`ShortNames`].
pub(crate) fn of(row: &Row) -> String {
    if row.symbol.is_some() { short(&row.name) } else { label(&row.name) }
}

fn label(name: &str) -> String {
    fit(&printable(name), MAX_COLUMNS).into()
}

/// A demangled name without what a reader can do without, and safe to print.
pub fn short(name: &str) -> String {
    if let Some((function, line)) = openmp_region(name) {
        let function = gputally_occupancy::demangle(function);
        let signature = Signature::parse(&function);
        return label(&format!(
            "omp {}:{line}",
            signature.as_ref().map_or(function.clone(), condense)
        ));
    }
    let short = Signature::parse(name).map(|signature| condense(&signature));
    fit(&printable(&without_boilerplate(short.as_deref().unwrap_or(name))), MAX_COLUMNS).into()
}

/// The function and the line in Clang's `__omp_offloading_DEVICE_FILE_FUNCTION_lLINE`.
fn openmp_region(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("__omp_offloading_")?.splitn(3, '_').nth(2)?.rsplit_once("_l")
}

/// A short name in at most this many columns. Template arguments that name no functor go first.
pub fn fitted(short: &str, columns: usize) -> Cow<'_, str> {
    let template = short.strip_suffix('>').and_then(|it| it.split_once('<'));
    let is_dull = |arguments| !signature::identifiers(arguments).any(is_telling);
    let function = template.filter(|&(_, it)| width(short) > columns && is_dull(it));
    fit(function.map_or(short, |(function, _)| function), columns)
}

/// cuBLAS and cuDNN spell a kernel's whole configuration out, with the same words in each.
fn without_boilerplate(name: &str) -> Cow<'_, str> {
    if let Some((_, rest)) = name.strip_prefix("nvjet_sm").and_then(|it| it.split_once('_')) {
        return format!("nvjet_{rest}").into();
    }
    if let Some(rest) = name.strip_prefix("cudnn_generated_fort_native_") {
        return format!("cudnn_{}", rest.split("_knob_").next().unwrap_or(rest)).into();
    }
    match name.split_once("_tilesize").filter(|(head, _)| head.contains("_xmma_")) {
        Some((head, rest)) => format!("{head}_{}", rest.split('_').next().unwrap_or(rest)).into(),
        None => name.into(),
    }
}

/// Such as `Advect`, or `main#2` for the second lambda in `main`.
fn own_name(signature: &Signature) -> String {
    match signature.lambdas[..] {
        [] => signature.function.into(),
        _ => format!("{}#{}", signature.function, signature.lambdas.join(".").replace('_', "")),
    }
}

fn condense(signature: &Signature) -> String {
    let function = signature.function;
    let Some(arguments) = signature.arguments.filter(|_| signature.lambdas.is_empty()) else {
        return own_name(signature);
    };
    if let Some(name) = frameworks::name(signature) {
        return name;
    }
    let telling = signature::identifiers(arguments).find(|word| is_telling(word));
    match telling {
        Some(body) if LAUNCHERS.contains(&function) => body.into(),
        // PyTorch's vectorized, unrolled and plain loops, all named after the loop and not the work.
        Some(functor) if function.contains("elementwise_kernel") => {
            format!("elementwise<{}>", stem(functor))
        }
        _ => match (signature::without_namespaces(arguments, BRIEF_ARGUMENTS), telling) {
            (Some(brief), _) => format!("{function}<{brief}>"),
            (None, Some(functor)) => format!("{}<{}>", stem(function), stem(functor)),
            (None, None) => {
                match signature::identifiers(arguments).find(|word| is_number_type(word)) {
                    Some(number_type) => format!("{function}<{number_type}, …>"),
                    None => function.into(),
                }
            }
        },
    }
}

fn is_telling(word: &str) -> bool {
    let lowercase = word.to_lowercase();
    let is_setting = lowercase.starts_with("enable_")
        || ["traits", "policy", "policy_hub"].iter().any(|suffix| lowercase.ends_with(suffix));
    word.len() > 1 && !is_setting && !is_number_type(word) && !is_among(PLUMBING, word)
}

fn is_number_type(word: &str) -> bool {
    let scalar = word.strip_suffix(['2', '4']).unwrap_or(word);
    is_among(NUMBER_TYPES, scalar) || word.starts_with("Float8_")
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// A name without the ending that says only that it is a kernel.
fn stem(name: &str) -> &str {
    let endings = ["CUDAKernelImpl", "_kernel_cuda", "_cuda_kernel", "_kernel_impl", "_kernel"];
    let stem = endings.iter().find_map(|ending| name.strip_suffix(ending));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(name)
}
