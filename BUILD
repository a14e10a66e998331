exports_files([".clang-tidy"])

alias(
    name = "tensord",
    actual = "//server:tensord",
)
