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
  if (!IsPlainMap(producer) || !IsCopy(copy)) return false;
  const std::shared_ptr<Storage>& result = producer.writes[0];
  // These two launches must be the only owners of the result, and the first its only writer.
  if (result.use_count() != 2 || copy.reads[0] != result ||
      Region(copy.task.inputs[0]) != producer.task.output() ||
      &copy.writes[0]->device() != &result->device()) {
    return false;
  }
  const Region& target = copy.task.output();
  for (size_t i = 0; i < producer.reads.size(); ++i) {
    const Region& read = producer.task.inputs[i];
    if (producer.reads[i] == copy.writes[0] && read != target && RangesIntersect(read, target)) {
      return false;
    }
  }
  producer.task.outputs = copy.task.outputs;
  producer.writes = copy.writes;
  return true;
}

}  // namespace tensord
