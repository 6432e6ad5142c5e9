/* Prints the most arithmetic and the most reading from memory that one core manages, as JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef float Vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

enum { trials = 20, chains = 12, steps = 1 << 19, streams = 8, stream_bytes = 1 << 26 };

static volatile float opaque = 1;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Each of these two returns how much it did. */

static double multiply_and_add(const Vector* values) {
  Vector sums[chains];
  memcpy(sums, values, sizeof sums);
  const Vector factor = values[0] + opaque;
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < chains; ++i) sums[i] = sums[i] * factor + factor;
  }
#pragma GCC unroll 12
  for (int i = 0; i < chains; ++i) opaque += 0 * sums[i][0];
  return 2.0 * steps * chains * sizeof(Vector) / sizeof(float);
}

static double read_memory(const Vector* values) {
  const size_t length = stream_bytes / sizeof(Vector);
  Vector sum = {0};
  for (size_t index = 0; index < length; ++index) {
    Vector part = {0};
#pragma GCC unroll 8
    for (size_t stream = 0; stream < streams; ++stream) part += values[stream * length + index];
    sum += part;
  }
  opaque += 0 * sum[0];
  return (double)streams * stream_bytes;
}

static double billions_per_second(double (*work)(const Vector*), const Vector* values) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const double start = seconds();
    const double amount = work(values);
    const double rate = amount / (seconds() - start) / 1e9;
    if (rate > best) best = rate;
  }
  return best;
}

int main(void) {
  const size_t bytes = (size_t)streams * stream_bytes;
  Vector* values = aligned_alloc(sizeof(Vector), bytes);
  if (values == NULL) return 1;
  /* Zeros would not do, since the system need not store them. */
  memset(values, 0x20, bytes);
  printf("{\"gflops\": %.1f, \"gigabytes\": %.1f}\n", billions_per_second(multiply_and_add, values),
         billions_per_second(read_memory, values));
  free(values);
  return 0;
}
