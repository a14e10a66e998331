// See tuned::CrossEntropyBackward.
KERNEL_WITH_BLOCKS(2)
(const Result* logits, const int64_t* labels, const float* statistics, const float* grads,
 Result* out, const Index rows, const Index classes, const Index stride, const int64_t label_stride,
 const int64_t grad_stride, const int width) {
  ForEachRow(rows, classes, width, [&](Index r, Index length) {
    const Row row(logits, r * stride, length, width);
    const float grad = grads[r * grad_stride], highest = statistics[2 * int64_t(r)],
                share = grad * exp(-statistics[2 * int64_t(r) + 1]);
    const uint64_t label = labels[r * label_stride];
    const Index labelled = (label < classes ? label : classes) + row.skew();
    row.ForEach(0, [&](Pack<float> x, Index place, int) {
#pragma unroll
      for (int i = 0; i < kLanes; ++i)
        x.lanes[i] = exp(x.lanes[i] - highest) * share - (place + i == labelled ? grad : 0);
      row.Write(out + r * classes, place, x);
    });
  });
}
