#include "link.h"

#include <array>
#include <cstring>
#include <unordered_map>

namespace tensord::core {
namespace {

constexpr Py_ssize_t kBulkyBytes = 4096;  // As in pipeline.py.

auto& Links() {
  static auto* links = new std::unordered_map<PyObject*, std::weak_ptr<Link>>;
  return *links;
}

}  // namespace

std::shared_ptr<Link> Link::To(const py::handle& session) {
  if (std::shared_ptr<Link> known = Links()[session.ptr()].lock()) return known;
  auto link = std::make_shared<Link>(session);
  Links()[session.ptr()] = link;
  return link;
}

Link::Link(const py::handle& session)
    : session_(py::reinterpret_borrow<py::object>(session)),
      pipeline_(session.attr("pipeline")),
      pending_(pipeline_.attr("pending")),
      live_arrays_(session.attr("live_arrays")) {}

Link::~Link() { Links().erase(session_.ptr()); }

void Link::Append(const py::bytes& commands) const {
  if (PyList_Append(pending_.ptr(), commands.ptr()) != 0) throw py::error_already_set();
}

void Link::Release(uint64_t handle) const {
  std::array<char, 11> command = {0x12, 9, 0x11};  // As wire.release writes it.
  std::memcpy(&command[3], &handle, sizeof(handle));
  Append(py::bytes(command.data(), command.size()));
}

void Link::Attend(const py::bytes& commands) const {
  static const py::handle alarm = PyUnicode_InternFromString("alarm");
  if (PyBytes_GET_SIZE(commands.ptr()) >= kBulkyBytes) {
    pipeline_.attr("attend_to_bulk")();
  } else if (PyList_GET_SIZE(pending_.ptr()) >=
             PyLong_AsSsize_t(py::getattr(pipeline_, alarm).ptr())) {
    pipeline_.attr("attend")();
  }
  // A NumPy array may be looking at what the commands write.
  if (PySet_GET_SIZE(live_arrays_.ptr()) > 0) session_.attr("synchronize")();
}

}  // namespace tensord::core
