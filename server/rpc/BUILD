# The daemon's ports: gRPC and Prometheus.
package(default_visibility = ["//server:users"])

cc_library(
    name = "rpc",
    srcs = [
        "authenticator.cc",
        "server.cc",
        "service.cc",
    ],
    hdrs = [
        "authenticator.h",
        "server.h",
        "service.h",
    ],
    deps = [
        "//proto:health_descriptor",
        "//proto:service",
        "//server/session:registry",
        "@conda//:grpc_reflection",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        "//core/verify",
        "//server/session:registry",
        "@conda//:prometheus",
    ],
)
