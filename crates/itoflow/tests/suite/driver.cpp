// A stand-in for NVIDIA's driver, whose kernels do nothing. It has only functions that CUDA 12.0 has, and loads only
// cubins. DRIVER and CARD in the environment give its version, such as 12020, and its compute capability, such as 86.
#include <cstdio>
#include <cstdlib>
#include <cstring>

enum { SUCCESS = 0, INVALID_IMAGE = 200 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, HAS_MEMORY_POOLS = 115 };

static int setting(const char* name) { return atoi(getenv(name)); }

static int give(void** handle, void* value) {
  *handle = value;
  return SUCCESS;
}

static char anything;
#define DOES_NOTHING(name) int name() { return SUCCESS; }
#define GIVES_HANDLE(name) int name(void** handle) { return give(handle, &anything); }

extern "C" {
DOES_NOTHING(cuInit)
DOES_NOTHING(cuCtxSetCurrent)
DOES_NOTHING(cuCtxSynchronize)
DOES_NOTHING(cuDevicePrimaryCtxRelease_v2)
DOES_NOTHING(cuEventDestroy_v2)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuLaunchKernel)
DOES_NOTHING(cuMemFreeAsync)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuStreamWaitEvent)
GIVES_HANDLE(cuCtxGetCurrent)
GIVES_HANDLE(cuDevicePrimaryCtxRetain)
GIVES_HANDLE(cuEventCreate)
GIVES_HANDLE(cuModuleGetFunction)
GIVES_HANDLE(cuStreamCreate)

int cuDriverGetVersion(int* version) {
  *version = setting("DRIVER");
  return SUCCESS;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return SUCCESS;
}

int cuDeviceGetAttribute(int* value, int attribute) {
  *value = attribute == CAPABILITY_MAJOR   ? setting("CARD") / 10
           : attribute == CAPABILITY_MINOR ? setting("CARD") % 10
                                           : attribute == HAS_MEMORY_POOLS;
  return SUCCESS;
}

int cuGetErrorString(int, const char** text) {
  *text = "refused";
  return SUCCESS;
}

int cuModuleLoadData(void** module, const char* image) {
  if (memcmp(image, "\177ELF", 4)) return INVALID_IMAGE;
  puts("loaded a cubin");
  return give(module, &anything);
}

int cuMemAllocAsync(void** memory, size_t bytes) { return give(memory, malloc(bytes)); }

int cuMemsetD8Async(void* memory, unsigned char value, size_t bytes) {
  memset(memory, value, bytes);
  return SUCCESS;
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) {
  memcpy(to, from, bytes);
  return SUCCESS;
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes) { return cuMemcpyHtoDAsync_v2(to, from, bytes); }
}
