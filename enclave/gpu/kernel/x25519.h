// X25519 (RFC 7748). An element is any number below 2^256, and is tight if below 2^255 + 2^23.

// a + b * factor, for a factor below 2^17. The result is tight.
FN num a_fold(num a, num b, u32 factor) {
    u32 c, odd[8];
    UNROLLED for (int i = 0; i < 8; i += 2) {
        u64 pair = (u64)b.w[i + 1] * factor;
        odd[i] = (u32)pair;
        odd[i + 1] = (u32)(pair >> 32);
    }
    UNROLLED for (int i = 0; i < 8; i += 2) mad_pair(&a.w[i], b.w[i], factor, &c, i == 0);
    u32 top = add_word(odd[7], 0, &c, 0);
    UNROLLED for (int i = 1; i < 8; i++) a.w[i] = add_word(a.w[i], odd[i - 1], &c, i == 1);
    top = add_word(top, 0, &c, 0) << 1 | a.w[7] >> 31;
    a.w[7] &= 0x7fffffff;
    add_to(&a, small(19 * top));
    return a;
}

FN num a_reduce(wide a) { return a_fold(half_of(a, 0), half_of(a, 1), 38); }
FN num a_mul(num a, num b) { return a_reduce(product(a, b)); }
FN num a_sqr(num a) { return a_reduce(square(a)); }

// Of tight elements, so a sum that wraps is below 2^24 and its lowest word has room.
FN num a_add(num a, num b) {
    u32 carry = add_to(&a, b);
    a.w[0] += 38 * carry;
    return a;
}

// Of tight elements, so a difference that wraps cannot wrap again.
FN num a_sub(num a, num b) {
    u32 borrow = take_from(&a, b);
    take_from(&a, small(38 & borrow));
    return a;
}

// a^(2^count) * b
SHARED num a_shift_in(num a, int count, num b) {
    ROLLED for (int i = 0; i < count; i++) a = a_sqr(a);
    return a_mul(a, b);
}

// The power p - 2, whose bits are 250 ones and 01011. xN is the power with N ones.
FN num a_invert(num x) {
    num x2 = a_shift_in(x, 1, x);
    num x5 = a_shift_in(a_shift_in(x2, 2, x2), 1, x);
    num x10 = a_shift_in(x5, 5, x5), x50 = x10;
    ROLLED for (int i = 0; i < 4; i++) x50 = a_shift_in(x50, 10, x10);
    num x250 = x50;
    ROLLED for (int i = 0; i < 4; i++) x250 = a_shift_in(x250, 50, x50);
    return a_shift_in(a_shift_in(x250, 2, x), 3, x2);
}

// Takes a clamped scalar. Gives the shared u, fully reduced, which is zero for a point of low order.
FN num x25519(GLOBAL const u32 *scalar, num u, u32 hidden_zero) {
    u.w[7] &= 0x7fffffff;
    num x2 = small(1), z2 = small(0), x3 = u, z3 = small(1);
    u32 previous = 0;
    ROLLED for (int i = 254; i >= 0; i--) {
        u32 bit = scalar[i >> 5] >> (i & 31) & 1;
        u32 swap = hidden_zero - (bit ^ previous);
        previous = bit;
        // The sum is symmetric in the two points, so the swap only chooses which one is doubled.
        num a = a_add(x2, z2), b = a_sub(x2, z2), c = a_add(x3, z3), d = a_sub(x3, z3);
        num da = a_mul(d, a), cb = a_mul(c, b);
        num aa = a_sqr(choose(a, c, swap)), bb = a_sqr(choose(b, d, swap));
        x3 = a_sqr(a_add(da, cb));
        z3 = a_mul(u, a_sqr(a_sub(da, cb)));
        num e = a_sub(aa, bb);
        x2 = a_mul(aa, bb);
        z2 = a_mul(e, a_fold(aa, e, 121665));
    }
    // A clamped scalar is even, so no swap is left over.
    num shared = a_mul(x2, a_invert(z2)), less = shared;
    num p = {{0xffffffed, ~0u, ~0u, ~0u, ~0u, ~0u, ~0u, 0x7fffffff}};
    u32 below = take_from(&less, p);
    return choose(less, shared, below);
}
