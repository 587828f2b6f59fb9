//! Short names for kernels. A C++ name is mostly namespaces, parameters and plumbing; what tells
//! one kernel from another is the function's own name and the functor in its template arguments.

mod signature;

use gputally_profile::Row;

use self::signature::Signature;
use crate::text::{fit, printable};

/// No short name is wider.
const MAX_COLUMNS: usize = 120;
/// Template arguments up to this length are kept as they are.
const BRIEF_ARGUMENTS: usize = 32;

/// Kernels that do nothing but call their template argument.
const LAUNCHERS: [&str; 4] = ["Kernel", "Kernel2", "device_kernel", "kernel_wrapper"];

/// Words that libraries use in most kernels' template arguments.
const PLUMBING: &str = "\
    BFloat16 Half __half __half2 __nv_bfloat16 bfloat16_t half_t bool char complex const double \
    false float int long short signed true unsigned void anonymous auto lambda namespace operator \
    type unnamed Array array C Layout integral_constant pair tuple AUnaryFunctor BUnaryFunctor \
    BinaryFunctor LoadWithCast LoadWithoutCast OffsetCalculator OpaqueType ReduceOp Scalar \
    StoreWithCast StoreWithoutCast Tensor TensorIterator TensorIteratorBase TensorListMetadata \
    TensorListScalarListMetadata FusedOptimizerTensorListMetadata TrivialOffsetCalculator \
    func_wrapper_t gpu_kernel_impl gpu_kernel_impl_nocast __nv_dl_tag __nv_dl_wrapper_t \
    __nv_hdl_wrapper_t";

/// A row's name as a table shows it: short, and safe to print.
pub fn of(row: &Row) -> String {
    match row.symbol {
        Some(_) => short(&row.name),
        None => fit(&printable(&row.name), MAX_COLUMNS).into(),
    }
}

/// A demangled name without what a reader can do without, and safe to print.
pub fn short(name: &str) -> String {
    let short = Signature::parse(name).map(|signature| condense(&signature));
    fit(&printable(short.as_deref().unwrap_or(name)), MAX_COLUMNS).into()
}

fn condense(signature: &Signature) -> String {
    let Signature { function, arguments } = *signature;
    let Some(arguments) = arguments else { return function.into() };
    let telling = signature::identifiers(arguments).find(|word| is_telling(word));
    match telling {
        Some(body) if LAUNCHERS.contains(&function) => body.into(),
        // PyTorch's vectorized, unrolled and plain loops, all named after the loop and not the work.
        Some(functor) if function.contains("elementwise_kernel") => {
            format!("elementwise<{functor}>")
        }
        _ => match (signature::without_namespaces(arguments, BRIEF_ARGUMENTS), telling) {
            (Some(brief), _) => format!("{function}<{brief}>"),
            (None, Some(functor)) => format!("{}<{functor}>", function.trim_end_matches("_kernel")),
            (None, None) => format!("{function}<…>"),
        },
    }
}

fn is_telling(word: &str) -> bool {
    word.len() > 1 && !PLUMBING.split(' ').any(|plumbing| plumbing == word)
}
