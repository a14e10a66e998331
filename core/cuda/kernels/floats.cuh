// Conversions between the types in memory and those that arithmetic is done in.

inline float Widen(float x) { return x; }
inline double Widen(double x) { return x; }
inline float Widen(Float16 x) { return HalfToFloat(x.bits); }
inline float Widen(BFloat16 x) { return __uint_as_float(uint32_t{x.bits} << 16); }
inline float Widen(Float8<2> x) { return HalfToFloat(x.bits << 8); }

inline float Widen(Float8<3> x) {
#ifdef HAS_FLOAT8_CONVERSION
  return HalfToFloat(E4M3ToHalf(x.bits));
#else
  return HalfToFloat(Float8Format<3>::AsHalf(x.bits)) * Float8Format<3>::kHalfScale;
#endif
}

// The integer in some bits from `place` on, which end below bit 23, less `offset`. They are made
// the digits of a float, as the instruction that converts integers is far slower.
inline float LevelIn(uint32_t bits, int place, int offset) {
  return __uint_as_float((127 + 23 - place) << 23 | bits) - ((1 << (23 - place)) + offset);
}
inline float Widen(int8_t x) { return LevelIn(static_cast<uint8_t>(x) ^ 0x80, 0, 0x80); }

template <typename T>
T Narrow(decltype(Widen(T())) x) {
  return x;
}
template <>
inline Float16 Narrow<Float16>(float x) {
  return {FloatToHalf(x)};
}
template <>
inline BFloat16 Narrow<BFloat16>(float x) {
#ifdef HAS_BFLOAT16_CONVERSION
  return {FloatToBFloat16(x)};
#else
  return {RoundedToBFloat16(__float_as_uint(x))};
#endif
}
template <>
inline Float8<2> Narrow<Float8<2>>(float x) {
  return {Float8Format<2>::Rounded(__float_as_uint(x))};
}
template <>
inline Float8<3> Narrow<Float8<3>>(float x) {
  return {Float8Format<3>::Rounded(__float_as_uint(x))};
}

inline float Infinity() { return __int_as_float(0x7F800000); }
