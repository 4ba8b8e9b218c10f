// The kernels around the printed programs: one thread for each path, with the time loop in registers. No method is here.

// The start of the memory, as `Header` in device.rs writes it. The offsets are in bytes.
struct Header {
  u64 paths, first_row, group_paths, constants, shared, columns, values, noticed, moments, table;
  u64 first, count, extra;  // the launch's own arguments
  u64 results[4];
  real keys[20];
};
#define H ((Header*)memory)
#define AT(type, part) ((type*)(memory + H->part))
#define VALUE(row) AT(real, values)[(row) * H->paths + i]
#define KERNEL(name, threads)                                                     \
  DEVICE void name##_thread(char* memory, u64 i);                                 \
  extern "C" __global__ void name(char* memory) {                                 \
    u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;                           \
    if (i < (threads)) name##_thread(memory, i);                                  \
  }                                                                               \
  DEVICE void name##_thread(char* memory, u64 i)
#define EACH(k, count) _Pragma("unroll") for (int k = 0; k < (count); k++)
#define IS_FINITE(x) ((x) * 0 == 0)

// One of a path's random streams, whose blocks of four are made as they are needed.
struct Stream {
  u64 path, next;
  unsigned number;
  real drawn[4];
};

// Many copies of the generator would not fit the instruction cache.
#if NOISES + START_NORMALS > 16
static __device__ __noinline__
#else
DEVICE
#endif
void refill(char* memory, Stream& stream, bool is_normal) {
  real c[21], p[2] = {F((word)stream.path), F((word)(stream.path >> 32))}, s[1] = {F((word)(stream.next / 4))};
  EACH(k, 20) c[k] = H->keys[k];
  c[20] = F(stream.number);
  if (is_normal) normals(c, 0, p, s, 0, stream.drawn); else uniforms(c, 0, p, s, 0, stream.drawn);
}

DEVICE Stream open(char* memory, u64 i, unsigned number, u64 first) {
  Stream stream = {(H->first_row + i) % H->group_paths, first, number, {0, 0, 0, 0}};
  if (first % 4) refill(memory, stream, true);
  return stream;
}

DEVICE real draw(char* memory, Stream& stream, bool is_normal) {
  unsigned k = stream.next % 4;
  if (k == 0) refill(memory, stream, is_normal);
  stream.next++;
  return k == 0 ? stream.drawn[0] : k == 1 ? stream.drawn[1] : k == 2 ? stream.drawn[2] : stream.drawn[3];
}

#define LOAD                                                    \
  real p[COLUMNS + 1], s[ROWS], o[OBSERVABLES + 1] = {0};       \
  const real *c = AT(real, constants), *u = AT(real, shared);   \
  EACH(k, COLUMNS) p[k] = AT(real, columns)[k * H->paths + i];  \
  EACH(k, ROWS) s[k] = VALUE(k);
#define STORE EACH(k, ROWS) VALUE(k) = s[k];

// Result 0 is the first path that starts beyond a wall.
KERNEL(start, H->paths) {
  LOAD
  real z[START_NORMALS + START_UNIFORMS + 1];
  Stream first = open(memory, i, STREAM_START_NORMALS, 0), second = open(memory, i, STREAM_START_UNIFORMS, 0);
  EACH(k, START_NORMALS) z[k] = draw(memory, first, true);
  EACH(k, START_UNIFORMS) z[START_NORMALS + k] = draw(memory, second, false);
  start_program(c, u, p, s, z, o);
  if (o[0] != 0) atomicMin(&H->results[0], first.path);
  STORE
}

// `count` steps from step `first`.
KERNEL(step, H->paths) {
  LOAD
  real z[NOISES + AREAS + BARRIER_DRAWS + 1];
  Stream increments = open(memory, i, STREAM_BROWNIAN, H->first * NOISES), areas = open(memory, i, STREAM_AREAS, H->first * AREAS);
  Stream others = open(memory, i, STREAM_BARRIERS, H->first * BARRIER_DRAWS);
  for (u64 left = H->count; left > 0 && !(CAN_STOP && IS_FINITE(s[STOP_TIME])); left--, u += STEP_WIDTH) {
    EACH(k, NOISES) z[k] = draw(memory, increments, true);
    EACH(k, AREAS) z[NOISES + k] = draw(memory, areas, true);
    EACH(k, BARRIER_DRAWS) z[NOISES + AREAS + k] = draw(memory, others, true);
    step_program(c, u, p, s, z, o);
  }
  STORE
}

#if IS_ADAPTIVE
// Up to `count` attempts toward the elapsed time in `extra`. Result 0 is cleared if a path is not there yet.
KERNEL(walk, H->paths) {
  LOAD
  real until = (real)__longlong_as_double(H->extra);
  for (u64 left = H->count; s[ELAPSED] < until && s[OUTCOME] == 0; left--) {
    if (left == 0) { H->results[0] = 0; break; }
    step_program(c, u, p, s, 0, o);
  }
  STORE
}
#endif

#define REPEAT(name) KERNEL(name, H->paths) { LOAD for (u64 left = H->count; left > 0; left--) name##_program(c, u, p, s, 0, o); STORE }
REPEAT(bisect)
REPEAT(settle)
REPEAT(interpolate)

KERNEL(observe, H->paths) {
  LOAD
  observe_program(c, u, p, s, 0, o);
  EACH(k, OBSERVABLES) VALUE(ROWS + k) = o[k];
}

