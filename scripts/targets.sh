# Sets Cargo up for the targets that are released. Sourced after prerequisites.sh.
# All is set in variables, which also reach the Cargo that the command's build script runs.

# RHEL 8's.
glibc=2.28

# set_for TARGET NAME VALUE: sets one of Cargo's settings for a target.
set_for() {
    local target=${1//-/_}
    export "CARGO_TARGET_${target^^}_$2=$3"
}

# use_std TARGET: Rust's standard library from rustup. Where that cannot fetch it, it is built from
# conda-forge's copy of its source.
use_std() {
    local version
    [ ! -d "$(rustc --print target-libdir --target "$1")" ] || return 0
    version=$(rustc --version | cut -d' ' -f2)
    [ ! -d "$tools/rust-src-$version" ] && timeout 60 rustup target add "$1" && return
    conda_needs "rust-src-$version" "rust-src=$version"
    export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind
    export __CARGO_TESTS_ONLY_SRC_ROOT=$tools/rust-src-$version/lib/rustlib/src/rust/library
}

# gcc_for ARCH: the C compiler that use_old_glibc installs. Its sysroot has that glibc.
gcc_for() { echo "$tools/gcc-$1/bin/$1-conda-linux-gnu-gcc"; }

# use_old_glibc ARCH: for x86_64 or aarch64. GCC, unlike Zig, leaves unwinding to the system's libgcc_s.
# The probe must share that with the program, whose exceptions pass through its hooks.
use_old_glibc() {
    local arch=$1 target=$1-unknown-linux-gnu platform=linux-${1/x86_64/64} gcc
    gcc=$(gcc_for "$arch")
    conda_needs "gcc-$arch" "gcc_impl_$platform=14.3" "sysroot_$platform=$glibc"
    # It would put the compiler's own folder in the RPATH of all that is linked.
    rm -f "$tools/gcc-$arch"/lib/gcc/*/*/specs
    use_std "$target"
    set_for "$target" LINKER "$gcc"
    export "CC_${target//-/_}=$gcc" "AR_${target//-/_}=${gcc%gcc}ar"
}

# choose_from "WORD..." ARGUMENT...: sets `chosen` to the arguments, or with none to all the words.
choose_from() {
    local words=$1 word
    shift
    read -ra chosen <<<"${*:-$words}"
    for word in "${chosen[@]}"; do
        [[ " $words " == *" $word "* ]] || die "\"$word\" is not one of: $words"
    done
}
