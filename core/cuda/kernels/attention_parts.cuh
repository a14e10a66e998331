// One query's attention to some of the keys is a part: `size` weighted sums of values, then the
// highest score, then the total of the weights, which are exponentials of the scores less that.

struct Strides {
  int64_t batch, head, position;

  int64_t At(int row, int heads) const { return row / heads * batch + row % heads * head; }
};

inline float ShiftFor(float highest) { return highest == -Infinity() ? 0 : highest; }

// One element of a part.
struct Attended {
  float sum, highest, total;

  // Of `count` parts that follow each other.
  static Attended Merged(const float* parts, int count, int size, int element) {
    Attended all = {0, -Infinity(), 0};
    for (int p = 0; p < count; ++p) all.highest = fmax(all.highest, parts[p * (size + 2) + size]);
#pragma unroll 4
    for (int p = 0; p < count; ++p) {
      const float* part = parts + p * (size + 2);
      const float share = exp(part[size] - ShiftFor(all.highest));
      all.sum = fmaf(part[element], share, all.sum);
      all.total = fmaf(part[size + 1], share, all.total);
    }
    return all;
  }

  void WriteTo(float* part, int size, int element) const {
    part[element] = sum;
    if (element != 0) return;
    part[size] = highest;
    part[size + 1] = total;
  }

  void Finish(Result* output, float* statistics, int element) const {
    output[element] = Narrow<Result>(total == 0 ? 0 : sum / total);
    if (element == 0) Store(statistics, Pack<float, 2>{ShiftFor(highest), log(total)});
  }
};
