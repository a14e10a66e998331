"""Puts the text of files into a C++ header."""

def embed(name, srcs, out):
    """Defines tensord::cuda::text::STEM, a string_view, for each file STEM.EXTENSION."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [out],
        cmd = """{
            echo '#pragma once'
            echo '#include <string_view>'
            echo 'namespace tensord::cuda::text {'
            for file in $(SRCS); do
                stem=$$(basename "$${file%.*}")
                echo "inline constexpr std::string_view $$stem = R\\"embedded($$(cat "$$file")"
                echo ')embedded";'
            done
            echo '}'
        } >$@""",
    )
