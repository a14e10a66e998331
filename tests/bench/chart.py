"""Draws ratios of speed as bars, on a logarithmic axis that starts from 1."""

import math

LEFT, ONE, PER_DOUBLING, ROW = 330, 440, 56, 24


def draw(bars):
    """`bars` has a title, a peer and a ratio for each. Returns SVG."""
    height = ROW * (len(bars) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{ONE}" y="18" text-anchor="middle">tensord\'s speed, as a multiple of'
        " a local library's</text>",
    ]
    for i, (title, peer, ratio) in enumerate(bars):
        top, end = ROW * (i + 1.4), ONE + PER_DOUBLING * math.log2(ratio)
        colour = "#2b7bba" if ratio >= 1 else "#d9822b"
        parts += [
            f'<text x="{LEFT}" y="{top + 13:.0f}" text-anchor="end">{title} / {peer}</text>',
            f'<rect x="{min(ONE, end):.0f}" y="{top:.0f}" width="{abs(end - ONE):.0f}"'
            f' height="17" fill="{colour}"/>',
            f'<text x="{max(ONE, end) + 6:.0f}" y="{top + 13:.0f}">{ratio:.3g}x</text>',
        ]
    parts.append(f'<path d="M{ONE} {ROW + 4}V{height - 12}" stroke="black"/>')
    return "\n".join([*parts, "</svg>\n"])
