//! Between words and floating-point limbs. Every operation on a double here is exact, so the
//! caller's rounding mode does not matter.

use core::array::from_fn;

use super::super::field::Fe;
use super::layout::{BITS, position};
use crate::avx2::{LIMBS, Limbs, digit, power_of_two};

const MASK: i64 = (1 << BITS) - 1;

/// 2³², which turns the factor 2²⁵⁶ of an [`Fe`] into 2²⁸⁸.
const ENTER: Fe = Fe([
    0x1_0000_0000,
    0x0,
    0xffff_ffff_ffff_ffff,
    0xffff_fffe_ffff_ffff,
]);

/// 256 times the prime, which exceeds any state.
const OFFSET: [i64; LIMBS] = [-256, 0, 256, 0, 256 - (256 << 32), 256 << 16];

/// A public element in carried limbs.
pub fn to_limbs(element: Fe) -> Limbs {
    let [a, b, c, d] = element.mul(ENTER).0;
    let digits = [a, a >> 48 | b << 16, b >> 32 | c << 32, c >> 16, d, d >> 48];
    let mut carry = 0;
    from_fn(|k| {
        let digit = (digits[k].cast_signed() & MASK) + carry;
        carry = (digit + MASK / 2) >> BITS;
        (digit - (carry << BITS)) as f64 * power_of_two(position(k))
    })
}

/// Limbs that are at most doubled, as an element. Takes constant time.
pub fn from_limbs(limbs: Limbs) -> Fe {
    let mut carry = 0;
    let [a, b, c, d, e, f] = from_fn(|k| {
        let sum = digit(limbs[k], position(k)).wrapping_add(OFFSET[k]);
        let sum = sum.wrapping_add(carry);
        carry = sum >> BITS;
        (sum & MASK).cast_unsigned()
    });
    // The number times 2²²⁴, which the reduction divides by 2²⁵⁶.
    let high = [
        a >> 32 | b << 16,
        c | d << 48,
        d >> 16 | e << 32,
        e >> 32 | f << 16,
    ];
    Fe::reduce([0, 0, 0, a << 32], high)
}

#[cfg(test)]
mod tests {
    use super::super::proof::{CARRIED, DOUBLED, bounds};
    use super::*;
    use crate::fraction::Field;

    #[test]
    fn extreme_limbs_survive_both_directions() {
        let shift = |element: Fe, bits| (0..bits).fold(element, |e, _| e.double());
        let limits = bounds(DOUBLED).map(|(limit, grid)| digit(limit, grid));
        for pattern in 0..5usize.pow(6) {
            let digits: [i64; LIMBS] = from_fn(|k| {
                let choice = pattern / [1, 5, 25, 125, 625, 3125][k] % 5;
                [0, -1, limits[k] / 2, limits[k], -limits[k]][choice]
            });
            let expected = digits.iter().rfold(Fe::ZERO, |sum, digit| {
                let (sum, size) = (shift(sum, BITS), Fe([digit.unsigned_abs(), 0, 0, 0]));
                if *digit < 0 {
                    sum.sub(size)
                } else {
                    sum.add(size)
                }
            });

            let element = from_limbs(from_fn(|k| digits[k] as f64 * power_of_two(position(k))));
            assert_eq!(shift(element, 32), expected, "{digits:?}");
            let limbs = to_limbs(element);
            assert!((0..LIMBS).all(|k| limbs[k].abs() <= bounds(CARRIED)[k].0));
            assert_eq!(from_limbs(limbs), element);
        }
        assert_eq!(shift(Fe::ONE, 32), ENTER);
    }
}
