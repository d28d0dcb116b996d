// ECDH on P-256. An element is in Montgomery form and below p. The ladder and its scalar are
// those of proto/curves/src/p256, where ladder.rs and scalar.rs say why they are right.

FN num b_prime(void) {
    num p = {{~0u, ~0u, ~0u, 0, 0, 0, 1, ~0u}};
    return p;
}

FN num b_one(void) {
    num one = {{1, 0, 0, ~0u, ~0u, ~0u, 0xfffffffe, 0}};
    return one;
}

// The curve is y^2 = x^3 - 3x + b (SEC 2, section 2.4.2).
FN num b_constant(void) {
    num b = {{0x29c4bddf, 0xd89cdf62, 0x78843090, 0xacf005cd,
              0xf7212ed6, 0xe5a220ab, 0x04874834, 0xdc30061d}};
    return b;
}

// Takes carry * 2^256 + a, which is below 2p.
FN num b_settle(num a, u32 carry) {
    num less = a, p = b_prime();
    u32 c;
    UNROLLED for (int i = 0; i < 8; i++) less.w[i] = sub_word(a.w[i], p.w[i], &c, i == 0);
    return choose(less, a, sub_word(carry, 0, &c, 0));
}

// t / 2^256, with no multiplication: p + 1 = 2^96 + 2^192 * (2^64 - 2^32 + 1). The multiple m of
// p that clears the low half is the low half of t + m * (p + 1), so it appears as that sum forms.
FN num b_reduce(wide t) {
    u32 c, m[8], u[10];
    UNROLLED for (int i = 0; i < 3; i++) m[i] = t.w[i];
    UNROLLED for (int i = 3; i < 8; i++) m[i] = t.w[i] = add_word(t.w[i], m[i - 3], &c, i == 3);
    m[6] += m[0];
    m[7] += m[1] - m[0] + (m[6] < m[0]);
    UNROLLED for (int i = 8; i < 16; i++) t.w[i] = add_word(t.w[i], i < 11 ? m[i - 3] : 0, &c, 0);
    u32 carry = add_word(0, 0, &c, 0);

    u[0] = m[0];
    UNROLLED for (int i = 1; i < 10; i++)
        u[i] = sub_word(i > 1 ? m[i - 2] : 0, i < 9 ? m[i - 1] : 0, &c, i == 1);
    UNROLLED for (int i = 1; i < 10; i++) u[i] = add_word(u[i], i < 8 ? m[i] : 0, &c, i == 1);
    UNROLLED for (int i = 6; i < 16; i++) t.w[i] = add_word(t.w[i], u[i - 6], &c, i == 6);
    carry = add_word(carry, 0, &c, 0);
    return b_settle(half_of(t, 1), carry);
}

// Loops use these two. Code that runs once shares one copy, which saves most of the time to compile.
FN num b_mul_inline(num a, num b) { return b_reduce(product(a, b)); }
FN num b_sqr_inline(num a) { return b_reduce(square(a)); }
SHARED num b_mul(num a, num b) { return b_mul_inline(a, b); }
FN num b_sqr(num a) { return b_mul(a, a); }

FN num b_add(num a, num b) {
    u32 carry = add_to(&a, b);
    return b_settle(a, carry);
}

FN num b_sub(num a, num b) {
    u32 borrow = take_from(&a, b);
    add_to(&a, choose(small(0), b_prime(), borrow));
    return a;
}

FN num b_double(num a) { return b_add(a, a); }
FN num b_triple(num a) { return b_add(b_double(a), a); }

// Into Montgomery form, from any number.
FN num b_enter(num a) {
    num r_squared = {{3, 0, ~0u, 0xfffffffb, 0xfffffffe, ~0u, 0xfffffffd, 4}};
    return b_mul(a, r_squared);
}

FN num b_y_squared(num x) {
    return b_add(b_mul(b_sub(b_sqr(x), b_triple(b_one())), x), b_constant());
}

// a^(2^count) * b
SHARED num b_shift_in(num a, int count, num b) {
    ROLLED for (int i = 0; i < count; i++) a = b_sqr_inline(a);
    return b_mul_inline(a, b);
}

// The power (p - 3) / 4: 32 ones, 31 zeros, a one, 96 zeros and 94 ones.
FN num b_inverse_root(num x) {
    num x2 = b_shift_in(x, 1, x), x30 = x2;
    ROLLED for (int i = 0; i < 14; i++) x30 = b_shift_in(x30, 2, x2);
    num x32 = b_shift_in(x30, 2, x2), r = b_shift_in(x32, 32, x);
    ROLLED for (int i = 0; i < 2; i++) r = b_shift_in(r, i == 0 ? 128 : 32, x32);
    return b_shift_in(r, 30, x30);
}

