KERNEL(int64_t* out) {
  if (threadIdx.x == 0) *out = Nanoseconds();
}
