// The kernels around the printed programs: one thread for each path, with the time loop in registers. No method is here.

// The start of the memory, as `Header` in device.rs writes it. The offsets are in bytes.
struct Header {
  u64 paths, first_row, group_paths, constants, shared, columns, values, noticed;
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
// Unrolled loops keep a path's arrays in registers. Arrays that could never fit there would only cost NVRTC's time.
#define UNROLLED(k, count) _Pragma("unroll") for (int k = 0; k < (count); k++)
#if ROWS + OBSERVABLES + COLUMNS + NOISES + AREAS + BARRIER_DRAWS + START_NORMALS + START_UNIFORMS <= 128
#define EACH UNROLLED
#else
#define EACH(k, count) _Pragma("unroll 1") for (int k = 0; k < (count); k++)
#endif
#define IS_FINITE(x) ((x) * 0 == 0)

// One of a path's random streams, whose blocks of four are made as they are needed.
struct Stream {
  u64 path, next;
  unsigned number;
  real drawn[4];
};

// Many copies of the generator would not fit the instruction cache.
#if NOISES + START_NORMALS > 16
APART
#else
DEVICE
#endif
void refill(char* memory, Stream& stream, bool is_normal) {
  real c[21], p[2] = {F((word)stream.path), F((word)(stream.path >> 32))}, s[1] = {F((word)(stream.next / 4))};
  UNROLLED(k, 20) c[k] = H->keys[k];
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

#if !IS_ADAPTIVE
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
#else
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

// A program that the model lacks is an empty macro, and its kernel is never launched.
#define REPEAT(name) KERNEL(name, H->paths) { LOAD for (u64 left = H->count; left > 0; left--) name##_program(c, u, p, s, 0, o); STORE }
#ifndef bisect_program
REPEAT(bisect)
#endif
#ifndef settle_program
REPEAT(settle)
#endif
#ifndef interpolate_program
REPEAT(interpolate)
#endif

#ifndef observe_program
KERNEL(observe, H->paths) {
  LOAD
  observe_program(c, u, p, s, 0, o);
  EACH(k, OBSERVABLES) VALUE(ROWS + k) = o[k];
}
#endif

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
  UNROLLED(k, 3) atomicAdd(&H->results[k + 1], sums[k]);
}
