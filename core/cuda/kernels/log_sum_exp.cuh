// The highest element of a row, and the sum of the exponentials of all less that. The variant
// defines Total, which is wider than Wide for a very long row.
struct Exponentials {
  Wide highest, total;
};

// What to subtract from elements whose highest is this. Two infinities would give NaN.
inline Wide ShiftFor(Wide highest) { return highest == -Infinity() ? 0 : highest; }

// In one pass, by rescaling the sum whenever the highest element grows.
inline Exponentials ExponentialsOf(const Row& row, int width) {
  Wide highest = -Infinity();
  Total total = 0;
  row.ForEach(-Infinity(), [&](const Pack<Wide>& x, Index, int) {
    const Wide before = highest;
#pragma unroll
    for (const Wide each : x.lanes) highest = fmax(highest, each);
    Wide sum = 0;
#pragma unroll
    for (const Wide each : x.lanes) sum += exp(each - ShiftFor(highest));
    total = total * exp(before - ShiftFor(highest)) + sum;
  });
  const Wide shift = ShiftFor(TeamMax(highest, width));
  return {shift, TeamSum(static_cast<Wide>(total) * exp(highest - shift), width)};
}
