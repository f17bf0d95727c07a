// The examples' algorithms as one would write them in OpenCL C, without checks.
#pragma OPENCL FP_CONTRACT OFF

#define TILE 16
#define GROUP 256

kernel void stream(global const float4 *restrict in, global float4 *restrict out, int n)
{
    int i = get_global_id(0);
    if (i < n) out[i] = 2.0f * in[i];
}

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void matrix_product(int n, global const float *restrict a, global const float *restrict b,
                           global float *restrict c)
{
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0.0f;
        b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void reduction(global const float *restrict values, int n, global float *restrict results)
{
    local float partial[GROUP];
    int item = get_local_id(0), stride = get_global_size(0);
    float own = 0.0f;
    for (int i = get_global_id(0); i < n; i += stride) own += values[i];
    partial[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int width = GROUP / 2; width > 0; width >>= 1) {
        if (item < width) partial[item] += partial[item + width];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (item == 0) results[get_group_id(0)] = partial[0];
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void histogram(global const uchar *restrict bytes, int n, global uint *restrict bins)
{
    local uint counts[GROUP];
    int bin = get_local_id(0), stride = get_global_size(0);
    counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += stride) atomic_inc(&counts[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[bin], counts[bin]);
}

kernel void mandelbrot(float left, float top, float pitch, uint limit, global uint *restrict out)
{
    int x = get_global_id(0), y = get_global_id(1);
    float c_re = left + x * pitch, c_im = top + y * pitch, re = 0.0f, im = 0.0f;
    uint steps = 0;
    while (steps < limit && re * re + im * im <= 4.0f) {
        float next = re * re - im * im + c_re;
        im = 2.0f * re * im + c_im;
        re = next;
        steps++;
    }
    out[y * get_global_size(0) + x] = steps;
}
