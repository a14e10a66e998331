// Copies faults between a graph's own and those of one launch of it. With `lowers`, it moves those
// that have been raised.
struct Relay {
  Fault *from, *to;
};

struct Relays {
  Relay each[kRelays];
};

KERNEL(const Relays relays, const int count, const int lowers) {
  if (threadIdx.x >= count) return;
  const auto [from, to] = relays.each[threadIdx.x];
  if (lowers && from->raised == 0) return;
  *to = *from;
  if (lowers) *from = {};
}
