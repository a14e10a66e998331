// A session, as far as the hot path needs it.
#ifndef TENSORD_TORCH_CSRC_LINK_H_
#define TENSORD_TORCH_CSRC_LINK_H_

#include <cstdint>
#include <memory>

#include "python.h"

namespace tensord::core {

// Appends to the list of pending commands of a session's `Pipeline`, whose own thread sends them.
// Each of the session's buffers holds the link, and the link holds the session.
class Link {
 public:
  // The one link of a `ClientSession`.
  static std::shared_ptr<Link> To(const py::handle& session);

  explicit Link(const py::handle& session);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  const py::object& session() const { return session_; }

  // Runs no Python code, and so cannot be interrupted.
  void Append(const py::bytes& commands) const;
  void Release(uint64_t handle) const;
  // Follows Append. Wakes the sender or waits for it, if that is due.
  void Attend(const py::bytes& commands) const;

 private:
  py::object session_, pipeline_, pending_, live_arrays_;
};

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_LINK_H_
