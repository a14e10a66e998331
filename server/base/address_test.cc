#include "server/base/address.h"

#include "gtest/gtest.h"

namespace tensord::server {
namespace {

TEST(AddressTest, OnlyLoopbackIsOpenByDefault) {
  const absl::Status refusal = absl::PermissionDeniedError("remote");
  EXPECT_TRUE(CheckListenAddress("127.0.0.2:0", refusal).ok());
  EXPECT_TRUE(absl::IsPermissionDenied(CheckListenAddress("0.0.0.0:0", refusal)));
  EXPECT_TRUE(absl::IsPermissionDenied(CheckListenAddress("[::]:0", refusal)));
  EXPECT_TRUE(CheckListenAddress("0.0.0.0:0", absl::OkStatus()).ok());
}

TEST(AddressTest, MalformedAddressesAreRefused) {
  for (const char* address :
       {"", "7460", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1", "unix:"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(CheckListenAddress(address, absl::OkStatus()))) << address;
  }
}

}  // namespace
}  // namespace tensord::server
