// What else PyTorch asks of an accelerator: pinned memory, generators and resizing.
#ifndef TENSORD_TORCH_CSRC_HOOKS_H_
#define TENSORD_TORCH_CSRC_HOOKS_H_

namespace tensord::core {

void RegisterHooks();

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_HOOKS_H_
