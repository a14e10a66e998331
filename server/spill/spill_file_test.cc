#include "server/spill/spill_file.h"

#include <sys/stat.h>

#include <string>

#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/base/crypto.h"

namespace tensord::server {
namespace {

constexpr int64_t kPage = 4096;

class SpillFileTest : public ::testing::Test {
 protected:
  static int64_t Put(SpillFile& file, char fill) {
    const int64_t offset = file.Allocate(kPage).value();
    EXPECT_TRUE(file.Write(offset, std::string(kPage, fill)).ok());
    return offset;
  }

  static char At(SpillFile& file, int64_t offset) {
    char byte = '?';
    EXPECT_TRUE(file.Read(offset, {&byte, 1}).ok());
    return byte;
  }

  const std::unique_ptr<SpillFolder> folder_ =
      SpillFolder::Open(::testing::TempDir() + RandomName(), 3 * kPage, /*lasts=*/true).value();
};

TEST_F(SpillFileTest, TheBoundIsForAllFilesAndNamesItsFlag) {
  SpillFile first(*folder_, "a"), second(*folder_, "b");
  const int64_t offset = first.Allocate(2 * kPage).value();
  EXPECT_THAT(second.Allocate(kPage + 1).status().message(), ::testing::HasSubstr("--spill"));
  first.Free(offset, 2 * kPage);
  EXPECT_TRUE(second.Allocate(kPage + 1).ok());
}

TEST_F(SpillFileTest, TheDiskOfAFreedExtentGoesBackUnlessItIsReused) {
  SpillFile file(*folder_, "a");
  const int64_t first = Put(file, 'f'), second = Put(file, 's');
  file.Free(first, kPage);
  file.Free(second, kPage);
  ASSERT_EQ(Put(file, 'r'), second);
  for (int i = 0; i < 1000 && At(file, first) != '\0'; ++i) absl::SleepFor(absl::Milliseconds(10));
  EXPECT_EQ(At(file, first), '\0');
  EXPECT_EQ(At(file, second), 'r');
}

TEST_F(SpillFileTest, ASleeperMakesWayUnlessThatWouldNotHelp) {
  auto sleeper = std::make_unique<SpillFile>(*folder_, "a");
  Put(*sleeper, 'a');
  folder_->reclaimers().drop_oldest_sleeper = [&] { return std::exchange(sleeper, {}) != nullptr; };
  SpillFile file(*folder_, "b");
  EXPECT_FALSE(file.Allocate(4 * kPage).ok());
  EXPECT_NE(sleeper, nullptr);
  EXPECT_TRUE(file.Allocate(3 * kPage).ok());
  EXPECT_TRUE(std::filesystem::is_empty(folder_->path()));
}

TEST_F(SpillFileTest, AFrozenFileOutlivesItsDaemonAndThawsToWhatIsKept) {
  int64_t kept = 0, dropped = 0;
  {
    SpillFile file(*folder_, "a");
    dropped = Put(file, 'd');
    kept = Put(file, 'k');
    const std::shared_ptr<SpillFile> frozen = file.Freeze();
    file.Free(kept, kPage);
    frozen->Free(dropped, kPage);
    frozen->Keep();
  }
  EXPECT_EQ(std::filesystem::status(folder_->path() / "a.spill").permissions(),
            static_cast<std::filesystem::perms>(S_IRUSR | S_IWUSR));
  const std::shared_ptr<SpillFile> file = SpillFile::Reopen(*folder_, "a").value();
  EXPECT_EQ(At(*file, dropped), 'd');
  file->Thaw({{kept, kPage}});
  EXPECT_EQ(folder_->bytes(), kPage);
  Put(*file, 'n');
  Put(*file, 'n');
  EXPECT_EQ(At(*file, kept), 'k');
}

}  // namespace
}  // namespace tensord::server
