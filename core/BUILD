# Clients cannot see the engine.
package_group(
    name = "users",
    packages = [
        "//core/...",
        "//server/...",
        "//tests/emulator",
        "//tests/fuzz",
    ],
)
