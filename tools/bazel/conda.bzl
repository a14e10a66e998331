"""Presents a conda environment as a Bazel repository."""

def _link_flags(ctx, prefix, packages):
    result = ctx.execute(
        [prefix + "/bin/pkg-config", "--libs-only-l"] + packages.split(" "),
        environment = {"PKG_CONFIG_LIBDIR": prefix + "/lib/pkgconfig", "PKG_CONFIG_PATH": ""},
    )
    if result.return_code:
        fail("pkg-config does not know '{}': {}".format(packages, result.stderr))
    return [flag for flag in result.stdout.strip().split(" ") if flag]

def _conda_repository(ctx):
    prefix = ctx.getenv(ctx.attr.variable)
    if not prefix:
        fail("{} is not set. Run Bazel as `./dev bazel`.".format(ctx.attr.variable))
    prefix += "/" + ctx.attr.root if ctx.attr.root else ""
    ctx.symlink(prefix + "/bin", "bin")
    ctx.symlink(prefix + "/include", "include")
    ctx.symlink(ctx.attr.build_file, "BUILD")
    links = {name: _link_flags(ctx, prefix, packages) for name, packages in ctx.attr.pkg_config.items()}
    ctx.file("prefix.bzl", "PREFIX = {}\nLINK = {}\n".format(repr(prefix), repr(links)))

conda_repository = repository_rule(
    implementation = _conda_repository,
    doc = "`build_file` can load PREFIX, the environment's folder, and LINK from :prefix.bzl.",
    attrs = {
        "build_file": attr.label(mandatory = True),
        "pkg_config": attr.string_dict(doc = "For each key of LINK, the packages to link."),
        "root": attr.string(doc = "The folder with include/ and lib/, if not the prefix itself."),
        "variable": attr.string(mandatory = True, doc = "The variable that holds the prefix."),
    },
)
