// Moves the faults that a graph has raised to those of this launch of it, and lowers its own.
struct Relay {
  Fault *from, *to;
};

struct Relays {
  Relay each[kRelays];
};

KERNEL(const Relays relays, const int count) {
  if (threadIdx.x >= count) return;
  const auto [from, to] = relays.each[threadIdx.x];
  if (from->raised == 0) return;
  *to = *from;
  *from = {};
}
