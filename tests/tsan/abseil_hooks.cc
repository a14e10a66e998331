// Abseil comes prebuilt, so ThreadSanitizer cannot see its locks. These definitions take the place
// of the library's, and report what happens before and after calling them.
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include "absl/synchronization/mutex.h"

// A status is freed by an atomic count in the library, which cannot be seen either. The library
// frees it by a tail call, which may hide the caller from the first rule.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libabsl_status.so\nrace:StatusRep::Ref\n";
}

namespace absl {
namespace {

using synchronization_internal::KernelTimeout;

// The library's definition of the function that calls this.
template <typename Function>
[[gnu::noinline]] Function* Original() {
  Dl_info caller;
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

// Between two such calls nothing is checked. That covers conditions, which the library may evaluate
// on any thread.
void BeforeLock(Mutex* mutex) { __tsan_mutex_pre_lock(mutex, 0); }
void AfterLock(Mutex* mutex) { __tsan_mutex_post_lock(mutex, 0, 0); }

void BeforeWait(Mutex* mutex) {
  __tsan_mutex_pre_unlock(mutex, 0);
  __tsan_mutex_post_unlock(mutex, 0);
  BeforeLock(mutex);
}

}  // namespace

void Mutex::Dtor() { __tsan_mutex_destroy(this, 0); }

void Mutex::lock() {
  static auto* const original = Original<void(Mutex*)>();
  BeforeLock(this);
  original(this);
  AfterLock(this);
}

bool Mutex::try_lock() {
  static auto* const original = Original<bool(Mutex*)>();
  __tsan_mutex_pre_lock(this, __tsan_mutex_try_lock);
  const bool taken = original(this);
  __tsan_mutex_post_lock(this, __tsan_mutex_try_lock | (taken ? 0 : __tsan_mutex_try_lock_failed),
                         0);
  return taken;
}

void Mutex::unlock() {
  static auto* const original = Original<void(Mutex*)>();
  __tsan_mutex_pre_unlock(this, 0);
  original(this);
  __tsan_mutex_post_unlock(this, 0);
}

bool Mutex::LockWhenCommon(const Condition& cond, KernelTimeout t, bool write) {
  static auto* const original = Original<bool(Mutex*, const Condition&, KernelTimeout, bool)>();
  BeforeLock(this);
  const bool holds = original(this, cond, t, write);
  AfterLock(this);
  return holds;
}

bool Mutex::AwaitCommon(const Condition& cond, KernelTimeout t) {
  static auto* const original = Original<bool(Mutex*, const Condition&, KernelTimeout)>();
  BeforeWait(this);
  const bool holds = original(this, cond, t);
  AfterLock(this);
  return holds;
}

bool CondVar::WaitCommon(Mutex* mutex, KernelTimeout t) {
  static auto* const original = Original<bool(CondVar*, Mutex*, KernelTimeout)>();
  BeforeWait(mutex);
  const bool timed_out = original(this, mutex, t);
  AfterLock(mutex);
  return timed_out;
}

}  // namespace absl
