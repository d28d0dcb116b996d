// Four instructions, of which three pass a carry along a chain: in PTX, and their portable twins.
//
// Nothing else differs between the two, so a test of the twin covers every chain. `*c` is the
// carry or borrow, which PTX keeps in a flag. A chain opens with `first` set, which is known at
// compile time, and chains never interleave.

#if defined(__CUDACC__)

FN u32 add_word(u32 a, u32 b, u32 *c, int first) {
    u32 r;
    if (first) asm volatile("add.cc.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
    else asm volatile("addc.cc.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
    return r;
}

FN u32 sub_word(u32 a, u32 b, u32 *c, int first) {
    u32 r;
    if (first) asm volatile("sub.cc.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
    else asm volatile("subc.cc.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
    return r;
}

// The assembler fuses each pair into one wide multiply-add.
FN void mad_pair(u32 *sum, u32 a, u32 b, u32 *c, int first) {
    if (first)
        asm volatile("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                     : "+&r"(sum[0]), "+r"(sum[1]) : "r"(a), "r"(b));
    else
        asm volatile("madc.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                     : "+&r"(sum[0]), "+r"(sum[1]) : "r"(a), "r"(b));
}

FN u32 choose_word(u32 a, u32 b, u32 mask) {
    u32 r;
    asm("lop3.b32 %0, %1, %2, %3, 0xd8;" : "=r"(r) : "r"(a), "r"(b), "r"(mask));
    return r;
}

#else

FN u32 add_word(u32 a, u32 b, u32 *c, int first) {
    u64 r = (u64)a + b + (first ? 0 : *c);
    *c = (u32)(r >> 32);
    return (u32)r;
}

FN u32 sub_word(u32 a, u32 b, u32 *c, int first) {
    u64 r = (u64)a - b - (first ? 0 : *c);
    *c = (u32)(r >> 63);
    return (u32)r;
}

// Adds a * b to the two words at `sum`.
FN void mad_pair(u32 *sum, u32 a, u32 b, u32 *c, int first) {
    u64 r = (u64)a * b + sum[0] + (first ? 0 : *c);
    sum[0] = (u32)r;
    r = (r >> 32) + sum[1];
    sum[1] = (u32)r;
    *c = (u32)(r >> 32);
}

FN u32 choose_word(u32 a, u32 b, u32 mask) { return a ^ ((a ^ b) & mask); }

#endif
