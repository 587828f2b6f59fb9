use std::collections::HashSet;

use gputally_report::names::{Identity, ShortNames, fitted, fitted_apart, short};
use gputally_report::text;
use proptest::prelude::*;

#[test]
fn a_plain_kernel_keeps_its_name_and_brief_template_arguments() {
    assert_eq!(short("blur(float*, int)"), "blur");
    assert_eq!(
        short("void ns::(anonymous namespace)::gemm<c10::Half, 128>(int)"),
        "gemm<Half, 128>"
    );
    assert_eq!(short("(anonymous namespace)::scan(int (*)(int))"), "scan");
    assert_eq!(short("nvjet_tst_128x256_64x4_2x1_v_bz_TNT"), "nvjet_tst_128x256_64x4_2x1_v_bz_TNT");
}

#[test]
fn a_library_kernel_is_named_after_its_functor() {
    let gelu = "void at::native::vectorized_elementwise_kernel<4, at::native::GeluCUDAKernelImpl(\
        at::TensorIteratorBase&, at::native::GeluType)::{lambda()#2}::operator()() const::\
        {lambda(c10::BFloat16)#1}, std::array<char*, 2ul> >(int, std::array<char*, 2ul>)";
    assert_eq!(short(gelu), "elementwise<Gelu>");
    let sum = "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, \
        at::native::func_wrapper_t<float, at::native::sum_functor<float, float, float>::operator()(\
        at::TensorIterator&)::{lambda(float, float)#1}>, unsigned int, float, 4> >(int)";
    assert_eq!(short(sum), "reduce<sum_functor>");
    let flash = "void flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64, 128, 128, 4, false, \
        cutlass::half_t>, false, true>(flash::Flash_fwd_params)";
    assert_eq!(short(flash), "flash_fwd_kernel<half_t, …>");
    let cutlass = "void cutlass::Kernel2<cutlass_80_simt_sgemm_128x64_8x5_nn_align1>(\
        cutlass_80_simt_sgemm_128x64_8x5_nn_align1::Params)";
    assert_eq!(short(cutlass), "cutlass_80_simt_sgemm_128x64_8x5_nn_align1");
}

#[test]
fn nvidias_libraries_lose_the_words_that_all_their_kernels_have() {
    assert_eq!(short("nvjet_sm90_tst_192x128_64x5_NNT"), "nvjet_tst_192x128_64x5_NNT");
    let attention = "cudnn_generated_fort_native_sdpa_sm90_flash_bprop_knob_26_64x64_kernel0_0";
    assert_eq!(short(attention), "cudnn_sdpa_sm90_flash_bprop");
    let gemm = "sm90_xmma_gemm_f16f16_tn_tilesize128x64x64_warpgroupsize1x1x1_execute_kernel__5x";
    assert_eq!(short(gemm), "sm90_xmma_gemm_f16f16_tn_128x64x64");
    let layout =
        "void cudnn::nchwToNhwcKernel<__half, __half, float, (cudnnKernelDataType_t)0>(int)";
    assert_eq!(short(layout), "nchwToNhwcKernel<__half, …>");
}

#[test]
fn a_frameworks_kernel_is_named_after_the_programs_functor_or_lambda() {
    let kokkos = |pattern: &str, functor: &str| {
        short(&format!(
            "void Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::{pattern}<{functor}, \
             Kokkos::RangePolicy<Kokkos::Cuda>, Kokkos::Cuda> >(int)"
        ))
    };
    assert_eq!(kokkos("ParallelFor", "app::Advect<double>"), "ParallelFor<Advect>");
    assert_eq!(kokkos("ParallelFor", "main::{lambda(int)#2}"), "ParallelFor<main#2>");
    let fill = "Kokkos::Impl::ViewFill<Kokkos::View<app::Cell*>, 1>";
    assert_eq!(kokkos("ParallelFor", fill), "ParallelFor<ViewFill>");
    let sum = "Kokkos::Impl::CombinedFunctorReducer<app::Grid::norm() const::{lambda(int, double&)#1}, void>";
    assert_eq!(kokkos("ParallelReduce", sum), "ParallelReduce<norm#1>");
    let raja = "void RAJA::policy::cuda::impl::forall_kernel<RAJA::cuda_exec<256ul>, \
        __nv_dl_wrapper_t<__nv_dl_tag<void (*)(int), &(daxpy(int)), 1u>, double*> >(long)";
    assert_eq!(short(raja), "forall_kernel<daxpy>");
}

