#ifndef SERVER_TRANSFER_UPLOAD_CACHE_H_
#define SERVER_TRANSFER_UPLOAD_CACHE_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/call_once.h"
#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/base/file.h"

namespace tensord::server {

// Each user's recent uploads, by content, so that the next session need not send them again.
//
// They are files, which the kernel keeps in memory only while nothing else needs that. Nobody
// hashes an upload until another of the same size and hint comes. That hash is of the file as it is
// then, so a file that a crash has damaged is only a miss, and none is ever synced. A session never
// evicts what it has used itself, or its batches of training data would push out its weights, and
// keep the disk busy for as long as it ran. Thread-safe.
class UploadCache {
 public:
  // The files of a transient cache have no names, and so go with the process.
  enum class Lifetime : uint8_t { kTransient, kLasting };

  struct Key {
    std::string user;
    int64_t bytes;
    std::string hint;
  };

  // A key as a file's name and size hold it.
  struct Identity {
    std::string owner, hint;  // In hexadecimal. The owner is the SHA-256 of the user's name.
    int64_t bytes;

    bool operator==(const Identity&) const = default;
  };

  // The holder of a new one appends all the bytes, and then calls Complete.
  class Entry {
   public:
    Entry(Identity identity, File file, std::filesystem::path path, const void* session)
        : identity_(std::move(identity)),
          file_(std::move(file)),
          path_(std::move(path)),
          session_(session) {}

    File& file() { return file_; }
    void Complete() { complete_ = true; }

   private:
    friend class UploadCache;

    // Empty if the file cannot be read.
    const std::string& Digest();
    void Unlink() const;

    const Identity identity_;
    File file_;
    const std::filesystem::path path_;  // Empty if the file has no name.
    const void* session_;  // The last to use it, while that is open. Under the cache's mutex.
    std::atomic<bool> complete_ = false;
    absl::once_flag hashed_;
    std::string digest_;
  };

  // Fails if `folder` cannot hold such files. `quota` is for each user.
  static absl::StatusOr<std::unique_ptr<UploadCache>> Open(std::filesystem::path folder,
                                                           int64_t quota, Lifetime lifetime);

  bool MayHave(const Key& key) const;
  // These two return null if there is no such data, or no room.
  std::shared_ptr<Entry> Find(const Key& key, std::string_view digest, const void* session);
  std::shared_ptr<Entry> Add(const Key& key, const void* session);
  void NoteEnded(const void* session);

  // Frees about that much of the disk that `beside` is on, for something that matters more. Returns
  // whether it has freed anything.
  bool Shrink(const std::filesystem::path& beside, int64_t bytes);
  int64_t bytes() const;

 private:
  UploadCache(std::filesystem::path folder, int64_t quota, Lifetime lifetime);

  void Load();
  void DropAbandoned() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MakeRoom(const Identity& identity, const void* session)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::filesystem::path folder_;
  const int64_t quota_;
  const Lifetime lifetime_;
  const size_t max_entries_;
  mutable absl::Mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_ ABSL_GUARDED_BY(mutex_);  // The oldest use first.
};

}  // namespace tensord::server

#endif  // SERVER_TRANSFER_UPLOAD_CACHE_H_
