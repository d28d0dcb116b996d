// Runs both kernels with the scalar marked as undefined, so that valgrind reports any branch or
// address that depends on it. With an argument it plants such a branch.

#include <stdio.h>
#include <valgrind/memcheck.h>

int main(int count, char **arguments) {
    static u32 input[8 + 3 + 17 + 20], results[1 + 20];
    volatile u32 zero = 0;
    for (u32 form = 1; form <= 4; form++) {
        for (u32 i = 0; i < sizeof input / 4; i++) input[i] = 0x9e3779b9 * (i + form);
        input[8] = 70 << 8;
        input[11] = input[11] << 8 | form;
        VALGRIND_MAKE_MEM_UNDEFINED(input, 32);
        (form == 1 ? profile_a : profile_b)(input, results, 1, 8, 20, zero);
        if (count > 1 && results[0] == BAD_TAG) puts("a wrong tag");
    }
    return 0;
}