// As `Block::mark_failures`, for the states and `count` observables, after `first` steps.
KERNEL(mark, H->paths) {
  bool is_lost = false, has_failed = false;
  for (u64 k = 0; k < STATES; k++) is_lost |= !IS_FINITE(VALUE(k));
  for (u64 k = 0; k < STATES + H->count; k++) {
    real& value = VALUE(k < STATES ? k : k - STATES + ROWS);
    if (is_lost || !IS_FINITE(value)) value = F(NAN_BITS), has_failed = true;
  }
  if (has_failed && AT(u64, noticed)[i] == 0) AT(u64, noticed)[i] = H->first + 1;
}

// The results are the first failed path, and then the failures, the stops and the attempts.
KERNEL(tally, (H->paths + 255) / 256) {
  u64 sums[3] = {0, 0, 0}, end = 256 * i + 256 < H->paths ? 256 * i + 256 : H->paths;
  for (i *= 256; i < end; i++) {
    if (!AT(u64, noticed)[i]) sums[1] += CAN_STOP && IS_FINITE(VALUE(STOP_TIME));
    else if (sums[0]++ == 0) atomicMin(&H->results[0], i);
    if (IS_ADAPTIVE) sums[2] += (u64)VALUE(ATTEMPTS);
  }
  EACH(k, 3) atomicAdd(&H->results[k + 1], sums[k]);
}

// The rest repeats `statistics/` operation for operation, and a test holds the two to the same bits.
struct Moments { double count, scale, mean, second, third, fourth, min, max; };

// Sixteen interleaved sums of the deviations' powers. Power 0 stands for the plain deviations, from `mean`.
DEVICE double sum(const double* x, int count, double inverse, double mean, int power) {
  double parts[16] = {0};
  int whole = count / 16 * 16;
  for (int k = 0; k < count + 1; k++) {
    if (k == whole) for (int half = 8; half > 0; half /= 2) for (int j = 0; j < half; j++) parts[j] += parts[j + half];
    if (k == count) break;
    double gap = x[k] * inverse - mean, square = gap * gap;
    parts[k < whole ? k % 16 : 0] += power == 0 ? gap : power == 2 ? square : power == 3 ? square * gap : square * square;
  }
  return parts[0];
}

// Of row `first`, for each run of 256 paths.
KERNEL(leaves, (H->paths + 255) / 256) {
  double x[256], nan = __longlong_as_double(0x7ff8000000000000ll);
  Moments& m = AT(Moments, moments)[i];
  int count = 0;
  for (u64 end = 256 * i + 256, k = 256 * i; k < end && k < H->paths; k++) {
    double value = AT(real, values)[H->first * H->paths + k];
    if (IS_FINITE(value)) x[count++] = value;
  }
  if (count == 0) { m = Moments{0, 1, nan, 0, 0, 0, nan, nan}; return; }
  double min = x[0], max = x[0];
  for (int k = 0; k < count; k++) min = fmin(min, x[k]), max = fmax(max, x[k]);
  double scale = __longlong_as_double(__double_as_longlong(fmin(fmax(fmax(fabs(min), fabs(max)), 1e-300), 1e300)) >> 52 << 52);
  double inverse = 1 / scale, mean = x[0] * inverse + sum(x, count, inverse, x[0] * inverse, 0) / count;
  m = Moments{(double)count, scale, mean, sum(x, count, inverse, mean, 2), sum(x, count, inverse, mean, 3), sum(x, count, inverse, mean, 4), min, max};
}

DEVICE Moments rescaled(Moments m, double scale) {
  double ratio = m.scale / scale, square = ratio * ratio;
  return Moments{m.count, scale, m.mean * ratio, m.second * square, m.third * square * ratio, m.fourth * square * square, m.min, m.max};
}

// One level of the tree: `count` pairs that lie `first` apart.
KERNEL(merge, H->count) {
  Moments &left = AT(Moments, moments)[2 * i * H->first], right = (&left)[H->first];
  if (left.count == 0 || right.count == 0) { if (left.count == 0) left = right; return; }
  double scale = fmax(left.scale, right.scale), count = left.count + right.count;
  Moments a = rescaled(left, scale), b = rescaled(right, scale);
  double p = a.count / count, q = b.count / count, gap = b.mean - a.mean, between = gap * gap * p * q * count;
  left = Moments{count, scale, a.mean + gap * q, a.second + b.second + between,
                 a.third + b.third + between * gap * (p - q) + 3 * gap * (p * b.second - q * a.second),
                 a.fourth + b.fourth + gap * gap * (between * (p * p - p * q + q * q) + 6 * (p * p * b.second + q * q * a.second)) +
                     4 * gap * (p * b.third - q * a.third),
                 fmin(a.min, b.min), fmax(a.max, b.max)};
}

// Counts row `first` in buckets that ignore the lowest `count` bits. Result 1 is the number of buckets; past `extra`
// the table, which is four times that size, is void. A bucket keeps its highest key and the complement of its lowest.
struct Bucket { u64 tag, high, not_low, count; };
KERNEL(sketch, H->paths) {
  double value = VALUE(H->first);
  if (!IS_FINITE(value)) return;
  u64 bits = (u64)__double_as_longlong(value + 0.0), key = bits ^ ((u64)((long long)bits >> 63) | 1ull << 63);
  u64 tag = (key >> H->count) + 1, at = tag * 0x9E3779B97F4A7C15ull >> 32;
  for (; *(volatile u64*)&H->results[1] <= H->extra; at++) {
    Bucket& bucket = AT(Bucket, table)[at % (4 * H->extra)];
    u64 found = atomicCAS(&bucket.tag, 0ull, tag);
    if (found == 0) atomicAdd(&H->results[1], 1ull);
    if (found != 0 && found != tag) continue;
    atomicMax(&bucket.high, key), atomicMax(&bucket.not_low, ~key), atomicAdd(&bucket.count, 1ull);
    return;
  }
}
