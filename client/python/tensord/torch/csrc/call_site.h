// The user's source line, for late errors.
#ifndef TENSORD_TORCH_CSRC_CALL_SITE_H_
#define TENSORD_TORCH_CSRC_CALL_SITE_H_

#include <cstdint>

namespace tensord::core {

// What `call_sites.current(name)` returns in Python, at a fraction of the cost.
uint64_t CurrentSite(uint64_t name);

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_CALL_SITE_H_
