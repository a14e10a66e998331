// Sums up a task's guards in device memory, as its every thread would be slow to read the host's.
struct Guards {
  const Fault* each[kGuards];
};

KERNEL(int* called_off, const Guards guards, const int count, const int is_first) {
  if (threadIdx.x > 0) return;
  int64_t raised = is_first ? 0 : *called_off;
  for (int i = 0; i < count; ++i) raised |= guards.each[i]->raised;
  *called_off = raised != 0;
}
