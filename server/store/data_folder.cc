#include "server/store/data_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/crc/crc32c.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "server/base/crypto.h"
#include "server/base/log.h"

namespace tensord::server {
namespace {

constexpr std::string_view kIndex = "index", kEntries = "names", kFinal = ".safetensors",
                           kPending = ".pending";
constexpr int64_t kCopyBytes = 1 << 20;
// More than the header and the entry of any resident take.
constexpr int64_t kDescriptionBytes = 8 << 20;

absl::Status Damaged(std::string_view how) {
  return OfKind(ErrorKind::kDisk, absl::DataLossError(absl::StrCat("the file is damaged: ", how)));
}

bool Rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataFolder>> DataFolder::Open(const std::filesystem::path& folder,
                                                             absl::Span<Device* const> devices,
                                                             MakeRoom make_room) {
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) sync();
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create the folder");
  TD_ASSIGN(File directory, File::Open(folder, O_RDONLY | O_DIRECTORY));
  if (flock(directory.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? absl::UnavailableError("another daemon is using it")
                                : DiskError("lock the folder");
  }
  return std::unique_ptr<DataFolder>(
      new DataFolder(folder, std::move(directory), devices, std::move(make_room)));
}

absl::StatusOr<Index> DataFolder::ReadIndex() {
  const absl::StatusOr<std::string> text = File::ReadAll(folder_ / kIndex);
  if (absl::IsNotFound(text.status()))
    return Index{.is_outdated = access((folder_ / kEntries).c_str(), F_OK) != 0};
  TD_RETURN_IF_ERROR(text.status());
  TD_ASSIGN(Index index, ParseIndex(*text));
  if (index.damaged_lines.empty()) return index;
  const std::string copy =
      absl::StrFormat("%s.damaged-%08x", kIndex, static_cast<uint32_t>(absl::ComputeCrc32c(*text)));
  TD_RETURN_IF_ERROR(File::Replace(folder_ / copy, *text));
  Log(Severity::kError,
      absl::StrCat("the index is damaged at line ", absl::StrJoin(index.damaged_lines, ", "),
                   "; it is kept as ", (folder_ / copy).string()));
  // Nothing in it speaks against the entries, if there are any.
  if (index.residents.empty()) index.is_outdated = access((folder_ / kEntries).c_str(), F_OK) != 0;
  return index;
}

bool DataFolder::ReadEntries(std::vector<Resident>& residents) const {
  bool are_whole = true;
  std::error_code ignored;
  const std::vector<std::filesystem::path> paths(
      std::filesystem::directory_iterator(folder_ / kEntries, ignored), {});
  for (const std::filesystem::path& path : paths) {
    if (path.has_extension()) continue;  // A crash has left this draft.
    std::optional<Resident> resident = ParseEntry(File::ReadAll(path).value_or(""));
    if (resident && EntryPath(resident->name) == path) {
      residents.push_back(*std::move(resident));
    } else {
      are_whole = false;
      Log(Severity::kError, absl::StrCat(path.string(), " is damaged, and is left alone"));
    }
  }
  return are_whole;
}

absl::StatusOr<std::vector<Resident>> DataFolder::Load() {
  TD_ASSIGN(Index index, ReadIndex());
  if (index.is_outdated) unmigrated_ = index.residents;
  const bool is_whole =
      (index.is_outdated || ReadEntries(index.residents)) && index.damaged_lines.empty();
  Sweep(index.residents, is_whole);
  for (Resident& resident : index.residents) {
    resident.problem = ReadParts(resident);
    if (resident.problem.ok()) continue;
    for (Resident::Part& part : resident.parts) part.memory = nullptr;
    Log(Severity::kError, absl::StrCat("cannot load '", resident.name, "' from ",
                                       Final(resident).string(), ": ", resident.problem.message()));
  }
  return std::move(index.residents);
}

// Finishes, or undoes, the change that a crash cut short.
void DataFolder::Sweep(absl::Span<const Resident> residents, bool index_is_whole) const {
  absl::flat_hash_set<std::string> listed;
  for (const Resident& resident : residents) listed.insert(resident.file);
  std::error_code ignored;
  const std::vector<std::filesystem::path> files(
      std::filesystem::directory_iterator(folder_, ignored), {});
  for (const std::filesystem::path& file : files) {
    const bool is_listed = listed.contains(file.stem().string());
    if (file.extension() == kPending && (is_listed || !index_is_whole)) {
      Rename(file, std::filesystem::path(file).replace_extension(kFinal));
    } else if (file.extension() == kPending) {
      unlink(file.c_str());
    } else if (file.extension() == kFinal && !is_listed) {
      Log(Severity::kWarning, absl::StrCat(file.string(), " has no entry, and is left alone"));
    }
  }
}

absl::Status DataFolder::Write(Resident& resident) const {
  resident.file = RandomName();
  const int64_t bytes = resident.bytes() + kDescriptionBytes;
  for (int64_t lack = 0; (lack = bytes - SpareDiskBytes(folder_, /*leaves_a_tenth=*/false)) > 0;) {
    if (!make_room_(lack)) break;
  }
  absl::Status written = WriteParts(resident);
  if (!written.ok()) Discard(resident);
  return written;
}

void DataFolder::Discard(const Resident& resident) const { unlink(Pending(resident).c_str()); }

// The old index counts until the new one replaces it, so a crash before that changes nothing.
absl::Status DataFolder::Migrate() {
  if (!unmigrated_) return absl::OkStatus();
  std::error_code error;
  std::filesystem::remove_all(folder_ / kEntries, error);
  std::filesystem::create_directory(folder_ / kEntries, error);
  if (error)
    return OfKind(ErrorKind::kDisk, absl::ErrnoToStatus(error.value(), "cannot write to the disk"));
  for (const Resident& resident : *unmigrated_)
    TD_RETURN_IF_ERROR(File::Replace(EntryPath(resident.name), FormatEntry(resident)));
  TD_RETURN_IF_ERROR(SyncEntries());
  TD_RETURN_IF_ERROR(directory_.Sync());
  TD_RETURN_IF_ERROR(File::Replace(folder_ / kIndex, FormatIndex()));
  unmigrated_.reset();
  return absl::OkStatus();
}

absl::Status DataFolder::SetEntry(const Resident* added, const Resident* removed) {
  if (added != nullptr) return File::Replace(EntryPath(added->name), FormatEntry(*added));
  return unlink(EntryPath(removed->name).c_str()) == 0 || errno == ENOENT
             ? absl::OkStatus()
             : DiskError("remove the name");
}

absl::Status DataFolder::SyncEntries() const {
  TD_ASSIGN(File entries, File::Open(folder_ / kEntries, O_RDONLY | O_DIRECTORY));
  return entries.Sync();
}

std::filesystem::path DataFolder::EntryPath(std::string_view name) const {
  return folder_ / kEntries / absl::BytesToHexString(Sha256().Add(name).Finish());
}

absl::Status DataFolder::Commit(const Resident* added, const Resident* removed) {
  // A file that could not be loaded may still be of use to someone.
  const bool frees = removed != nullptr && removed->problem.ok();
  absl::Status status = Migrate();
  if (absl::IsResourceExhausted(status) && added == nullptr && frees) {
    unlink(Final(*removed).c_str());  // That makes the room to migrate.
    status = Migrate();
  }
  if (status.ok() && frees) Rename(Final(*removed), Pending(*removed));
  if (status.ok()) status = directory_.Sync();
  if (status.ok()) status = SetEntry(added, removed);
  if (!status.ok()) {
    if (added != nullptr) Discard(*added);
    if (frees) Rename(Pending(*removed), Final(*removed));
    return status;
  }
  // If this fails, the disk may have either entry, and the files stay pending to suit both.
  TD_RETURN_IF_ERROR(SyncEntries());
  if (added != nullptr) Rename(Pending(*added), Final(*added));
  if (!frees) return absl::OkStatus();
  Discard(*removed);
  unlink(Final(*removed).c_str());  // On a full disk, even the renaming may have failed.
  return absl::OkStatus();
}

std::filesystem::path DataFolder::Final(const Resident& resident) const {
  return folder_ / absl::StrCat(resident.file, kFinal);
}

std::filesystem::path DataFolder::Pending(const Resident& resident) const {
  return folder_ / absl::StrCat(resident.file, kPending);
}

absl::StatusOr<Device*> DataFolder::DeviceOf(const Resident::Part& part) const {
  const auto* found = std::ranges::find(devices_, part.device, &Device::name);
  if (found != devices_.end()) return *found;
  return absl::FailedPreconditionError(absl::StrCat("the daemon has no device ", part.device));
}

absl::Status DataFolder::WriteParts(Resident& resident) const {
  TD_ASSIGN(File file, File::Open(Pending(resident), O_WRONLY | O_CREAT | O_EXCL));
  const FileLayout layout = LayOut(resident);
  TD_RETURN_IF_ERROR(file.Append(layout.header));
  absl::crc32c_t checksum = absl::ComputeCrc32c(layout.header);
  std::string piece;
  for (const size_t i : layout.order) {
    const Resident::Part& part = resident.parts[i];
    TD_ASSIGN(Device* const device, DeviceOf(part));
    const std::unique_ptr<Stream> stream = device->NewStream();
    for (int64_t done = 0; done < part.bytes(); done += kCopyBytes) {
      piece.resize(std::min(kCopyBytes, part.bytes() - done));
      stream->Download(part.memory.get() + done, absl::MakeSpan(piece)).Await();
      TD_RETURN_IF_ERROR(stream->health());
      checksum = absl::ExtendCrc32c(checksum, piece);
      TD_RETURN_IF_ERROR(file.Append(piece));
    }
  }
  resident.checksum = static_cast<uint32_t>(checksum);
  return file.Sync();
}

// The index says all that the header does, so the header is only checksummed.
absl::Status DataFolder::ReadParts(Resident& resident) const {
  TD_ASSIGN(const File file, File::Open(Final(resident), O_RDONLY));
  const FileLayout layout = LayOut(resident);
  int64_t offset = file.size() - resident.bytes();
  if (offset < 0 || offset > 2 * std::ssize(layout.header)) return Damaged("its size is wrong");
  TD_ASSIGN(const std::string header, file.Read(0, offset));
  absl::crc32c_t checksum = absl::ComputeCrc32c(header);
  for (const size_t i : layout.order) {
    Resident::Part& part = resident.parts[i];
    TD_ASSIGN(Device* const device, DeviceOf(part));
    if (part.bytes() == 0) continue;
    const std::unique_ptr<Stream> stream = device->NewStream();
    TD_ASSIGN(const Allocator::Grant grant,
              device->allocator().Allocate(part.bytes(), *stream, OwnerId::kDaemon));
    part.memory = device->allocator().Keep(grant.data, part.bytes());
    for (int64_t done = 0; done < part.bytes(); done += kCopyBytes) {
      TD_ASSIGN(std::string piece,
                file.Read(offset + done, std::min(kCopyBytes, part.bytes() - done)));
      checksum = absl::ExtendCrc32c(checksum, piece);
      stream->Upload(std::move(piece), grant.data + done).Await();
    }
    TD_RETURN_IF_ERROR(stream->health());
    offset += part.bytes();
  }
  return static_cast<uint32_t>(checksum) == resident.checksum ? absl::OkStatus()
                                                              : Damaged("its checksum is wrong");
}

}  // namespace tensord::server
