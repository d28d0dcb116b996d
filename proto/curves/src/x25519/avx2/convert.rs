//! Between integer limbs and floating-point limbs. Every operation on a double here is exact, so
//! the caller's rounding mode does not matter.

use core::array::from_fn;

use super::super::field::{BITS, Fe};
use super::layout::POSITION;
use crate::avx2::{LIMBS, Limbs, digit, power_of_two};

/// A reduced element, which must be public, in carried limbs.
pub fn to_limbs(element: Fe) -> Limbs {
    let [a, b, c, d] = element.to_words();
    let words = [a, a >> 43 | b << 21, b >> 21, c, c >> 42 | d << 22, d >> 21];
    let mut carry = 0;
    let mut digits: [i64; LIMBS] = from_fn(|k| {
        let digit = (words[k].cast_signed() & (radix(k) - 1)) + carry;
        carry = i64::from(digit >= radix(k) / 2);
        digit - carry * radix(k)
    });
    digits[0] += 19 * carry;
    from_fn(|k| digits[k] as f64 * power_of_two(POSITION[k]))
}

/// Limbs that are at most doubled, as a reduced element. Takes constant time.
pub fn from_limbs(limbs: Limbs) -> Fe {
    let mut columns = [0u128; 5];
    for (k, limb) in limbs.into_iter().enumerate() {
        let digit = digit(limb, POSITION[k]).cast_unsigned();
        // Adding twice the prime makes every digit positive.
        let prime = radix(k).unsigned_abs() - if k == 0 { 19 } else { 1 };
        let position = POSITION[k].unsigned_abs();
        let column = &mut columns[(position / BITS) as usize];
        let shifted = u128::from(digit.wrapping_add(2 * prime)) << (position % BITS);
        *column = column.wrapping_add(shifted);
    }
    Fe::reduce(columns)
}

const fn radix(k: usize) -> i64 {
    1 << (POSITION[k + 1] - POSITION[k])
}

#[cfg(test)]
mod tests {
    use super::super::layout::carried_limit;
    use super::*;

    #[test]
    fn extreme_limbs_survive_both_directions() {
        for pattern in 0..6usize.pow(6) {
            let digits: [i64; LIMBS] = from_fn(|k| {
                let (half, doubled) = (radix(k) / 2, radix(k) + radix(k) / 999);
                let choice = pattern / [1, 6, 36, 216, 1296, 7776][k] % 6;
                [0, -1, half, half - 1, doubled, -doubled][choice]
            });
            let expected = (0..LIMBS).rfold(Fe::ZERO, |sum, k| {
                let sum = sum.scale(radix(k).unsigned_abs());
                let digit = Fe::ONE.scale(digits[k].unsigned_abs());
                let sum = if digits[k] < 0 {
                    sum.sub(digit)
                } else {
                    sum.add(digit)
                };
                sum.scale(1)
            });

            let element = from_limbs(from_fn(|k| digits[k] as f64 * power_of_two(POSITION[k])));
            assert_eq!(element.to_bytes(), expected.to_bytes(), "{digits:?}");
            let limbs = to_limbs(element);
            assert!((0..LIMBS).all(|k| limbs[k].abs() <= carried_limit(k)));
            assert_eq!(from_limbs(limbs).to_bytes(), expected.to_bytes());
        }
    }
}