#[test]
fn a_sycl_kernel_is_named_after_its_class_or_its_lambdas_place() {
    let group = "main::{lambda(sycl::_V1::handler&)#2}::operator()(sycl::_V1::handler&) const";
    assert_eq!(short(&format!("{group}::Reduce")), "Reduce");
    assert_eq!(short(&format!("{group}::{{lambda(sycl::_V1::id<1>)#1}}")), "main#2.1");
    assert_eq!(short("app::Stencil<float, 3>"), "Stencil<float, 3>");
    let rounded = format!("sycl::_V1::detail::__pf_kernel_wrapper<{group}::Reduce>");
    assert_eq!(short(&rounded), "__pf_kernel_wrapper<Reduce>");
}

#[test]
fn an_openmp_region_is_named_after_its_function_and_line() {
    assert_eq!(short("__omp_offloading_fe00_1a25e7_main_l2"), "omp main:2");
    assert_eq!(short("__omp_offloading_802_b3d__ZN3app9step_lastEi_l41"), "omp step_last:41");
}

fn among<S: AsRef<str>>(names: &[S]) -> Vec<String> {
    let kernels = || names.iter().map(|name| Identity::of_kernel(name.as_ref()));
    let short_names = ShortNames::new(kernels());
    kernels().map(|kernel| short_names.of(kernel)).collect()
}

#[test]
fn kernels_of_one_short_name_are_followed_by_what_sets_them_apart() {
    let gelu = |width, number| {
        format!(
            "void at::vectorized_elementwise_kernel<{width}, at::Gelu(at::Tensor&)::{{lambda({number})#1}}>(int)"
        )
    };
    assert_eq!(
        among(&[gelu(4, "float"), gelu(4, "c10::Half"), gelu(8, "c10::Half"), "blur(int)".into()]),
        [
            "elementwise<Gelu> [float]",
            "elementwise<Gelu> [Half, 4]",
            "elementwise<Gelu> [Half, 8]",
            "blur"
        ]
    );
    assert_eq!(among(&["fluid::step(int)", "solid::step(int)"]), ["step [fluid]", "step [solid]"]);
    assert_eq!(among(&["f(int)", "f(int)"]), ["f", "f"]);
}

#[test]
fn a_narrow_column_keeps_the_part_in_which_names_differ() {
    let names =
        ["relu", "tanh"].map(|it| format!("triton_poi_fused_add_mul_{it}_native_layer_norm_0"));
    let cut = fitted_apart(&names, 30);
    assert!(cut[0].contains("relu") && cut[1].contains("tanh"), "{cut:?}");
}

#[test]
fn a_narrow_column_drops_number_types_but_keeps_a_functor() {
    assert_eq!(fitted("layer_norm_kernel<float, false>", 21), "layer_norm_kernel");
    assert_eq!(fitted("multi_tensor_apply<Adam>", 21), "multi_tensor_…y<Adam>");
}

#[test]
fn a_megabyte_of_nested_template_arguments_is_cut() {
    let name = format!("void f<{}{}>(int)", "Wrap<".repeat(200_000), ">".repeat(200_000));
    assert_eq!(short(&name), "f<Wrap>");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn different_kernels_never_share_a_name_however_narrow_the_column(
        names in prop::collection::hash_set(r"(a::)?k{1,40}(<(int|Half|[12*, ]){1,30}>)?\((int|\*){0,3}\)", 2..30),
    ) {
        let short = among(&Vec::from_iter(names));
        let cut = fitted_apart(&short, 30);
        prop_assert_eq!(cut.iter().collect::<HashSet<_>>().len(), short.len(), "{:?}", cut);
        prop_assert!(cut.iter().all(|name| text::width(name) <= 30));
    }

    #[test]
    fn any_name_becomes_short_and_printable(name in "(f|é漢|1|::|Kokkos::|[<>(){}#$&, \x1b\n]){0,200}") {
        let short = short(&name);
        prop_assert!(text::width(&short) <= 120);
        prop_assert!(!short.contains(char::is_control));
    }
}

#[test]
fn a_live_name_stays_and_a_later_namesake_gets_another() {
    let mut names = gputally_report::names::LiveNames::default();
    let mut of = |name: &str, build| names.of(name, Some(name), build);
    let given = [
        of("void fill(float*)", None),
        of("void fill(double*)", None),
        of("void fill(float*)", None),
        of("void fill(float*)", Some(7)),
    ];
    assert_eq!(given[..3], ["fill", "fill [double]", "fill"]);
    assert!(given[3].starts_with("fill [") && given[3] != given[1], "{given:?}");
}
