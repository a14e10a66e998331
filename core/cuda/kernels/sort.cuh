// One pass of a stable merge sort of rows. Here Result is the type of the keys.
//
// Each element finds its place in its pair of sorted runs by a binary search in the other run. With
// no `indices`, they are the positions. The last pass has no `keys_out`, and keeps `kept` of a row.
template <typename T>
bool IsBelow(T a, T b) {
  return a < b || (IsNan(b) && !IsNan(a));
}

KERNEL(const Result* keys, const int64_t* indices, Result* keys_out, int64_t* indices_out,
       const Index count, const Index length, const Index run, const Index kept,
       const bool descending) {
  for (Index i = FirstOfGrid(); i < count; i += StepOfGrid()) {
    const Index row = i / length, own = i % length, start = own / run * run;
    const bool second = own / run % 2 != 0;
    const Index other = second ? start - run : Smaller(start + run, length);
    const Result key = keys[i];
    Index low = other, high = Smaller(other + run, length);
    while (low < high) {
      const Index middle = low + (high - low) / 2;
      const Result probe = keys[row * length + middle];
      // Among equals, those of the first run come first.
      const bool swapped = descending != second;
      if (IsBelow(swapped ? key : probe, swapped ? probe : key) != second) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    const Index place = (second ? own - run : own) + (low - other);
    if (place >= kept) continue;
    if (keys_out != nullptr) keys_out[row * kept + place] = key;
    indices_out[row * kept + place] = indices != nullptr ? indices[i] : own;
  }
}
