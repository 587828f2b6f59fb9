use gputally_report::names::{fitted, short};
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
    fn any_name_becomes_short_and_printable(name in "(f|é漢|1|::|[<>(), \x1b\n]){0,200}") {
        let short = short(&name);
        prop_assert!(text::width(&short) <= 120);
        prop_assert!(!short.contains(char::is_control));
    }
}
