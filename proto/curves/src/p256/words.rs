//! 256-bit integers in four words, least significant first. Everything takes constant time.

use core::array::from_fn;

pub type Words = [u64; 4];

pub fn from_be_bytes(bytes: &[u8; 32]) -> Words {
    let (words, _) = bytes.as_chunks();
    from_fn(|i| u64::from_be_bytes(words[3 - i]))
}

pub fn to_be_bytes([a, b, c, d]: Words) -> [u8; 32] {
    let mut bytes = [0; 32];
    bytes.copy_from_slice([d, c, b, a].map(u64::to_be_bytes).as_flattened());
    bytes
}

/// The sum, and whether it carried out.
#[inline(always)]
pub fn add<const N: usize>(mut a: [u64; N], b: [u64; N]) -> ([u64; N], bool) {
    let mut carry = false;
    for (a, b) in a.iter_mut().zip(b) {
        (*a, carry) = add_with_carry(*a, b, carry);
    }
    (a, carry)
}

/// The difference, and whether it borrowed.
#[inline(always)]
pub fn sub<const N: usize>(mut a: [u64; N], b: [u64; N]) -> ([u64; N], bool) {
    let mut borrow = false;
    for (a, b) in a.iter_mut().zip(b) {
        (*a, borrow) = sub_with_borrow(*a, b, borrow);
    }
    (a, borrow)
}

/// On x86-64 the intrinsic keeps a chain of these in the carry flag, which plain Rust does not.
macro_rules! with_carry {
    ($name:ident, $intrinsic:ident, $overflowing:ident) => {
        #[inline(always)]
        #[allow(unsafe_code, unused_unsafe)]
        fn $name(a: u64, b: u64, carry: bool) -> (u64, bool) {
            #[cfg(target_arch = "x86_64")]
            {
                use core::arch::x86_64::$intrinsic;
                let mut word = 0;
                // SAFETY: Every x86-64 CPU has the instruction.
                let carry = unsafe { $intrinsic(carry.into(), a, b, &mut word) };
                (word, carry != 0)
            }
            #[cfg(not(target_arch = "x86_64"))]
            {
                let (word, first) = a.$overflowing(b);
                let (word, second) = word.$overflowing(carry.into());
                (word, first | second)
            }
        }
    };
}

with_carry!(add_with_carry, _addcarry_u64, overflowing_add);
with_carry!(sub_with_borrow, _subborrow_u64, overflowing_sub);

/// The low and the high word of a product.
#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "it takes the halves")]
pub fn product(a: u64, b: u64) -> (u64, u64) {
    let product = u128::from(a).wrapping_mul(b.into());
    (product as u64, (product >> 64) as u64)
}

/// `b` if `mask` is all ones, and `a` if it is zero.
#[inline(always)]
pub fn select(a: Words, b: Words, mask: u64) -> Words {
    from_fn(|i| a[i] ^ (mask & (a[i] ^ b[i])))
}

/// All ones or zero. The optimiser cannot see that, and so cannot turn its use into a branch.
#[inline(always)]
#[allow(unsafe_code)]
pub fn mask(condition: bool) -> u64 {
    let mut mask = u64::from(condition).wrapping_neg();
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: The block is empty.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) mask, options(pure, nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    core::hint::black_box(&mut mask);
    mask
}
