// What a CUDA programmer would write: a thread for each path, with cuRAND's Philox. gpu.py defines F and the workload.
#include <curand_kernel.h>

#define C(value) F(value)
__device__ inline float2 normals(curandStatePhilox4_32_10_t *random, float) { return curand_normal2(random); }
__device__ inline double2 normals(curandStatePhilox4_32_10_t *random, double) { return curand_normal2_double(random); }

template <int N> __device__ inline void posterior_mean(const F (&centres)[N][2], F x, F y, F scale, F var, F &mx, F &my) {
    F logits[N], top = C(-1e30), total = mx = my = 0;
    for (int k = 0; k < N; k++) {
        F dx = x - scale * centres[k][0], dy = y - scale * centres[k][1];
        top = fmax(top, logits[k] = -(dx * dx + dy * dy));
    }
    for (int k = 0; k < N; k++) {
        F weight = exp((logits[k] - top) * (C(0.5) / var));
        total += weight, mx += weight * centres[k][0], my += weight * centres[k][1];
    }
    total = 1 / total, mx *= total, my *= total;
}

__device__ inline void velocity(F x, F y, F t, F &u, F &v) {
    const F centres[4][2] = {{2, 2}, {2, -2}, {-2, 2}, {-2, -2}};
    F var = (1 - t) * (1 - t) + C(0.09) * t * t, gain = (C(1.09) * t - 1) / var;
    posterior_mean(centres, x, y, t, var, u, v);
    u += gain * (x - t * u), v += gain * (y - t * v);
}

struct Point { F x, y, z; };
__device__ inline Point slope(Point p, F rho) { return {10 * (p.y - p.x), p.x * (rho - p.z) - p.y, p.x * p.y - C(8. / 3) * p.z}; }
__device__ inline Point plus(Point p, F h, Point k) { return {p.x + h * k.x, p.y + h * k.y, p.z + h * k.z}; }

// `start` has a row for each state. The first state's final values go to `out`.
extern "C" __global__ void simulate(const F *start, F *out, long long paths, int steps, F h) {
    long long path = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (path >= paths) return;
    F x = start[path], y = STATES > 1 ? start[paths + path] : 0, root = sqrt(h);
    curandStatePhilox4_32_10_t random;
    curand_init(0, path, 0, &random);
#if defined(OU)
    for (int k = 0; k < steps; k += 2) {
        auto z = normals(&random, h);
        x += C(-0.7) * x * h + C(1.5) * root * z.x;
        x += C(-0.7) * x * h + C(1.5) * root * z.y;
    }
#elif defined(HESTON)
    for (int k = 0; k < steps; k++) {
        auto z = normals(&random, h);
        F v = fmax(y, C(0)), vol = sqrt(v) * root;
        x += x * (C(0.05) * h + vol * z.x);
        y += 2 * (C(0.04) - v) * h + C(0.3) * vol * (C(-0.7) * z.x + C(0.714142842854285) * z.y);
    }
#elif defined(LANGEVIN)
    const F centres[5][2] = FIVE;
    for (int k = 0; k < steps; k++) {
        auto z = normals(&random, h);
        F mx, my;
        posterior_mean(centres, x, y, C(1), C(0.5625), mx, my);
        x += C(0.32) * (mx - x) * h + C(0.6) * root * z.x, y += C(0.32) * (my - y) * h + C(0.6) * root * z.y;
    }
#elif defined(TEACHER)
    for (int k = 0; k < steps; k++) {
        F a, b, c, d;
        velocity(x, y, k * h, a, b);
        velocity(x + h * a, y + h * b, k * h + h, c, d);
        x += h / 2 * (a + c), y += h / 2 * (b + d);
    }
#elif defined(LORENZ)
    Point p = {x, y, start[2 * paths + path]};
    F rho = start[3 * paths + path];
    for (int k = 0; k < steps; k++) {
        Point a = slope(p, rho), b = slope(plus(p, h / 2, a), rho), c = slope(plus(p, h / 2, b), rho), d = slope(plus(p, h, c), rho);
        p = plus(p, h / 6, plus(plus(a, 1, d), 2, plus(b, 1, c)));
    }
    x = p.x;
#endif
    out[path] = x;
}
