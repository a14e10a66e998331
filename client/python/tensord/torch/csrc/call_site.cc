#include "call_site.h"

#include <c10/util/flat_hash_map.h>

#include <utility>

#include "python.h"

// This must follow Python.h.
#include <frameobject.h>

namespace tensord::core {
namespace {

// See `call_sites.classify`. An entry goes with its code object, whose address another may get.
int64_t Classify(const py::object& code) {
  static auto& known = *new ska::flat_hash_map<PyObject*, std::pair<py::weakref, int64_t>>;
  if (const auto found = known.find(code.ptr()); found != known.end()) return found->second.second;
  const auto number = Callback<int64_t>("classify", code);
  py::weakref reference(
      code, py::cpp_function([key = code.ptr()](const py::handle&) { known.erase(key); }));
  known[code.ptr()] = {std::move(reference), number};
  return number;
}

int BytecodeOffset(PyFrameObject* frame) {
#if PY_VERSION_HEX >= 0x030B0000
  return PyFrame_GetLasti(frame);
#else
  return frame->f_lasti * 2;
#endif
}

template <typename T>
py::object Owned(T* object) {
  return py::reinterpret_steal<py::object>(reinterpret_cast<PyObject*>(object));
}

}  // namespace

uint64_t CurrentSite(uint64_t name) {
  auto held = py::reinterpret_borrow<py::object>(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (held) {
    auto* frame = reinterpret_cast<PyFrameObject*>(held.ptr());
    const int64_t number = Classify(Owned(PyFrame_GetCode(frame)));
    if (number > 0) return name + number + BytecodeOffset(frame);
    if (number < 0) name = -number;
    held = Owned(PyFrame_GetBack(frame));
  }
  return name;
}

}  // namespace tensord::core
