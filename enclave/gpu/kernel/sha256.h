// SHA-256 (FIPS 180-4). States and blocks are big-endian words, in the order of the message.

TABLE u32 SHA_ROUNDS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

FN num sha_start(void) {
    num state = {{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                  0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
    return state;
}

FN u32 ror(u32 x, int by) { return x >> by | x << (32 - by); }

SHARED num sha_block(num state, wide block) {
    num s = state;
    u32 *w = block.w;
    ROLLED for (int round = 0; round < 64; round += 16) {
        UNROLLED for (int i = 0; i < 16; i++) {
            u32 a = s.w[0], e = s.w[4], near = w[(i + 1) & 15], far = w[(i + 14) & 15];
            u32 t = s.w[7] + (ror(e, 6) ^ ror(e, 11) ^ ror(e, 25)) + ((e & s.w[5]) ^ (~e & s.w[6]))
                  + SHA_ROUNDS[round + i] + w[i];
            u32 majority = (a & s.w[1]) ^ (a & s.w[2]) ^ (s.w[1] & s.w[2]);
            UNROLLED for (int k = 7; k > 0; k--) s.w[k] = s.w[k - 1];
            s.w[4] += t;
            s.w[0] = t + (ror(a, 2) ^ ror(a, 13) ^ ror(a, 22)) + majority;
            w[i] += (ror(near, 7) ^ ror(near, 18) ^ near >> 3) + w[(i + 9) & 15]
                  + (ror(far, 17) ^ ror(far, 19) ^ far >> 10);
        }
    }
    UNROLLED for (int i = 0; i < 8; i++) state.w[i] += s.w[i];
    return state;
}

// Word `index` of `len` public bytes that are followed by the padding's one bit and zeros.
FN u32 padded(GLOBAL const u32 *bytes, u32 len, u32 index) {
    if (4 * index > len) return 0;
    u32 left = len - 4 * index, word = left ? swap_bytes(bytes[index]) : 0;
    return left >= 4 ? word : (word & ~(~0u >> 8 * left)) | 0x80000000 >> 8 * left;
}

// The state after the first block of HMAC (RFC 2104).
FN num hmac_start(num key, u32 pad) {
    wide block;
    UNROLLED for (int i = 0; i < 16; i++) block.w[i] = (i < 8 ? key.w[i] : 0) ^ pad;
    return sha_block(sha_start(), block);
}

FN num hmac(num key, GLOBAL const u32 *text, u32 len) {
    num inner = hmac_start(key, 0x36363636);
    wide block;
    u32 last = (len + 8) / 64;
    ROLLED for (u32 n = 0; n <= last; n++) {
        UNROLLED for (int i = 0; i < 16; i++) block.w[i] = padded(text, len, 16 * n + i);
        if (n == last) block.w[15] = 8 * (64 + len);
        inner = sha_block(inner, block);
    }
    UNROLLED for (int i = 0; i < 16; i++) block.w[i] = i < 8 ? inner.w[i] : 0;
    block.w[8] = 0x80000000;
    block.w[15] = 8 * (64 + 32);
    return sha_block(hmac_start(key, 0x5c5c5c5c), block);
}
