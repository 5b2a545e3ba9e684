#!/bin/sh
# Compiles rand, regex and md5 from Debian's sources, and makes a rustc that finds them.
echo "I: compiling the rand, regex and md5 crates"
out=/opt/mayfly/rust
mkdir "$out"

# crate NAME FEATURES DEPENDENCIES [FLAG...]
crate() {
    source=$(echo /usr/share/cargo/registry/"$1"-[0-9]*)
    name=$(echo "$1" | tr - _) features=$2 dependencies=$3
    shift 3
    for feature in $features; do
        set -- "$@" --cfg "feature=\"$feature\""
    done
    for dependency in $dependencies; do
        set -- "$@" --extern "$dependency=$out/lib$dependency.rlib"
    done
    edition=$(sed -n 's/^edition = "\(.*\)"/\1/p' "$source/Cargo.toml")
    rustc --crate-type=rlib --crate-name="$name" --edition="${edition:-2015}" --cap-lints=allow \
        -Copt-level=1 -Cembed-bitcode=no -Cmetadata=mayfly -L "$out" --out-dir="$out" "$@" "$source/src/lib.rs"
}

crate cfg-if '' ''
crate libc '' '' --cfg libc_priv_mod_use --cfg libc_union --cfg libc_const_size_of --cfg libc_align \
    --cfg libc_core_cvoid --cfg libc_packedN
crate getrandom std 'cfg_if libc'
crate ppv-lite86 'simd std' ''
crate rand_core 'alloc getrandom std' getrandom
crate rand_chacha std 'ppv_lite86 rand_core'
crate rand 'alloc getrandom libc rand_chacha small_rng std std_rng' 'libc rand_chacha rand_core'
unicode='unicode unicode-age unicode-bool unicode-case unicode-gencat unicode-perl unicode-script unicode-segment'
crate regex-syntax "$unicode" ''
crate regex "std perf-cache perf-dfa $unicode" regex_syntax
crate md5 std ''

# HumanEvalPack's tests were written for rand 0.4, whose gen_range takes two bounds. Some draw their
# inputs from thread_rng, so it has a fixed seed, or a verdict would change from run to run.
# It is the first seed for whose polynomials Rust/32's own solution converges.
rustc --crate-type=rlib --crate-name=rand04 --edition=2021 -L "$out" --extern rand="$out/librand.rlib" \
    --out-dir="$out" - <<'END'
use rand::distributions::{uniform::SampleUniform, Distribution, Standard};
use rand::{rngs::StdRng, RngCore, SeedableRng};
use std::cell::RefCell;

thread_local!(static STATE: RefCell<StdRng> = RefCell::new(StdRng::seed_from_u64(4)));
pub struct ThreadRng;

impl RngCore for ThreadRng {
    fn next_u32(&mut self) -> u32 { STATE.with_borrow_mut(|s| s.next_u32()) }
    fn next_u64(&mut self) -> u64 { STATE.with_borrow_mut(|s| s.next_u64()) }
    fn fill_bytes(&mut self, out: &mut [u8]) { STATE.with_borrow_mut(|s| s.fill_bytes(out)) }
    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), rand::Error> { Ok(self.fill_bytes(out)) }
}

pub fn thread_rng() -> ThreadRng { ThreadRng }
pub fn random<T>() -> T where Standard: Distribution<T> { ThreadRng.gen() }

pub trait Rng: RngCore + Sized {
    fn gen<T>(&mut self) -> T where Standard: Distribution<T> {
        rand::Rng::gen(self)
    }
    fn gen_range<T: SampleUniform + PartialOrd>(&mut self, low: T, high: T) -> T {
        rand::Rng::gen_range(self, low..high)
    }
    fn shuffle<T>(&mut self, items: &mut [T]) {
        rand::seq::SliceRandom::shuffle(items, self)
    }
}
impl<R: RngCore> Rng for R {}
END

cat >/usr/local/bin/rustc <<END
#!/bin/sh
exec /usr/bin/rustc -L dependency=$out --extern rand=$out/lib\${MAYFLY_RAND:-rand}.rlib \\
    --extern regex=$out/libregex.rlib --extern md5=$out/libmd5.rlib "\$@"
END
chmod 755 /usr/local/bin/rustc
