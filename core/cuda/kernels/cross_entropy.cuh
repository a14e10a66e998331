// See tuned::CrossEntropy.
KERNEL_WITH_BLOCKS(2)
(const Result* logits, const int64_t* labels, float* losses, float* statistics, Fault* fault,
 const Index rows, const Index classes, const Index stride, const int64_t label_stride,
 const int width) {
  ForEachRow(rows, classes, width, [&](Index r, Index length) {
    const Exponentials all = ExponentialsOf(Row(logits, r * stride, length, width), width);
    if (length == 0 || threadIdx.x % width != 0) return;
    const float rest = log(all.total);
    Store(statistics + 2 * int64_t(r), Pack<float, 2>{all.highest, rest});
    const int64_t label = labels[r * label_stride];
    const bool is_class = static_cast<uint64_t>(label) < classes;
    if (!is_class) *fault = {1, label};
    losses[r] = is_class ? rest - (Widen(logits[r * stride + label]) - all.highest) : 0;
  });
}
