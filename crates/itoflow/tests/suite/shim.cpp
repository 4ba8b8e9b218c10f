// Runs the generated CUDA C on the host, one thread after another. Its argument is the size of the memory. Each line
// on stdin is `write`, `read` or a kernel's name, then an offset, and then a number of bytes or threads.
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

template <class To, class From> static To cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
static long long __double_as_longlong(double x) { return cast<long long>(x); }
static double __longlong_as_double(long long x) { return cast<double>(x); }
static unsigned __float_as_uint(float x) { return cast<unsigned>(x); }
static float __uint_as_float(unsigned x) { return cast<float>(x); }
static void atomicAdd(u64* at, u64 x) { *at += x; }
static void atomicMin(u64* at, u64 x) { *at = std::min(*at, x); }
static void atomicMax(u64* at, u64 x) { *at = std::max(*at, x); }
static u64 atomicCAS(u64* at, u64 expected, u64 x) {
  u64 old = *at;
  if (old == expected) *at = x;
  return old;
}

#include "kernels.cpp"

// Backward and with threads to spare, since a GPU promises no order and no exact count.
static void launch(const char* name, char* argument, u64 threads) {
  auto kernel = (void (*)(char*))dlsym(RTLD_DEFAULT, name);
  for (blockIdx.x = threads + 9; blockIdx.x-- > 0;) kernel(argument);
}

int main(int, char** arguments) {
  std::vector<u64> words(atoll(arguments[1]) / 8);
  char line[100];
  char name[40];
  u64 offset, count;
  while (fgets(line, sizeof line, stdin) && sscanf(line, "%s %llu %llu", name, &offset, &count) == 3) {
    char* place = (char*)words.data() + offset;
    if (!strcmp(name, "write")) {
      fread(place, 1, count, stdin);
    } else if (!strcmp(name, "read")) {
      fwrite(place, 1, count, stdout);
      fflush(stdout);
    } else {
      launch(name, place, count);
    }
  }
}
