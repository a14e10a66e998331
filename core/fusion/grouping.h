// Decides which launches of a window share a kernel, and in what order the kernels run.
#ifndef CORE_FUSION_GROUPING_H_
#define CORE_FUSION_GROUPING_H_

#include <vector>

#include "core/fusion/window.h"

namespace tensord {

struct Group {
  std::vector<int> members;  // Launches, in their own order.
  std::vector<int> stored;   // Those of them whose results are seen outside the group.
};

// A launch that is in no group has results that nothing can see, and cannot fail.
std::vector<Group> FormGroups(const Window& window);

}  // namespace tensord

#endif  // CORE_FUSION_GROUPING_H_
