// AES-128 (FIPS 197) with no table. Word k of a `num` holds bit k of 32 bytes: the state in its
// low half and the round key in its high half, so that one S-box circuit serves both.

// Reduces planes of degree up to 14 by x^8 + x^4 + x^3 + x + 1.
FN num gf_reduce(wide t) {
    UNROLLED for (int k = 14; k >= 8; k--) {
        t.w[k - 4] ^= t.w[k];
        t.w[k - 5] ^= t.w[k];
        t.w[k - 7] ^= t.w[k];
        t.w[k - 8] ^= t.w[k];
    }
    return half_of(t, 0);
}

FN num gf_mul(num a, num b) {
    wide t = {{0}};
    UNROLLED for (int i = 0; i < 8; i++) {
        UNROLLED for (int j = 0; j < 8; j++) t.w[i + j] ^= a.w[i] & b.w[j];
    }
    return gf_reduce(t);
}

FN num gf_sqr(num a) {
    wide t = {{0}};
    UNROLLED for (int i = 0; i < 8; i++) t.w[2 * i] = a.w[i];
    return gf_reduce(t);
}

// The power 254, and the affine map.
FN num sub_bytes(num x) {
    num x2 = gf_sqr(x), x3 = gf_mul(x2, x), x12 = gf_sqr(gf_sqr(x3)), y = gf_mul(x12, x3);
    UNROLLED for (int i = 0; i < 4; i++) y = gf_sqr(y);
    y = gf_mul(gf_mul(y, x12), x2);
    UNROLLED for (int k = 0; k < 8; k++) {
        x.w[k] = 0 - (0x63u >> k & 1);
        UNROLLED for (int i = 0; i < 5; i++) x.w[k] ^= y.w[(k + 8 - i) & 7];
    }
    return x;
}

// In each column, row r takes the bit of row r + 1.
FN u32 next_row(u32 plane) { return (plane >> 1 & 0x7777) | (plane << 3 & 0x8888); }

FN u32 shift_rows(u32 plane) {
    u32 twice = (plane & 0xffff) * 0x10001;
    return (twice & 0x1111) | (twice >> 4 & 0x2222) | (twice >> 8 & 0x4444) | (twice >> 12 & 0x8888);
}

FN num mix_columns(num s) {
    wide t = {{0}};
    UNROLLED for (int k = 0; k < 8; k++) {
        u32 next = next_row(s.w[k]), pair = s.w[k] ^ next;
        t.w[k + 1] = pair;
        t.w[k] ^= next ^ next_row(next_row(pair));
    }
    return gf_reduce(t);
}

// Takes the key and then the block, as big-endian words. Gives the result's bytes in four
// little-endian words.
SHARED num aes(num input) {
    num both = small(0);
    UNROLLED for (int k = 0; k < 8; k++) {
        // The product gathers one bit of each byte into its top four.
        UNROLLED for (int i = 0; i < 8; i++)
            both.w[k] |= (input.w[i ^ 4] >> k & 0x01010101) * 0x80402010 >> 28 << 4 * i;
        both.w[k] ^= both.w[k] >> 16;
    }
    u32 rcon = 1;
    ROLLED for (int round = 1; round <= 10; round++) {
        num boxed = sub_bytes(both), s;
        UNROLLED for (int k = 0; k < 8; k++) s.w[k] = shift_rows(boxed.w[k]);
        if (round < 10) s = mix_columns(s);
        UNROLLED for (int k = 0; k < 8; k++) {
            u32 key = both.w[k] >> 16 ^ next_row(boxed.w[k] >> 28) ^ (rcon >> k & 1);
            key ^= key << 4;
            key = (key ^ key << 8) & 0xffff;
            both.w[k] = key << 16 | (s.w[k] ^ key);
        }
        rcon = rcon << 1 ^ (rcon >> 7) * 0x11b;
    }
    num output = small(0);
    UNROLLED for (int i = 0; i < 4; i++) {
        UNROLLED for (int k = 0; k < 8; k++)
            output.w[i] |= ((both.w[k] >> 4 * i & 15) * 0x00204081 & 0x01010101) << k;
    }
    return output;
}
