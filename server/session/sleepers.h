#ifndef SERVER_SESSION_SLEEPERS_H_
#define SERVER_SESSION_SLEEPERS_H_

#include <deque>
#include <filesystem>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/auth/tokens.h"
#include "server/session/image_writer.h"
#include "server/session/shared_resources.h"

namespace tensord::server {

User UserOf(const image::Header& header);
// The file that commits an image: its header, after a CRC-32C.
std::string FormatHeader(const image::Header& header);
absl::StatusOr<image::Header> ParseHeader(std::string_view bytes);

// The sessions that are on the disk alone, and why recent ones were lost. Thread-safe.
class Sleepers {
 public:
  // Finds those that an earlier daemon has left.
  explicit Sleepers(SharedResources& shared);
  // Leaves them to the next.
  ~Sleepers();

  // Makes an image outlive this process, if the folder does.
  absl::Status Commit(const SessionImage& image) const;
  // Undoes that, for a session that has woken or ended.
  void Retract(const SessionImage& image) const;

  void Add(SessionImage image);
  // Removes the first that `chosen` picks. Its files stay.
  std::optional<SessionImage> Take(absl::FunctionRef<bool(const SessionImage&)> chosen);
  // Ends all that it picks, and returns how many.
  int DropIf(absl::FunctionRef<bool(const image::Header&)> chosen, const absl::Status& reason);
  void DropExpired(absl::Time now);
  // `visit` must not call back.
  void ForEach(absl::FunctionRef<void(const image::Header&)> visit) const;

  void NoteLoss(std::string_view id, const absl::Status& reason);
  // OK if nothing is known.
  absl::Status LossOf(std::string_view id) const;

 private:
  std::filesystem::path HeaderPath(std::string_view id) const;
  void Load();
  absl::Status LoadOne(const std::filesystem::path& path);
  bool DropOldest();
  void NoteLossOfStem(std::string stem, const absl::Status& reason);

  SharedResources& shared_;
  mutable absl::Mutex mutex_;
  std::list<SessionImage> images_ ABSL_GUARDED_BY(mutex_);  // The oldest first.
  std::deque<std::pair<std::string, absl::Status>> losses_ ABSL_GUARDED_BY(mutex_);  // By stem.
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_SLEEPERS_H_
