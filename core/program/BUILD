# The programs that clients register.
package(default_visibility = ["//core:users"])

cc_library(
    name = "program",
    srcs = [
        "placeholders.cc",
        "program.cc",
        "replay_key.cc",
    ],
    hdrs = [
        "placeholders.h",
        "program.h",
        "replay_key.h",
    ],
    deps = ["//core/ops"],
)
