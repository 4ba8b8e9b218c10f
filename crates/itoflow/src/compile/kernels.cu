// What the printed kernels are made of, and the two that serve every model. No method and no row's number is here.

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
#if UNROLLS
#define EACH UNROLLED
#else
#define EACH(k, count) _Pragma("unroll 1") for (int k = 0; k < (count); k++)
#endif
#define IS_FINITE(x) ((x) * 0 == 0)

#define LOAD                                                    \
  real p[COLUMNS + 1], s[CARRIED];                              \
  const real *c = AT(real, constants), *u = AT(real, shared);   \
  EACH(k, COLUMNS) p[k] = AT(real, columns)[k * H->paths + i];  \
  EACH(k, CARRIED) s[k] = VALUE(k);
#define STORE EACH(k, CARRIED) VALUE(k) = s[k];

// One of a path's random streams, whose blocks of four are made as they are needed.
struct Stream {
  u64 path, next;
  unsigned number;
  real drawn[4];
};

#if INLINES_DRAWS
DEVICE
#else
APART
#endif
void refill(char* memory, Stream& stream, bool is_normal) {
  real c[21];
  UNROLLED(k, 20) c[k] = AT(real, keys)[k];
  c[20] = F(stream.number);
  real p[2] = {F((word)stream.path), F((word)(stream.path >> 32))};
  real s[1] = {F((word)(stream.next / 4))};
  if (is_normal) normals(c, 0, p, s, 0, stream.drawn);
  else uniforms(c, 0, p, s, 0, stream.drawn);
}

DEVICE Stream open(char* memory, u64 i, unsigned number, u64 first, bool is_normal) {
  Stream stream = {(H->first_row + i) % H->group_paths, first, number, {0, 0, 0, 0}};
  if (first % 4) refill(memory, stream, is_normal);
  return stream;
}

DEVICE real draw(char* memory, Stream& stream, bool is_normal) {
  unsigned k = stream.next % 4;
  if (k == 0) refill(memory, stream, is_normal);
  stream.next++;
  return k == 0 ? stream.drawn[0] : k == 1 ? stream.drawn[1] : k == 2 ? stream.drawn[2] : stream.drawn[3];
}

DEVICE real status(char* memory, const real* p, real* s, Status wanted) {
  real until = (real)__longlong_as_double(H->until);
  real all[Statuses];
  status_program(AT(real, status_constants), 0, p, s, &until, all);
  return all[wanted];
}

// Gives every value of a failed path the one standard NaN, as the host's blocks do, and notes the step.
KERNEL(mark, H->paths) {
  bool is_lost = false;
  for (u64 k = 0; k < STATES; k++) is_lost |= !IS_FINITE(VALUE(k));
  bool has_failed = false;
  for (u64 k = 0; k < STATES + H->checked; k++) {
    real& value = VALUE(k < STATES ? k : k - STATES + CARRIED);
    if (is_lost || !IS_FINITE(value)) {
      value = F(NAN_BITS);
      has_failed = is_lost || H->step > 0;
    }
  }
  if (has_failed && AT(u64, noticed)[i] == 0) AT(u64, noticed)[i] = H->step + 1;
}

// Finds the first failed path, and counts failures, stops and attempts. Each thread takes `iterations` paths.
KERNEL(tally, (H->paths + H->iterations - 1) / H->iterations) {
  u64 failed = 0, stopped = 0, attempts = 0;
  u64 end = (i + 1) * H->iterations;
  for (i *= H->iterations; i < end && i < H->paths; i++) {
    LOAD
    if (!AT(u64, noticed)[i]) stopped += (u64)status(memory, p, s, HasStopped);
    else if (failed++ == 0) atomicMin(&H->first_found, i);
    attempts += (u64)status(memory, p, s, Attempts);
  }
  atomicAdd(&H->failed, failed);
  atomicAdd(&H->stopped, stopped);
  atomicAdd(&H->attempts, attempts);
}
