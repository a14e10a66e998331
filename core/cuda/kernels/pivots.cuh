// Turns the swaps of an LU factorization into the order of each matrix's rows.
KERNEL(const int64_t* pivots, int64_t* orders, const int64_t count, const int64_t rows,
       const int64_t swaps) {
  for (int64_t matrix = FirstOfGrid(); matrix < count; matrix += StepOfGrid()) {
    int64_t* order = orders + matrix * rows;
    for (int64_t row = 0; row < rows; ++row) order[row] = row;
    for (int64_t row = 0; row < swaps; ++row) {
      const int64_t other = Smaller(Larger<int64_t>(pivots[matrix * swaps + row], 1), rows) - 1;
      const int64_t moved = order[row];
      order[row] = order[other];
      order[other] = moved;
    }
  }
}
