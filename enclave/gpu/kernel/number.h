// Numbers of 256 and 512 bits, lowest word first. A mask is zero or all ones.

typedef struct { u32 w[8]; } num;
typedef struct { u32 w[16]; } wide;

FN num small(u32 value) {
    num r = {{value, 0, 0, 0, 0, 0, 0, 0}};
    return r;
}

FN u32 zero_mask(u32 value) { return (u32)(((u64)value - 1) >> 32); }

FN u32 equal_mask(num a, num b) {
    u32 difference = 0;
    UNROLLED for (int i = 0; i < 8; i++) difference |= a.w[i] ^ b.w[i];
    return zero_mask(difference);
}

// `b` under the mask, and `a` otherwise.
FN num choose(num a, num b, u32 mask) {
    UNROLLED for (int i = 0; i < 8; i++) a.w[i] = choose_word(a.w[i], b.w[i], mask);
    return a;
}

// Gives the carry, 0 or 1.
FN u32 add_to(num *a, num b) {
    u32 c;
    UNROLLED for (int i = 0; i < 8; i++) a->w[i] = add_word(a->w[i], b.w[i], &c, i == 0);
    return add_word(0, 0, &c, 0);
}

// Gives the borrow as a mask.
FN u32 take_from(num *a, num b) {
    u32 c;
    UNROLLED for (int i = 0; i < 8; i++) a->w[i] = sub_word(a->w[i], b.w[i], &c, i == 0);
    return sub_word(0, 0, &c, 0);
}

FN u32 below_mask(num a, num b) { return take_from(&a, b); }

// The sum of a[i] * b[j] over all i and j, or with `above` over i > j.
//
// Products at even and at odd places have a sum each, so that each fills an aligned pair of
// registers and a row is one chain. In each sum every second row reaches a fresh pair and cannot
// carry out. The row after it ends at the same pair, and carries into a word that is still zero.
FN wide products(num a, num b, int above) {
    wide sums[2] = {{{0}}, {{0}}};
    u32 c;
    UNROLLED for (int j = 0; j < 8; j++) {
        UNROLLED for (int odd = 0; odd < 2; odd++) {
            int start = above ? j + 2 - odd : (j + odd) & 1;
            UNROLLED for (int i = 0; i < 8; i++) {
                if (i >= start && ((i - start) & 1) == 0)
                    mad_pair(&sums[odd].w[i + j - odd], a.w[i], b.w[j], &c, i == start);
            }
            if (j > 0 && start < 8 && (j & 1) == odd)
                sums[odd].w[j + 8 - odd] = add_word(0, 0, &c, 0);
        }
    }
    UNROLLED for (int i = 1; i < 16; i++)
        sums[0].w[i] = add_word(sums[0].w[i], sums[1].w[i - 1], &c, i == 1);
    return sums[0];
}

FN wide product(num a, num b) { return products(a, b, 0); }

FN wide square(num a) {
    wide r = products(a, a, 1);
    u32 c;
    UNROLLED for (int i = 15; i > 0; i--) r.w[i] = r.w[i] << 1 | r.w[i - 1] >> 31;
    UNROLLED for (int i = 0; i < 8; i++) mad_pair(&r.w[2 * i], a.w[i], a.w[i], &c, i == 0);
    return r;
}

FN num half_of(wide a, int which) {
    num r;
    UNROLLED for (int i = 0; i < 8; i++) r.w[i] = a.w[8 * which + i];
    return r;
}

FN u32 swap_bytes(u32 x) { return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24; }

FN num load(GLOBAL const u32 *words) {
    num r;
    UNROLLED for (int i = 0; i < 8; i++) r.w[i] = words[i];
    return r;
}
