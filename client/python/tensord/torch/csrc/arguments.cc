#include "arguments.h"

#include <c10/util/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "allocator.h"

namespace tensord::core {
namespace {

py::bytes BytesOf(const std::vector<int64_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(words[0])};
}

std::optional<int64_t> AsInteger(const py::handle& arg) {
  if (!PyLong_CheckExact(arg.ptr())) return std::nullopt;
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(arg.ptr(), &overflow);
  return overflow == 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

py::object SplitArguments(const py::list& args, const py::type& tensor_type) {
  std::shared_ptr<Link> link;
  int device = 0;
  ska::flat_hash_map<uint64_t, int64_t> firsts(2 * args.size());
  std::vector<int64_t> handles, words;
  py::list others;
  for (size_t position = 0; position < args.size(); ++position) {
    const py::handle arg = PyList_GET_ITEM(args.ptr(), position);
    const bool is_tensor =
        PyObject_TypeCheck(arg.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type.ptr()));
    const auto* tensor = is_tensor ? &Implementation<c10::TensorImpl>(arg) : nullptr;
    const auto [buffer, start] =
        is_tensor && tensor->has_storage() ? Locate(tensor->storage().data()) : Location();
    if (buffer != nullptr) {
      if (link == nullptr) link = buffer->link;
      if (link != buffer->link) return py::none();
      device = int{buffer->device};
      const auto [first, is_new] = firsts.emplace(buffer->handle, position);
      if (is_new) handles.push_back(static_cast<int64_t>(buffer->handle));
      words.insert(words.end(), {first->second, start, tensor->storage_offset()});
      for (const c10::IntArrayRef part : {tensor->sizes(), tensor->strides()})
        words.insert(words.end(), part.begin(), part.end());
    } else if (const std::optional<int64_t> integer = AsInteger(arg)) {
      words.push_back(*integer);
    } else {
      others.append(arg);
    }
  }
  if (link == nullptr) return py::none();
  return py::make_tuple(link->session(), device, BytesOf(handles), BytesOf(words), others);
}

}  // namespace tensord::core
