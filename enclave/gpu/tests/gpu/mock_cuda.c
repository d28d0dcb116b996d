// Stands in for libcuda.so.1 and for NVRTC. It follows the kernel's source, which it runs as C.
//
// Queued work runs only once the stream has been polled twice, so a caller that does not wait sees
// nothing. It aborts if device memory holds a key or a result when a stream is idle.
// MOCK_FAULT is "lost N", "silent N" or "wrong N": what happens from launch number N on.

#include <assert.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void (*Kernel)(const u32 *, u32 *, u32, u32, u32, u32);
typedef struct { char *to; const char *from; size_t len; } Step;
typedef struct {
    Step steps[8];
    int count, before_kernel, polls;
    Kernel kernel;
    u32 *input, *results, numbers[4], threads;
} Stream;

static atomic_int launches;
static _Thread_local void *current;

static int faulty(const char *kind, int launch) {
    const char *fault = getenv("MOCK_FAULT");
    return fault && !strncmp(fault, kind, strlen(kind)) && launch >= atoi(fault + strlen(kind));
}

int nvrtcCreateProgram(void **program) { *program = &launches; return 0; }
int nvrtcCompileProgram(void) { return 0; }
int nvrtcGetProgramLogSize(void *program, size_t *len) { *len = 1; return 0; }
int nvrtcGetProgramLog(void *program, char *log) { *log = 0; return 0; }
int nvrtcGetCUBINSize(void *program, size_t *len) { *len = 1; return 0; }
int nvrtcGetCUBIN(void *program, char *cubin) { *cubin = 0; return 0; }
int nvrtcDestroyProgram(void) { return 0; }

int cuInit(void) { return 0; }
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_LAUNCH_FAILED"; return 0; }
int cuDeviceGet(int *device) { *device = 0; return 0; }
int cuDeviceGetName(char *name, int len) { snprintf(name, len, "Mock card"); return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == 75 ? 9 : 0; return 0; }
int cuDevicePrimaryCtxRetain(void **context) { *context = &launches; return 0; }
int cuCtxSetCurrent(void *context) { current = context; return 0; }
int cuModuleLoadData(void **module) { assert(current); *module = &launches; return 0; }
int cuMemAlloc_v2(void **memory, size_t len) { assert(current); *memory = malloc(len); return 0; }
int cuMemAllocHost_v2(void **memory, size_t len) { return cuMemAlloc_v2(memory, len); }
int cuMemFree_v2(void *memory) { free(memory); return 0; }
int cuMemFreeHost(void *memory) { free(memory); return 0; }
int cuStreamCreate(Stream **stream) { assert(current); *stream = calloc(1, sizeof **stream); return 0; }
int cuStreamDestroy_v2(Stream *stream) { assert(!stream->count); free(stream); return 0; }

int cuModuleGetFunction(Kernel *kernel, void *module, const char *name) {
    *kernel = !strcmp(name, "profile_a") ? profile_a : !strcmp(name, "profile_b") ? profile_b : 0;
    return !*kernel;
}

static int enqueue(Stream *stream, void *to, const void *from, size_t len) {
    assert(current && stream->count < 8);
    stream->steps[stream->count++] = (Step){to, from, len};
    return 0;
}

int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t len, Stream *s) { return enqueue(s, to, from, len); }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t len, Stream *s) { return enqueue(s, to, from, len); }
int cuMemsetD8Async(void *to, char byte, size_t len, Stream *s) { return byte || enqueue(s, to, 0, len); }

int cuLaunchKernel(Kernel kernel, u32 blocks, u32 y, u32 z, u32 block, u32 block_y, u32 block_z,
                   u32 shared, Stream *stream, void **arguments, void **extra) {
    assert(y * z * block_y * block_z == 1 && !shared && !extra);
    stream->kernel = kernel;
    stream->threads = blocks * block;
    stream->before_kernel = stream->count;
    stream->input = *(u32 **)arguments[0];
    stream->results = *(u32 **)arguments[1];
    for (int i = 0; i < 4; i++) stream->numbers[i] = *(u32 *)arguments[2 + i];
    return 0;
}

int cuStreamQuery(Stream *s) {
    if (++s->polls < 2) return 600;
    int launch = ++launches;
    if (faulty("lost", launch)) return 719;
    u32 *n = s->numbers;
    for (int i = 0; i < s->count; i++) {
        if (i == s->before_kernel) {
            u32 threads = faulty("silent", launch) ? n[0] / 2 : s->threads;
            for (THREAD = 0; THREAD < threads; THREAD++) s->kernel(s->input, s->results, n[0], n[1], n[2], n[3]);
            if (faulty("wrong", launch)) s->results[0] = s->results[0] % 3 + 1;
        }
        Step step = s->steps[i];
        step.from ? memcpy(step.to, step.from, step.len) : memset(step.to, 0, step.len);
    }
    for (u32 i = 0; i < n[1]; i++) assert(!s->input[i]);
    for (u32 i = 0; i < n[0] * (1 + n[2]); i++) assert(!s->results[i]);
    s->count = s->polls = 0;
    return 0;
}
