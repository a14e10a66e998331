// For kernels in which a team of `width` adjacent threads works on each row. The variant defines
// kHeld. If that is not 0, each thread has at most that many packs of a row and keeps them in
// registers, so memory is read once. Otherwise each pass reads the row again.

using Wide = decltype(Widen(Result()));

// Calls visit(row, length) for this team's rows. As all threads must reach the same barriers, a
// team that has none left is given row 0 with a length of 0.
template <typename Visit>
void ForEachRow(Index rows, Index length, int width, Visit visit) {
  const int teams = kThreads / width;
  for (Index first = static_cast<Index>(blockIdx.x) * teams; first < rows;
       first += static_cast<Index>(gridDim.x) * teams) {
    const Index row = first + threadIdx.x / width;
    visit(row < rows ? row : 0, row < rows ? length : 0);
  }
}

// A thread's share of a row. A row need not be aligned, as whole aligned packs are read. Those stay
// inside the allocation, whose bounds are aligned too.
class Row {
 public:
  // Lane i of a pack at `place` is element place + i - skew() of the row.
  Row(const Result* aligned, Index start, Index length, int width)
      : skew_(start % kLanes),
        packs_(aligned + (start - skew_)),
        end_(length == 0 ? 0 : skew_ + length),
        first_(threadIdx.x % width * kLanes),
        step_(width * kLanes) {
#pragma unroll
    for (int k = 0; k < kHeld; ++k) held_[k] = Fetch(first_ + k * step_);
  }

  Index skew() const { return skew_; }
  Pack<Wide> held(int k) const { return Widen(held_[k]); }

  // Calls visit(values, place, k) for each pack, with `outside` in the lanes that are not the
  // row's. `k` is for `held`.
  template <typename Visit>
  void ForEach(Wide outside, Visit visit) const {
    auto take = [&](const Pack<Result>& pack, Index place, int k) {
      if (place >= end_) return;
      Pack<Wide> values = Widen(pack);
      if (!IsInside(place, kLanes)) {
#pragma unroll
        for (int i = 0; i < kLanes; ++i) {
          if (!IsInside(place + i, 1)) values.lanes[i] = outside;
        }
      }
      visit(values, place, k);
    };
#pragma unroll
    for (int k = 0; k < kHeld; ++k) take(held_[k], first_ + k * step_, k);
    for (Index place = first_; kHeld == 0 && place < end_; place += kAhead * step_) {
      Pack<Result> ahead[kAhead];
#pragma unroll
      for (int a = 0; a < kAhead; ++a) ahead[a] = Fetch(place + a * step_);
#pragma unroll
      for (int a = 0; a < kAhead; ++a) take(ahead[a], place + a * step_, 0);
    }
  }

  // Writes a pack of another row, which has the same skew.
  void Write(Result* row, Index place, const Pack<Wide>& values) const {
    const Pack<Result> pack = Narrow<Result>(values);
    if (IsInside(place, kLanes)) return Store(row + (place - skew_), pack);
#pragma unroll
    for (int i = 0; i < kLanes; ++i) {
      if (IsInside(place + i, 1)) row[place + i - skew_] = pack.lanes[i];
    }
  }

 private:
  static constexpr int kAhead = 4;

  bool IsInside(Index place, int count) const { return place >= skew_ && place + count <= end_; }
  Pack<Result> Fetch(Index place) const {
    return place < end_ ? Load(packs_ + place) : Pack<Result>();
  }

  const Index skew_;
  const Result* const packs_;
  const Index end_, first_, step_;
  Pack<Result> held_[kHeld > 0 ? kHeld : 1];
};
