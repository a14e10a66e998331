// The way from this library back to Python. The GIL guards all of the library's state, except
// where a comment names another lock.
#ifndef TENSORD_TORCH_CSRC_PYTHON_H_
#define TENSORD_TORCH_CSRC_PYTHON_H_

#include <pybind11/pybind11.h>

namespace tensord::core {

namespace py = pybind11;

// The module `tensord.torch._callbacks`. It is never freed, as tensors may outlive the interpreter.
inline py::handle callbacks;

// Whether a thread may still take the GIL. Destructors must ask first.
inline bool PythonIsAlive() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsInitialized() != 0 && Py_IsFinalizing() == 0;
#else
  return Py_IsInitialized() != 0 && _Py_IsFinalizing() == 0;
#endif
}

// PyTorch's Python objects are named by their `_cdata`. So the library does not link with
// PyTorch's Python bindings, and need not have been built with the same pybind11.
template <typename T>
T& Implementation(const py::handle& object) {
  static const py::handle name = PyUnicode_InternFromString("_cdata");
  return *static_cast<T*>(PyLong_AsVoidPtr(py::getattr(object, name).ptr()));
}

// Calls a function of `callbacks`. The caller need not hold the GIL, unless T is a Python object.
template <typename T = void, typename... Args>
T Callback(const char* name, const Args&... args) {
  const py::gil_scoped_acquire gil;
  return callbacks.attr(name)(args...).template cast<T>();
}

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_PYTHON_H_
