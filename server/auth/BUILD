# Users, their tokens, and the first certificate of a new deployment.
package(default_visibility = ["//server:users"])

cc_library(
    name = "tokens",
    srcs = ["tokens.cc"],
    hdrs = ["tokens.h"],
    deps = [
        "//server/base:crypto",
        "//server/base:file",
    ],
)

cc_library(
    name = "first_secrets",
    srcs = ["first_secrets.cc"],
    hdrs = ["first_secrets.h"],
    deps = [
        "//server/base:crypto",
        "//server/base:file",
    ],
)
