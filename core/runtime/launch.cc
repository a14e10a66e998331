#include "core/runtime/launch.h"

#include <variant>

namespace tensord {
namespace {

bool IsPlainMap(const Launch& launch) {
  const auto* map = std::get_if<MapKernel>(&launch.task.kernel);
  return map != nullptr && !map->combine;
}

bool IsCopy(const Launch& launch) {
  if (!IsPlainMap(launch)) return false;
  const Program& program = std::get<MapKernel>(launch.task.kernel).program;
  return program.instructions().size() == 1 && program[0].opcode == Opcode::kLoad;
}

}  // namespace

bool AbsorbCopy(Launch& producer, const Launch& copy) {
  // These two launches must be the only owners of the result, and the first its only writer.
  if (producer.writes.use_count() != 2 || !IsPlainMap(producer) || !IsCopy(copy) ||
      copy.reads[0] != producer.writes ||
      copy.task.inputs[0].layout != producer.task.output.layout ||
      &copy.writes->device() != &producer.writes->device()) {
    return false;
  }
  const Layout& target = copy.task.output.layout;
  for (size_t i = 0; i < producer.reads.size(); ++i) {
    const Layout& read = producer.task.inputs[i].layout;
    if (producer.reads[i] == copy.writes && read != target && RangesIntersect(read, target)) {
      return false;
    }
  }
  producer.task.output = copy.task.output;
  producer.writes = copy.writes;
  return true;
}

}  // namespace tensord
