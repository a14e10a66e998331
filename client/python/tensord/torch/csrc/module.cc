// The Python module. `_native.py` builds it from all the files of this folder.
#include <pybind11/stl.h>

#include <cstdint>
#include <string>

#include "allocator.h"
#include "arguments.h"
#include "guard.h"
#include "hooks.h"
#include "kernel.h"
#include "python.h"

namespace tensord::core {
namespace {

void Install(const py::module_& module) {
  callbacks = module.inc_ref();
  RegisterAllocator();
  RegisterGuard();
  RegisterHooks();
}

// The session, the handle and the byte offset of a storage, or None.
py::object Find(const py::handle& storage) {
  const auto [buffer, byte_offset] = Locate(Implementation<c10::StorageImpl>(storage).data());
  if (buffer == nullptr) return py::none();
  return py::make_tuple(buffer->link->session(), buffer->handle, byte_offset);
}

// Gives an empty storage the buffer with this handle.
void Attach(const py::handle& storage, const py::handle& session, uint64_t handle, size_t bytes) {
  auto& impl = Implementation<c10::StorageImpl>(storage);
  const c10::Storage owner = Adopt({Link::To(session), handle, impl.device().index()}, bytes);
  impl.set_data_ptr_noswap(owner.set_data_ptr({}));
  impl.set_allocator(owner.allocator());
  impl.set_resizable(true);
  impl.set_nbytes(bytes);
}

}  // namespace

PYBIND11_MODULE(tensord_core, module) {
  module.def("install", &Install);
  module.def("find", &Find);
  module.def("split_arguments", &SplitArguments);
  module.def("attach", &Attach);
  module.def("current_device", [] { return int{CurrentDevice()}; });
  module.def("set_device_count",
             [](int count) { SetDeviceCount(static_cast<c10::DeviceIndex>(count)); });
  module.def("add_kernel", [](const std::string& op, bool any_size, bool reads_numbers,
                              uint64_t name) { AddKernel(op, {any_size, reads_numbers}, name); });
  module.def("add_metadata_kernel", &AddMetadataKernel);
  module.def("remember", &Remember);
  module.def("set_bypass", &SetBypass);
  module.def("set_building", &SetBuilding);
  module.def("scalar_type", [](const py::handle& tensor) {
    return static_cast<int>(Implementation<c10::TensorImpl>(tensor).dtype().toScalarType());
  });
}

}  // namespace tensord::core
