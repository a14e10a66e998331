// Finishes attention_decode.cuh, from `count` parts for each of the heads of all examples.
KERNEL(const float* parts, Result* out, float* statistics, const Strides of_out, const int rows,
       const int heads, const int size, const int count) {
  const int job = FirstOfGrid(), row = job / size;
  if (row >= rows) return;
  Attended::Merged(parts + row * count * (size + 2), count, size, job % size)
      .Finish(out + of_out.At(row, heads), statistics + 2 * row, job % size);
}
