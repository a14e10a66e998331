"""Runs clang-tidy on each C++ source as a Bazel action, so that only changed files are checked."""

load("@conda//:prefix.bzl", "PREFIX")

_TOOLCHAIN_FLAGS = [
    "-std=c++20",
    "-DNDEBUG",
    "-Wall",
    "-Wthread-safety",
    "-Wno-unknown-pragmas",  # GCC's.
    "--target=x86_64-conda-linux-gnu",
    "--gcc-toolchain=" + PREFIX,
    "--sysroot=" + PREFIX + "/x86_64-conda-linux-gnu/sysroot",
    "-isystem" + PREFIX + "/include",
]

def _check(ctx, source, compilation):
    stamp = ctx.actions.declare_file("{}.tidy/{}".format(ctx.label.name, source.basename))
    args = ctx.actions.args()
    args.add_all([stamp, ctx.file._tool, "--quiet", "--config-file", ctx.file._config, source, "--"])
    args.add_all(_TOOLCHAIN_FLAGS)
    args.add_all(compilation.defines, format_each = "-D%s")
    args.add_all(compilation.quote_includes, format_each = "-iquote%s")
    args.add_all(compilation.includes, format_each = "-I%s")
    args.add_all(compilation.system_includes, format_each = "-isystem%s")
    ctx.actions.run_shell(
        inputs = depset([source, ctx.file._config, ctx.file._tool], transitive = [compilation.headers]),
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
    compilation = target[CcInfo].compilation_context
    return [OutputGroupInfo(clang_tidy = depset([_check(ctx, f, compilation) for f in sources]))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_tool": attr.label(default = "@conda_lint//:bin/clang-tidy", allow_single_file = True),
    },
)
