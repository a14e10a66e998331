// Softmax along contiguous rows, or with kLog its logarithm.
KERNEL_WITH_BLOCKS(2)
(const Result* in, Result* out, const Index rows, const Index row_length, const int width) {
  ForEachRow(rows, row_length, width, [&](Index r, Index length) {
    const Row row(in, r * length, length, width);
    const Exponentials all = ExponentialsOf(row, width);
    const Wide scale = kLog ? log(all.total) : 1 / all.total;
    row.ForEach(0, [&](Pack<Wide> x, Index place, int) {
#pragma unroll
      for (Wide& each : x.lanes)
        each = kLog ? each - all.highest - scale : exp(each - all.highest) * scale;
      row.Write(out + r * length, place, x);
    });
  });
}
