# Rewrites a window of pending launches into fewer.
package(default_visibility = ["//core/runtime:__pkg__"])

cc_library(
    name = "fusion",
    srcs = [
        "cast_forwarding.cc",
        "fuser.cc",
        "grouping.cc",
        "window.cc",
    ],
    hdrs = [
        "cast_forwarding.h",
        "fuser.h",
        "grouping.h",
        "window.h",
    ],
    deps = ["//core/tensor"],
)
