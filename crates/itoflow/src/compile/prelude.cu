// What the printed programs need. Before this come IS_DOUBLE and the sizes of a path's arrays.
typedef unsigned long long u64;
#define DEVICE static __device__ __forceinline__
#define APART static __device__ __noinline__
#if IS_DOUBLE
typedef double real;
typedef u64 word;
DEVICE word B(real x) { return (word)__double_as_longlong(x); }
DEVICE real F(word x) { return __longlong_as_double((long long)x); }
#define FMA fma
#define SQRT sqrt
#define FLOOR floor
#else
typedef float real;
typedef unsigned word;
DEVICE word B(real x) { return __float_as_uint(x); }
DEVICE real F(word x) { return __uint_as_float(x); }
#define FMA fmaf
#define SQRT sqrtf
#define FLOOR floorf
#endif
