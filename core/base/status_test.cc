#include "core/base/status.h"

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(BlameTest, NamesTheFirstCulpritAndKeepsTheKind) {
  const absl::Status blamed = Blame(Blame(WrongType("no ", 3), {"add", 7}), {"mul", 9});
  EXPECT_EQ(blamed.message(), "add: no 3");
  EXPECT_EQ(SiteOf(blamed), 7);
  EXPECT_EQ(KindOf(blamed), ErrorKind::kType);
  EXPECT_TRUE(Blame(absl::OkStatus(), {"add"}).ok());
}

}  // namespace
}  // namespace tensord
