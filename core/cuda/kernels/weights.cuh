// Weights as they are stored, kLanes at a time. The variant defines Weight, which is uint8_t for
// pairs of 4 bits, and kAligned, without which they are read one by one.

constexpr bool kNibbles = kLanes == 32;  // A pack of those fills 16 bytes.
constexpr int kPerElement = kNibbles ? 2 : 1;
// They are widened in chunks of this many, which saves registers.
constexpr int kChunk = 8;

template <int kCount, typename T>
Pack<T, kCount> LoadAnywhere(const T* first) {
  if constexpr (kAligned) return Load<kCount>(first);
  Pack<T, kCount> pack;
#pragma unroll
  for (int i = 0; i < kCount; ++i) pack.lanes[i] = first[i];
  return pack;
}

template <typename T = Weight>
struct Weights {
  Pack<T, kLanes / kPerElement> stored;

  static Weights At(const T* row, int first) {
    return {LoadAnywhere<kLanes / kPerElement>(row + first / kPerElement)};
  }

  float operator[](int i) const {
    if constexpr (kNibbles) {
      const auto words = __builtin_bit_cast(Pack<uint32_t, kLanes / 8>, stored);
      const int place = i % 4 * 4;
      return LevelIn(words.lanes[i / 8] >> i % 8 / 4 * 16 & 0xF << place, place, 8);
    } else {
      return Widen(stored.lanes[i]);
    }
  }
};
