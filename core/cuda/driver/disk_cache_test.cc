#include "core/cuda/driver/disk_cache.h"

#include <chrono>
#include <fstream>
#include <thread>

#include "gtest/gtest.h"

namespace tensord::cuda {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public ::testing::Test {
 protected:
  ~DiskCacheTest() override { remove_all(folder_); }

  const fs::path folder_ = ::testing::TempDir() + "/cache";
  const DiskCache cache_{folder_, 2500};
};

TEST_F(DiskCacheTest, AValueOutlivesItsWriterUnlessDamaged) {
  cache_.Put("key", "value");
  EXPECT_EQ(DiskCache(folder_, 2500).Get("key"), "value");
  EXPECT_EQ(cache_.Get("other"), std::nullopt);
  const fs::path file = fs::directory_iterator(folder_)->path();
  resize_file(file, file_size(file) - 1);
  EXPECT_EQ(cache_.Get("key"), std::nullopt);
}

TEST_F(DiskCacheTest, TheLeastRecentlyUsedMakesRoomAndForeignFilesStay) {
  auto tick = [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
  const std::string value(1000, 'x');
  cache_.Put("a", value);
  std::ofstream(folder_ / "notes.txt") << value << value << value;
  tick();
  cache_.Put("b", value);
  tick();
  ASSERT_TRUE(cache_.Get("a"));
  tick();
  cache_.Put("c", value);
  EXPECT_TRUE(cache_.Get("a") && cache_.Get("c") && exists(folder_ / "notes.txt"));
  EXPECT_FALSE(cache_.Get("b"));
}

TEST_F(DiskCacheTest, AFolderThatCannotBeMadeIsOnlyAMiss) {
  const DiskCache nowhere("/dev/null/cache", 2500);
  nowhere.Put("key", "value");
  EXPECT_EQ(nowhere.Get("key"), std::nullopt);
}

}  // namespace
}  // namespace tensord::cuda
