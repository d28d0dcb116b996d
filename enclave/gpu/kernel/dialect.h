// All that differs between CUDA, OpenCL C and plain C. Only tests use the last.

typedef unsigned int u32;

#if defined(__CUDACC__)
typedef unsigned long long u64;
#define FN static __device__ __forceinline__
#define SHARED static __device__ __noinline__
#define KERNEL extern "C" __global__ __launch_bounds__(128, 3)
#define GLOBAL
#define TABLE static __constant__
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#elif defined(__OPENCL_VERSION__)
typedef ulong u64;
#define FN static inline
#define SHARED static __attribute__((noinline))
#define KERNEL __kernel
#define GLOBAL __global
#define TABLE __constant
#define THREAD ((u32)get_global_id(0))
#else
typedef unsigned long long u64;
#define FN static inline
#define SHARED static __attribute__((noinline))
#define KERNEL
#define GLOBAL
#define TABLE static const
static _Thread_local u32 THREAD;
#endif

// An array stays in registers only if every loop over it is unrolled.
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
