// A device for tests, whose streams run nothing until they are made to, and then as little as they
// may. Any ordering that the scheduler did not ask for therefore fails to happen.
#ifndef CORE_DEVICE_FAKE_DEVICE_H_
#define CORE_DEVICE_FAKE_DEVICE_H_

#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/device/device.h"

namespace tensord {

// Whatever the kernel, each byte of its output becomes 1 plus the sum of the inputs' bytes. One
// that can fail does so if that is more than 100.
class LazyStream final : public Stream {
 public:
  Event Run(Task&& task, bool /*awaited*/) override {
    return Add([task = std::move(task)] {
      if (task.IsCalledOff()) return;
      for (int64_t i = 0; i < task.output().layout.numel(); ++i) {
        int sum = 1;
        for (const Strided& input : task.inputs) sum += input.first<uint8_t>()[i];
        task.output().first<uint8_t>()[i] = sum;
        if (task.fault && sum > 100) *task.fault = {1, sum};
      }
    });
  }
  Event Upload(std::string bytes, std::byte* destination) override {
    return Add([=] { std::memcpy(destination, bytes.data(), bytes.size()); });
  }
  Event Download(const std::byte* source, absl::Span<char> destination) override {
    return Add([=] { std::memcpy(destination.data(), source, destination.size()); });
  }
  void WaitFor(Event event) override {
    Add([event] { event.Await(); });
  }
  std::shared_ptr<Fault> NewFault() override { return std::make_shared<Fault>(); }
  bool Reached(uint64_t ticket) override { return done_ >= ticket; }
  void Await(uint64_t ticket) override {
    for (; done_ < ticket; ++done_) jobs_[done_]();
  }
  bool IsIdle() override { return done_ == jobs_.size(); }
  void Drain() override { Await(jobs_.size()); }
  uint64_t LastCommitted() override { return done_; }
  void Cancel() override {}
  void Resume() override {}

  Event Add(std::function<void()> job) {
    jobs_.push_back(std::move(job));
    return {this, jobs_.size()};
  }

 private:
  std::vector<std::function<void()>> jobs_;
  uint64_t done_ = 0;
};

class FakeDevice final : public Device {
 public:
  explicit FakeDevice(int64_t capacity) : allocator_(std::make_unique<Heap>(), capacity) {}

  std::string_view name() const override { return "fake"; }
  std::string description() const override { return ""; }
  bool is_host() const override { return true; }
  Allocator& allocator() override { return allocator_; }
  std::unique_ptr<Stream> NewStream() override { return std::make_unique<LazyStream>(); }

 private:
  struct Heap final : MemorySource {
    std::byte* Acquire(int64_t bytes) override { return new std::byte[bytes](); }
    void Release(std::byte* data, int64_t /*bytes*/) override { delete[] data; }
    absl::Status Clear(std::byte* data, int64_t bytes, bool /*fresh*/) override {
      std::memset(data, 0, bytes);
      return absl::OkStatus();
    }
  };

  Allocator allocator_;
};

}  // namespace tensord

#endif  // CORE_DEVICE_FAKE_DEVICE_H_
