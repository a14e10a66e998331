#include "server/address.h"

#include "gtest/gtest.h"

namespace tensord::server {
namespace {

TEST(AddressTest, OnlyLoopbackIsOpenByDefault) {
  EXPECT_TRUE(CheckListenAddress("127.0.0.2:0", /*allow_remote=*/false).ok());
  EXPECT_TRUE(absl::IsPermissionDenied(CheckListenAddress("0.0.0.0:0", /*allow_remote=*/false)));
  EXPECT_TRUE(absl::IsPermissionDenied(CheckListenAddress("[::]:0", /*allow_remote=*/false)));
  EXPECT_TRUE(CheckListenAddress("0.0.0.0:0", /*allow_remote=*/true).ok());
}

TEST(AddressTest, MalformedAddressesAreRefused) {
  for (const char* address :
       {"", "7460", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1", "unix:"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(CheckListenAddress(address, /*allow_remote=*/true)))
        << address;
  }
}

}  // namespace
}  // namespace tensord::server