// The 256 bits that follow the ladder's leading one. `unit` is a mask: the scalar is 1 or -1.
FN num b_ladder_bits(num k, u32 *unit) {
    num order = {{0xfc632551, 0xf3b9cac2, 0xa7179e84, 0xbce6faad, ~0u, ~0u, 0, ~0u}};
    num negated = order, bits = order;
    take_from(&negated, k);
    num j = choose(k, negated, below_mask(negated, k));
    add_to(&bits, order);
    num spare = bits;
    add_to(&spare, small(2));
    take_from(&bits, j);
    *unit = below_mask(j, small(2));
    return choose(bits, spare, below_mask(j, small(3)));
}

// Gives the shared x, and clears the mask `valid` unless the curve has a point with this x.
FN num p256(GLOBAL const u32 *scalar, num x, u32 *valid, u32 hidden_zero) {
    *valid &= below_mask(x, b_prime());
    x = b_enter(x);
    num four_yy = b_double(b_double(b_y_squared(x)));
    num slope = b_triple(b_sub(b_sqr(x), b_one()));
    num xa = small(0), xb = b_sub(b_sqr(slope), b_triple(b_mul(x, four_yy)));
    num ya = b_sqr(four_yy), yb = b_add(ya, b_double(b_mul(slope, xb)));

    u32 unit, previous = 1;
    num bits = b_ladder_bits(load(scalar), &unit);
    ROLLED for (int step = 0; step < 256; step++) {
        u32 bit = bits.w[7] >> 31, swap = hidden_zero - (bit ^ previous);
        previous = bit;
        UNROLLED for (int i = 7; i >= 0; i--)
            bits.w[i] = bits.w[i] << 1 | (i > 0 ? bits.w[i - 1] >> 31 : 0);
        // Squaring here, and not at the end of the last step, takes fewer registers.
        num g = b_sqr_inline(b_sub(xb, xa));
        num h = b_sqr_inline(choose(yb, ya, swap)), l = b_mul_inline(ya, yb);
        num a = b_mul_inline(choose(xa, xb, swap), g), b = b_mul_inline(choose(xb, xa, swap), g);
        num j = b_sub(b, l);
        slope = b_sub(b_add(j, b), h);
        num v = b_add(b_mul_inline(a, h), b_mul_inline(l, j));
        xa = b_mul_inline(h, l);
        xb = b_add(v, b_sqr_inline(j));
        ya = b_mul_inline(h, b_sub(v, xa));
        yb = b_add(ya, b_mul_inline(slope, b_sub(xb, xa)));
    }

    num result = choose(xa, xb, hidden_zero - (previous ^ 1));
    num rise = b_sub(ya, yb), twice_g = b_double(b_sqr(b_sub(xb, xa))), above, below;
    // The branch is on the public point.
    if (equal_mask(x, small(0))) {
        num cubed = b_sub(b_mul(yb, xa), b_mul(ya, xb));
        num fourth = b_add(b_mul(b_mul(twice_g, xa), xb), b_mul(rise, cubed));
        above = b_mul(b_mul(b_sub(small(0), b_double(b_constant())), fourth), result);
        below = b_triple(b_sqr(cubed));
    } else {
        num four_g = b_double(twice_g);
        below = b_sub(b_sqr(rise), b_mul(four_g, b_add(xa, xb)));
        above = b_mul(b_add(b_mul(b_triple(four_g), result), below), x);
    }
    above = choose(above, x, unit ^ hidden_zero);
    below = choose(below, b_one(), unit ^ hidden_zero);

    // One power both inverts and validates. With r = (y^2 * d^2)^((p - 3) / 4), the product
    // r^2 * y^2 * d^2 is 1 only if y^2 is a square. On the twist it is -1 or 0, whatever the scalar.
    num yyd = b_mul(b_y_squared(x), below);
    num inverse = b_mul(b_sqr(b_inverse_root(b_mul(yyd, below))), yyd);
    *valid &= equal_mask(b_mul(inverse, below), b_one());
    return b_mul(b_mul(above, inverse), small(1));
}

// A mask: y is reduced, and (x, y) is on the curve.
FN u32 p256_has_point(num x, num y) {
    u32 reduced = below_mask(y, b_prime());
    return reduced & equal_mask(b_sqr(b_enter(y)), b_y_squared(b_enter(x)));
}
