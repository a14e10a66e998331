// An elementwise program. With several lanes, each step of the innermost axis covers that many.
KERNEL(VERDICT PARAMETERS Result* out, Fault* fault, const Axes axes) {
  RETURN_IF_CALLED_OFF;
  for (Index i = FirstOfGrid(); i < axes.count; i += StepOfGrid()) {
    const Offsets at = axes.Locate(i);
    Loaded x = LOAD(at);
    Pack<Result> results;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) results.lanes[lane] = COMPUTE(x, lane);
    STORE(x, at)
    Store(out + at.of[kOperands - 1], results);
  }
}
