// Statistics of one row of values. These kernels only share out the work: statistics.rs prints their arithmetic, and
// `Request`, `Bucket` and `Moments`, ahead of this file. The argument of each is the request, which starts the scratch area.

#define THREAD ((u64)blockIdx.x * blockDim.x + threadIdx.x)
#define PART(type, name) ((type*)((char*)request + (long long)request->name))

// A thread takes the moments of one leaf's finite values.
extern "C" __global__ void take_moments(Request* request) {
  u64 first = THREAD * LEAF;
  if (first >= request->paths) return;
  double finite[LEAF];
  int count = 0;
  for (u64 path = first; path < first + LEAF && path < request->paths; path++) {
    double value = PART(real, values)[path];
    if (value * 0 == 0) finite[count++] = value;
  }
  PART(Moments, moments)[THREAD] = count == 0 ? no_moments() : leaf_moments(finite, count);
}

// One level of the tree: a thread merges two neighbours into the left one.
extern "C" __global__ void merge_moments(Request* request) {
  u64 left = 2 * THREAD * request->gap;
  u64 right = left + request->gap;
  if (right * LEAF >= request->paths) return;
  Moments* moments = PART(Moments, moments);
  if (is_empty(moments[left])) {
    moments[left] = moments[right];
  } else if (!is_empty(moments[right])) {
    moments[left] = joined_moments(moments[left], moments[right]);
  }
}

// A thread counts one value in a hash table with linear probing. All give up once it holds too many buckets.
extern "C" __global__ void count_buckets(Request* request) {
  if (THREAD >= request->paths) return;
  double value = PART(real, values)[THREAD];
  if (value * 0 != 0) return;
  u64 key = sketch_key(value);
  u64 tag = (key >> request->dropped_bits) + 1;
  for (u64 at = tag * GOLDEN_RATIO >> 32; *(volatile u64*)&request->occupied <= request->capacity; at++) {
    Bucket& bucket = PART(Bucket, table)[at % request->slots];
    u64 found = atomicCAS(&bucket.tag, 0ull, tag);
    if (found != 0 && found != tag) continue;
    if (found == 0) atomicAdd(&request->occupied, 1ull);
    atomicMax(&bucket.highest, key);
    atomicMax(&bucket.not_lowest, ~key);
    atomicAdd(&bucket.count, 1ull);
    return;
  }
}
