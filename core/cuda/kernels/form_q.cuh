// orgqr for many small matrices, which cuSOLVER would take one by one. Each thread applies all the
// reflectors of a matrix to one column of the identity.
template <typename T>
T Conjugated(T x) {
  if constexpr (kIsComplex<T>) x.im = -x.im;
  return x;
}

KERNEL(const Result* reflectors, const Result* taus, Result* out, const Index columns,
       const int rows, const int cols, const int count) {
  for (Index job = FirstOfGrid(); job < columns; job += StepOfGrid()) {
    const Index matrix = job / cols;
    const int col = job % cols;
    Result* q = out + job * rows;
    for (int i = 0; i < rows; ++i) q[i] = Result(i == col ? 1 : 0);
    for (int k = Smaller(col, count - 1); k >= 0; --k) {
      const Result* v = reflectors + (matrix * cols + k) * rows;
      Result dot = q[k];
      for (int i = k + 1; i < rows; ++i) dot = dot + Conjugated(v[i]) * q[i];
      const Result step = taus[matrix * count + k] * dot;
      q[k] = q[k] - step;
      for (int i = k + 1; i < rows; ++i) q[i] = q[i] - step * v[i];
    }
  }
}
