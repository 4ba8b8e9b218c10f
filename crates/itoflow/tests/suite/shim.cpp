// Runs the generated CUDA C on the host, one thread after another. It takes `read`, `write` and `launch` on stdin.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
typedef unsigned long long u64;
static struct { u64 x; } blockIdx, blockDim = {1}, threadIdx;

template <class To, class From> static To cast(From from) { To to; memcpy(&to, &from, sizeof to); return to; }
static long long __double_as_longlong(double x) { return cast<long long>(x); }
static double __longlong_as_double(long long x) { return cast<double>(x); }
static unsigned __float_as_uint(float x) { return cast<unsigned>(x); }
static float __uint_as_float(unsigned x) { return cast<float>(x); }
static void atomicAdd(u64* at, u64 x) { *at += x; }
static void atomicMin(u64* at, u64 x) { *at = std::min(*at, x); }
static void atomicMax(u64* at, u64 x) { *at = std::max(*at, x); }
static u64 atomicCAS(u64* at, u64 expected, u64 x) { u64 old = *at; if (old == expected) *at = x; return old; }

#include "kernels.cpp"

int main(int, char** arguments) {
  std::vector<u64> words(atoll(arguments[1]) / 8);
  char *memory = (char*)words.data(), line[100], name[40];
  for (u64 a, b; fgets(line, sizeof line, stdin) && sscanf(line, "%s %llu %llu", name, &a, &b) == 3;) {
    if (!strcmp(name, "write")) b = fread(memory + a, 1, b, stdin);
    else if (!strcmp(name, "read")) fwrite(memory + a, 1, b, stdout), fflush(stdout);
    // Backward and with threads to spare, since a GPU promises no order and no exact count.
    else for (blockIdx.x = a + 9; blockIdx.x-- > 0;) ((void (*)(char*))dlsym(RTLD_DEFAULT, name))(memory);
  }
}
