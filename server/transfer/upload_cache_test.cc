#include "server/transfer/upload_cache.h"

#include <fstream>
#include <vector>

#include "gtest/gtest.h"
#include "server/base/crypto.h"

namespace tensord::server {
namespace {

class UploadCacheTest : public ::testing::Test {
 protected:
  static UploadCache::Key KeyOf(const std::string& user, std::string_view data) {
    return {user, std::ssize(data), std::string(data.substr(0, 1))};
  }

  bool Put(const std::string& user, std::string_view data, const void* session) {
    const auto entry = cache_->Add(KeyOf(user, data), session);
    if (!entry || !entry->file().Append(data).ok()) return false;
    entry->Complete();
    return true;
  }

  bool Has(const std::string& user, std::string_view data) {
    return cache_->Find(KeyOf(user, data), Sha256().Add(data).Finish(), &second_) != nullptr;
  }

  void Restart(int64_t quota) {
    cache_ = UploadCache::Open(folder_, quota, UploadCache::Lifetime::kLasting).value();
  }

  std::vector<std::filesystem::path> Files() const {
    return {std::filesystem::directory_iterator(folder_), {}};
  }

  const std::filesystem::path folder_ = ::testing::TempDir() + RandomName();
  const int first_ = 0, second_ = 0, third_ = 0;  // Their addresses stand for sessions.
  std::unique_ptr<UploadCache> cache_ =
      UploadCache::Open(::testing::TempDir(), 10, UploadCache::Lifetime::kTransient).value();
};

TEST_F(UploadCacheTest, DataIsFoundOnlyByItsOwnerAndItsWholeContent) {
  ASSERT_TRUE(Put("ann", "abcd", &first_));
  EXPECT_TRUE(Has("ann", "abcd"));
  EXPECT_FALSE(Has("ann", "abcx"));
  EXPECT_FALSE(Has("bob", "abcd"));
  EXPECT_FALSE(cache_->MayHave(KeyOf("bob", "abcd")));
}

TEST_F(UploadCacheTest, TheLeastRecentlyUsedOfTheSameUserMakesRoom) {
  ASSERT_TRUE(Put("bob", "old", &first_) && Put("ann", "aaaa", &first_) &&
              Put("ann", "bbbb", &first_));
  ASSERT_TRUE(Has("ann", "aaaa"));
  ASSERT_TRUE(Put("ann", "cccc", &third_));
  EXPECT_TRUE(Has("bob", "old") && Has("ann", "aaaa") && Has("ann", "cccc"));
  EXPECT_FALSE(Has("ann", "bbbb"));
  EXPECT_EQ(cache_->bytes(), 11);
}

TEST_F(UploadCacheTest, ALastingCacheKeepsItsDataAndOwnersAcrossARestart) {
  Restart(10);
  ASSERT_TRUE(Put("../ann", "abcd", &first_));
  Restart(10);
  EXPECT_TRUE(Has("../ann", "abcd"));
  EXPECT_FALSE(Has("bob", "abcd"));
}

TEST_F(UploadCacheTest, AFileThatWasDamagedIsAMiss) {
  Restart(10);
  ASSERT_TRUE(Put("ann", "abcd", &first_));
  std::ofstream(Files().at(0)) << "abxx";
  Restart(10);
  EXPECT_FALSE(Has("ann", "abcd"));
}

TEST_F(UploadCacheTest, EvictedAndAbandonedFilesLeaveTheDisk) {
  Restart(10);
  ASSERT_TRUE(Put("ann", "aaaa", &first_) && Put("ann", "bbbb", &first_));
  ASSERT_NE(cache_->Add(KeyOf("ann", "cc"), &first_), nullptr);
  cache_->NoteEnded(&first_);
  EXPECT_EQ(Files().size(), 2);
  Restart(5);
  EXPECT_EQ(cache_->bytes(), 4);
  EXPECT_EQ(Files().size(), 1);
}

TEST_F(UploadCacheTest, ASessionDoesNotEvictWhatItHasUsed) {
  ASSERT_TRUE(Put("ann", "weights", &first_));
  EXPECT_FALSE(Put("ann", "batch", &first_));
  cache_->NoteEnded(&first_);
  EXPECT_TRUE(Put("ann", "batch", &first_));
}

TEST_F(UploadCacheTest, AnUnfinishedUploadLeavesNothing) {
  ASSERT_NE(cache_->Add(KeyOf("ann", "abcd"), &first_), nullptr);
  EXPECT_FALSE(cache_->MayHave(KeyOf("ann", "abcd")));
  cache_->NoteEnded(&first_);
  EXPECT_EQ(cache_->bytes(), 0);
}

}  // namespace
}  // namespace tensord::server
