// One thread deconceals one SUCI (TS 33.501 C.3.3). src/launch.rs lays out the buffers.
//
// No branch or address depends on a key, a shared secret or a plaintext. `hidden_zero` is always
// zero: a compiler that cannot know so cannot turn a mask made from it into a branch.

#define BAD_POINT 2
#define BAD_TAG 3
#define OPENED 1

// The ANSI X9.63 KDF, over the first `len` bytes of the point with `flip` applied to its first.
FN num derive(num shared, u32 counter, GLOBAL const u32 *point, u32 len, u32 flip) {
    wide block;
    UNROLLED for (int i = 0; i < 8; i++) block.w[i] = shared.w[i];
    block.w[8] = counter;
    UNROLLED for (int i = 0; i < 7; i++) block.w[9 + i] = swap_bytes(point[i]);
    block.w[9] ^= flip << 24;
    num state = sha_start();
    ROLLED for (int n = 0; n < 2; n++) {
        state = sha_block(state, block);
        UNROLLED for (int i = 0; i < 15; i++) block.w[i] = padded(point, len, 7 + i);
        block.w[15] = 8 * (36 + len);
    }
    return state;
}

// All that follows the key agreement. The plaintext is zero unless the status is OPENED.
FN void open_job(GLOBAL const u32 *job, u32 point_words, u32 point_len, num shared, u32 valid,
                 GLOBAL u32 *result, u32 hidden_zero) {
    GLOBAL const u32 *point = job + 3, *text = point + point_words;
    u32 len = job[0] >> 8, opened = hidden_zero, flip = 0;
    num cipher = small(0);
    // Senders of an uncompressed point disagree on which form enters the KDF, so both are tried.
    ROLLED for (;;) {
        num key = small(0), mac_key = small(0);
        ROLLED for (u32 counter = 1; counter <= 2; counter++) {
            key = mac_key;
            mac_key = derive(shared, counter, point, point_len, flip);
        }
        num tag = hmac(mac_key, text, len);
        u32 right = zero_mask((tag.w[0] ^ swap_bytes(job[1])) | (tag.w[1] ^ swap_bytes(job[2])));
        cipher = choose(key, cipher, opened);
        opened |= right ^ hidden_zero;
        if (point_len != 65) break;
        point_len = 33;
        flip = 4 ^ (2 | (point[16] & 1));
    }
    valid ^= hidden_zero;
    opened &= valid;
    result[0] = (OPENED & opened) | (BAD_TAG & valid & ~opened) | (BAD_POINT & ~valid);
    ROLLED for (u32 at = 0; 4 * at < len; at += 4) {
        num stream = aes(cipher);
        cipher.w[7]++;
        UNROLLED for (u32 i = 0; i < 4; i++) {
            if (4 * (at + i) < len) result[1 + at + i] = (text[at + i] ^ stream.w[i]) & opened;
        }
    }
}

KERNEL void profile_a(GLOBAL const u32 *input, GLOBAL u32 *results, u32 count, u32 first_job,
                      u32 text_words, u32 hidden_zero) {
    if (THREAD >= count) return;
    GLOBAL const u32 *job = input + first_job + THREAD * (3 + 8 + text_words);
    num shared = x25519(input + 8 * (job[0] & 0xff), load(job + 3), hidden_zero);
    u32 valid = ~equal_mask(shared, small(0));
    UNROLLED for (int i = 0; i < 8; i++) shared.w[i] = swap_bytes(shared.w[i]);
    open_job(job, 8, 32, shared, valid, results + THREAD * (1 + text_words), hidden_zero);
}

// The big-endian number that starts at the second byte of `bytes`.
FN num coordinate(GLOBAL const u32 *bytes) {
    num r;
    UNROLLED for (int i = 0; i < 8; i++) r.w[7 - i] = swap_bytes(bytes[i] >> 8 | bytes[i + 1] << 24);
    return r;
}

KERNEL void profile_b(GLOBAL const u32 *input, GLOBAL u32 *results, u32 count, u32 first_job,
                      u32 text_words, u32 hidden_zero) {
    if (THREAD >= count) return;
    GLOBAL const u32 *job = input + first_job + THREAD * (3 + 17 + text_words);
    u32 form = job[3] & 0xff, valid = zero_mask(form >> 1 ^ 1);
    if (form == 4) valid = p256_has_point(coordinate(job + 3), coordinate(job + 11));
    num x = p256(input + 8 * (job[0] & 0xff), coordinate(job + 3), &valid, hidden_zero), shared;
    UNROLLED for (int i = 0; i < 8; i++) shared.w[i] = x.w[7 - i];
    open_job(job, 17, form == 4 ? 65 : 33, shared, valid, results + THREAD * (1 + text_words),
             hidden_zero);
}
