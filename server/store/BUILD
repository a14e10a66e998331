# Published tensors, and the data folder that keeps them.
package(default_visibility = ["//server:users"])

cc_library(
    name = "store",
    srcs = [
        "data_folder.cc",
        "index.cc",
        "resident.cc",
        "residents.cc",
    ],
    hdrs = [
        "data_folder.h",
        "index.h",
        "resident.h",
        "residents.h",
    ],
    deps = [
        "//core/device",
        "//server/base:crypto",
        "//server/base:file",
        "//server/base:log",
    ],
)
