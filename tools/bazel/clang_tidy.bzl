"""Runs clang-tidy on each C++ source as a Bazel action, so that only changed files are checked."""

load("@conda//:prefix.bzl", "PREFIX")
load(":toolchain.bzl", "CLANG_FLAGS")

_TOOLCHAIN_FLAGS = ["-Wall"] + CLANG_FLAGS + [
    "-std=c++20",
    "-DNDEBUG",
    "-Wthread-safety",
    "-isystem" + PREFIX + "/include",
]

# Parsing these once, and not for each source, saves two fifths of the time.
_COMMON_HEADERS = """
algorithm array atomic bit cmath complex deque functional memory numeric optional string thread
variant vector absl/container/flat_hash_map.h absl/container/flat_hash_set.h
absl/container/inlined_vector.h absl/functional/function_ref.h absl/status/statusor.h
absl/strings/str_format.h absl/strings/str_join.h absl/synchronization/mutex.h absl/time/clock.h
""".replace("\n", " ").strip()

def precompiled_header(name):
    native.genrule(
        name = name,
        outs = [name + ".pch"],
        cmd = "printf '#include <%s>\\n' {} | $(location {}) {} -x c++-header - -o $@".format(
            _COMMON_HEADERS,
            "@conda_lint//:bin/clang",
            " ".join(["--no-default-config", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"] + _TOOLCHAIN_FLAGS),
        ),
        tags = ["manual"],
        tools = ["@conda_lint//:bin/clang"],
        visibility = ["//visibility:public"],
    )

def _check(ctx, source, compilation):
    stamp = ctx.actions.declare_file("{}.tidy/{}".format(ctx.label.name, source.short_path))
    args = ctx.actions.args()
    args.add_all([stamp, ctx.file._tool, "--quiet", "--config-file", ctx.file._config, source, "--"])
    args.add_all(_TOOLCHAIN_FLAGS + ["-include-pch", ctx.file._pch])
    args.add_all(compilation.defines, format_each = "-D%s")
    args.add_all(compilation.quote_includes, format_each = "-iquote%s")
    args.add_all(compilation.includes, format_each = "-I%s")
    args.add_all(compilation.system_includes, format_each = "-isystem%s")
    ctx.actions.run_shell(
        inputs = depset([source, ctx.file._config, ctx.file._pch, ctx.file._tool], transitive = [compilation.headers]),
        outputs = [stamp],
        arguments = [args],
        command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
        mnemonic = "ClangTidy",
        progress_message = "Linting " + source.short_path,
    )
    return stamp

def _clang_tidy(target, ctx):
    if CcInfo not in target:
        return []
    sources = [f for f in getattr(ctx.rule.files, "srcs", []) if f.is_source and f.extension == "cc"]
    targets = [target] + getattr(ctx.rule.attr, "implementation_deps", [])
    compilation = cc_common.merge_compilation_contexts(
        compilation_contexts = [each[CcInfo].compilation_context for each in targets],
    )
    return [OutputGroupInfo(clang_tidy = depset([_check(ctx, f, compilation) for f in sources]))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_pch": attr.label(default = ":common_headers", allow_single_file = True),
        "_tool": attr.label(default = "@conda_lint//:bin/clang-tidy", allow_single_file = True),
    },
)
